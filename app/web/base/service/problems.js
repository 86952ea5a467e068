// Errors that are meant for the user. Any other error is a fault of the page, and is never caught.

export class Problem extends Error {
  /** Whether the same call may succeed later, with nothing changed by the user. */
  get isTransient() {
    return false;
  }
}

/** The service refused a call. Status 0 means that no answer came. */
export class ApiError extends Problem {
  /** @param {number} status @param {string} [body] */
  constructor(status, body = "") {
    super(detailOf(status, body));
    this.status = status;
  }

  get isTransient() {
    return [0, 401, 408, 429, 502, 503, 504].includes(this.status);
  }
}

/** @param {number} status @param {string} body @returns {string} */
function detailOf(status, body) {
  if (!status) return "The service cannot be reached.";
  const bare = `The service, or a proxy before it, answered with status ${status}.`;
  try {
    return String(JSON.parse(body).detail ?? bare);
  } catch {
    return bare;
  }
}

/** Return a caught `Problem`, and throw anything else again. Every `catch` starts with this. @param {unknown} error */
export function expected(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/** @param {unknown} error @param {number} status */
export const hasStatus = (error, status) => error instanceof ApiError && error.status === status;
