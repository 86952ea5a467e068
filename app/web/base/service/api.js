// Calls to the REST API. Addresses are relative, so the page also works under a proxy's prefix.

import { ApiError } from "./problems.js";

let calls = new AbortController();

/** Fail all calls that are under way. A dead link would leave them waiting for ever. */
export function abandonCalls() {
  calls.abort();
  calls = new AbortController();
}

/**
 * Make a call, and return the answer's JSON.
 * @template T
 * @param {string} method @param {string} path
 * @param {unknown} [body] FormData, or anything that can be JSON.
 * @param {Record<string, string>} [headers]
 * @returns {Promise<T>}
 */
export async function call(method, path, body, headers = {}) {
  const content =
    body === undefined || body instanceof FormData
      ? { body, headers }
      : { body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } };
  const response = await fetch(path, { method, signal: calls.signal, priority: "high", ...content }).catch(unreachable);
  return parse(response.status, await response.text().catch(unreachable));
}

/** Begin to fetch a file. @param {string} path @param {object} [body] To post as JSON. */
async function open(path, body) {
  const posted = body && {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "Content-Type": "application/json" },
  };
  const response = await fetch(path, { signal: calls.signal, ...posted }).catch(unreachable);
  if (!response.ok) throw new ApiError(response.status, await response.text().catch(unreachable));
  return response;
}

/** Fetch a file. @param {string} path @param {object} [body] To post as JSON. */
export const download = async (path, body) => (await open(path, body)).blob().catch(unreachable);

/** Fail if a file cannot be fetched, without fetching it. @param {string} path */
export const probe = async (path) => (await open(path)).body?.cancel();

/**
 * Post a form, and tell `onProgress` the share that has been sent.
 * @template T @param {string} path @param {FormData} form @param {(share: number) => void} onProgress
 * @returns {Promise<T>}
 */
export async function send(path, form, onProgress) {
  const request = new XMLHttpRequest();
  const ended = new AbortController();
  calls.signal.addEventListener("abort", () => request.abort(), { signal: ended.signal });
  request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.open("POST", path);
    request.send(form);
  });
  ended.abort();
  return parse(request.status, request.responseText);
}

/** @returns {never} */
function unreachable() {
  throw new ApiError(0);
}

/** @param {number} status @param {string} text */
function parse(status, text) {
  if (status < 200 || status > 299) throw new ApiError(status, text);
  try {
    return text ? JSON.parse(text) : null;
  } catch {
    throw new ApiError(502); // such as a proxy's own sign-in page
  }
}

/** @template T @param {string} path @param {Record<string, string | number>} [query] @returns {Promise<T>} */
export function get(path, query = {}) {
  const parameters = new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]));
  return call("GET", parameters.size ? `${path}?${parameters}` : path);
}

/** @template T @param {string} path @param {unknown} body @returns {Promise<T>} */
export const post = (path, body) => call("POST", path, body);

/** @param {{name: string}} collection */
export const collectionPath = ({ name }) => `v1/collections/${encodeURIComponent(name)}`;

/** @param {{name: string}} collection */
export const adminPath = ({ name }) => `v1/admin/collections/${encodeURIComponent(name)}`;

/** @param {{name: string}} collection @param {string} id */
export const imagePath = (collection, id) => `${collectionPath(collection)}/images/${encodeURIComponent(id)}`;

/** @param {{name: string}} collection @param {string} id */
export const searchPath = (collection, id) => `${collectionPath(collection)}/searches/${encodeURIComponent(id)}`;
