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
  saveFile(fileName, new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
}

/** @param {string} fileName @param {Blob} content */
export function saveFile(fileName, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
