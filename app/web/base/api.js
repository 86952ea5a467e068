// Calls to the REST API. Addresses are relative, so the page also works under a proxy's prefix.

export class ApiError extends Error {
  constructor(status, text) {
    super(detailOf(status, text));
    this.status = status;
  }
}

function detailOf(status, text) {
  if (!status) return "The service cannot be reached. Check that it is running, and try again.";
  try {
    return JSON.parse(text).detail;
  } catch {
    return `The service, or a proxy before it, answered with status ${status}.`;
  }
}

/** Gives the answer's JSON. A body is FormData or anything that can be JSON. */
export async function call(method, path, body, headers = {}) {
  const isJson = body !== undefined && !(body instanceof FormData);
  const request = isJson
    ? { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } }
    : { method, body, headers };
  let response, text;
  try {
    response = await fetch(path, request);
    text = await response.text();
  } catch {
    throw new ApiError(0);
  }
  return answer(response.status, text);
}

/** Like a POST with `call`, but tells `onProgress` the share that has been sent. */
export async function send(path, form, onProgress) {
  const request = new XMLHttpRequest();
  request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.open("POST", path);
    request.send(form);
  });
  return answer(request.status, request.responseText);
}

function answer(status, text) {
  if (status === 401) dispatchEvent(new Event("signedout"));
  if (status < 200 || status > 299) throw new ApiError(status, text);
  return text ? JSON.parse(text) : null;
}

export const get = (path, query) => call("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
export const post = (path, body) => call("POST", path, body);
export const remove = (path) => call("DELETE", path);

export const collectionPath = (name) => `v1/collections/${encodeURIComponent(name)}`;
export const adminPath = (name) => `v1/admin/collections/${encodeURIComponent(name)}`;
export const imagePath = (name, id) => `${collectionPath(name)}/images/${encodeURIComponent(id)}`;
export const searchPath = (name, id) => `${collectionPath(name)}/searches/${encodeURIComponent(id)}`;
