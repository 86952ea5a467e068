// Starting a search. A query has any of: like and unlike (ids), file, crop, text and lens.

import { go, here } from "./address.js";
import { collectionPath, post } from "./api.js";

/** The latest search's uploaded file, since the service keeps only a small copy of it. */
export const uploaded = { search: null, file: null };

const lenses = new Map();
export const lensOf = (collection) => lenses.get(collection.name) ?? "default";
export const chooseLens = (collection, lens) => lenses.set(collection.name, lens);

let latest = 0;

/** Goes to the new search, which keeps the filter that is in force. */
export async function startSearch(collection, { file, ...query }) {
  const { filter, collapse } = here();
  const options = { lens: lensOf(collection), ...query, filter, collapse_copies: collapse, k: 1 };
  const form = new FormData();
  if (file) {
    form.append("file", file);
    form.append("options", JSON.stringify(options));
  }
  const turn = ++latest;
  document.body.classList.add("searching");
  try {
    const path = `${collectionPath(collection.name)}/search`;
    const page = await (file ? post(`${path}/upload`, form) : post(path, options));
    if (turn !== latest) return;
    Object.assign(uploaded, { search: page.search_id, file });
    go({ view: "search", collection: collection.name, search: page.search_id, filter, collapse });
  } finally {
    if (turn === latest) document.body.classList.remove("searching");
  }
}
