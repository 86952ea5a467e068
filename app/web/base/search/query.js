// Starting a search, and the lens that it goes through.

import { go, here } from "../browser/address.js";
import { Recent, recall, remember } from "../browser/recent.js";
import { collectionPath, post } from "../service/api.js";
import { announce, lensesOf } from "../service/store.js";

/** The uploaded file of each search, since the service keeps only a small, cropped copy. @type {Recent<Blob>} */
export const uploadedFiles = new Recent();

/** By the collection's uid. @type {Record<string, string>} */
const chosenLenses = recall("lenses", {});

/** Return the lens that the user chose in a collection, if it still exists. @param {CollectionInfo} collection */
export const lensOf = (collection) =>
  lensesOf(collection).find(({ name }) => name === chosenLenses[collection.uid])?.name ?? "default";

/** @param {CollectionInfo} collection @param {string} lens */
export function chooseLens({ uid }, lens) {
  chosenLenses[uid] = lens;
  remember("lenses", chosenLenses);
  announce();
}

let turn = 0;

/** Ignore the answer to the search that is under way, so that it does not pull the user back. */
export function cancelSearch() {
  turn += 1;
  document.body.classList.remove("searching");
}

/**
 * Start a search and go to it. It keeps the filter that is in force.
 * @param {CollectionInfo} collection @param {Query | Promise<Query>} wanted
 */
export async function startSearch(collection, wanted) {
  const [own, { filter, collapse }] = [++turn, here()];
  document.body.classList.add("searching");
  try {
    const { file, ...query } = await wanted;
    const options = { lens: lensOf(collection), ...query, filter, collapse_copies: collapse, k: 1 };
    const form = new FormData();
    if (file) form.append("file", file);
    form.append("options", JSON.stringify(options));
    const path = `${collectionPath(collection)}/search`;
    /** @type {Page} */
    const { search_id: search } = await (file ? post(`${path}/upload`, form) : post(path, options));
    if (file) uploadedFiles.set(search, file);
    if (own === turn) await go({ view: "search", collection: collection.name, search, filter, collapse });
  } finally {
    if (own === turn) cancelSearch();
  }
}
