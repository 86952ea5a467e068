// CSV files that spreadsheets open as they are meant.

import { h } from "./dom.js";
import { asText } from "./format.js";

/** @param {unknown} value */
function cell(value) {
  if (value === null || value === undefined) return "";
  if (typeof value === "number") return String(value);
  const text = asText(value);
  // A spreadsheet would run a cell that starts like a formula.
  return `"${/^\s*[=+\-@]/.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** @param {string} fileName @param {unknown[][]} rows */
export function saveCsv(fileName, rows) {
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Save images with a column for each of `own`, and then one for each field of their metadata.
 * @template {ImageInfo} T @param {string} fileName @param {T[]} images @param {(keyof T & string)[]} own
 */
export function saveImages(fileName, images, own) {
  const fields = [...new Set(images.flatMap((image) => Object.keys(image.metadata)))];
  const rows = images.map((image) => {
    const metadata = new Map(Object.entries(image.metadata));
    return [...own.map((name) => image[name]), ...fields.map((name) => metadata.get(name))];
  });
  const titles = fields.map((name) => (own.some((taken) => taken === name) ? `metadata.${name}` : name));
  saveCsv(fileName, [[...own, ...titles], ...rows]);
}
