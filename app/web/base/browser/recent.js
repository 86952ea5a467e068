// What the page remembers of the places that the user may go back to.

/** A map that keeps only its latest entries. @template Value @extends {Map<string, Value>} */
export class Recent extends Map {
  /** @param {string} key @param {Value} value */
  set(key, value) {
    this.delete(key);
    for (const oldest of [...this.keys()].slice(0, -30)) this.delete(oldest);
    return super.set(key, value);
  }
}

/** Read a value that outlives a reload of this tab. @template T @param {string} name @param {T} fallback @returns {T} */
export function recall(name, fallback) {
  try {
    return JSON.parse(sessionStorage.getItem(`${location.pathname} ${name}`) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** @param {string} name @param {unknown} value */
export function remember(name, value) {
  try {
    sessionStorage.setItem(`${location.pathname} ${name}`, JSON.stringify(value));
  } catch {
    // The browser's storage is full or turned off. The value then lasts until a reload.
  }
}
