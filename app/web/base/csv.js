// Results as a CSV file that spreadsheets open as it is meant.

import { h } from "./dom.js";
import { asText } from "./format.js";

function cell(value) {
  if (value === null || value === undefined) return "";
  if (typeof value === "number") return String(value);
  const text = asText(value);
  // A spreadsheet would run a cell that starts like a formula.
  return `"${/^\s*[=+\-@]/.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** `results` have id, metadata, and either rank and score or a mark. */
export function saveResults(fileName, results) {
  const own = ["rank", "id", "score", "mark"];
  const fields = [...new Set(results.flatMap((result) => Object.keys(result.metadata)))];
  const rows = results.map((result) => {
    const metadata = new Map(Object.entries(result.metadata));
    return [...own.map((name) => result[name]), ...fields.map((name) => metadata.get(name))];
  });
  const header = [...own, ...fields.map((name) => (own.includes(name) ? `metadata.${name}` : name))];
  const lines = [header, ...rows].map((row) => `${row.map(cell).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
