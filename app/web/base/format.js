// Values as people read them.

export const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;

export const percent = (share) => `${Math.round(100 * share)}%`;

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export const when = (seconds) =>
  new Date(1000 * seconds).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function bytes(size) {
  return size < 1e6 ? `${Math.max(1, Math.round(size / 1e3))} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** An image's path if it has one, else its id. */
export const pathOf = ({ id, metadata }) => (typeof metadata?.path === "string" && metadata.path) || id;

export const nameOf = (image) => pathOf(image).split("/").findLast(Boolean) ?? image.id;

/** The fields that a filter can test: the metadata's, over what the file says of itself. */
export const fieldsOf = (image) => ({ ...image.file, ...image.metadata });
