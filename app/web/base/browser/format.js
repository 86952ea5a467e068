// Values as people read them.

/** @param {number} number */
export const figure = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun */
export const count = (number, noun, plural = `${noun}s`) => `${figure(number)} ${number === 1 ? noun : plural}`;

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** Split typed text into items: at line breaks if it has any, else at commas. @param {string} text */
export const splitList = (text) => [
  ...new Set(text.split(text.includes("\n") ? "\n" : ",").flatMap((item) => item.trim() || [])),
];

/** Show a value so that an empty one, and spaces at its ends, can be seen. @param {unknown} value */
export const visibly = (value) => (/^$|^\s|\s$/.test(asText(value)) ? `“${asText(value)}”` : asText(value));

/** @param {number} seconds */
export const when = (seconds) =>
  new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {number} size */
export function bytes(size) {
  return size < 1e6 ? `${Math.max(1, Math.round(size / 1e3))} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** An image's path if it has one, else its id. @param {ImageInfo} image */
export const pathOf = ({ id, metadata }) => (typeof metadata.path === "string" && metadata.path) || id;

/** @param {ImageInfo} image */
export const nameOf = (image) => pathOf(image).split("/").findLast(Boolean) ?? image.id;

/** An image's number among its file's pages. A search's result has only the metadata. @param {ImageInfo} image */
export function pageOf({ file, metadata }) {
  const page = file ? file.page : metadata.page;
  return typeof page === "number" ? page : null;
}

/** Add an image's page to its name or path. @param {string} name @param {ImageInfo} image */
export const withPage = (name, image) => (pageOf(image) ? `${name}, page ${pageOf(image)}` : name);

/** The fields that a filter can test: the metadata's, over the file's own. @param {ImageInfo} image @returns {Fields} */
export const fieldsOf = (image) => ({ ...image.file, ...image.metadata });

/** List the fields in which a result has the keywords, each with its text. @param {Shown} image @returns {[string, string][]} */
export const matchesOf = ({ matched }) =>
  Object.entries(matched ?? {}).map(([name, text]) => [name === "$id" ? "id" : name, text]);
