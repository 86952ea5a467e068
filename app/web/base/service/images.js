// Calls on a collection's images, in as many pieces as the service's limits need.

import { collectionPath, get, post } from "./api.js";
import { refresh } from "./store.js";

const MOST_A_CALL = 2000;

/** @template T @param {T[]} items */
const pieces = (items) =>
  Array.from({ length: Math.ceil(items.length / MOST_A_CALL) }, (_, at) =>
    items.slice(at * MOST_A_CALL, (at + 1) * MOST_A_CALL),
  );

/** @typedef {(page: {limit: number, cursor: string}) => Promise<ImageList>} Lister Reads one page of a list. */

/**
 * Make the lister of the images that pass a filter.
 * @param {CollectionInfo} collection @param {Filter} filter @param {{sort?: string, seed?: string}} [order]
 * @returns {Lister}
 */
export const passing = (collection, filter, order) => (page) =>
  get(`${collectionPath(collection)}/images`, { filter: JSON.stringify(filter), ...order, ...page });

/**
 * List up to `wanted` images, from a cursor on.
 * @param {Lister} lister @param {number} wanted @returns {Promise<ImageList>}
 */
export async function listImages(lister, wanted, cursor = "0") {
  const page = await lister({ limit: Math.min(wanted, MOST_A_CALL), cursor });
  if (page.next_cursor === null || page.items.length >= wanted) return page;
  const rest = await listImages(lister, wanted - page.items.length, page.next_cursor);
  return { ...rest, items: page.items.concat(rest.items) };
}

/**
 * Read images by id. Those that are gone, or do not pass the filter, are left out.
 * @param {CollectionInfo} collection @param {string[]} ids @param {Filter} [filter]
 */
export async function lookUp(collection, ids, filter) {
  /** @type {Map<string, ImageInfo>} */
  const found = new Map();
  for (const piece of pieces(ids)) {
    /** @type {Items<ImageInfo>} */
    const { items } = await post(`${collectionPath(collection)}/images/get`, { ids: piece, filter });
    for (const image of items) found.set(image.id, image);
  }
  return found;
}

/**
 * Delete or edit images, and return how many there were.
 * @param {CollectionInfo} collection @param {"delete" | "edit"} action @param {string[]} ids @param {object} [more]
 */
export async function changeImages(collection, action, ids, more) {
  let changed = 0;
  try {
    for (const piece of pieces(ids)) {
      /** @type {{unknown: string[]}} */
      const { unknown } = await post(`${collectionPath(collection)}/images/${action}`, { ids: piece, ...more });
      changed += piece.length - unknown.length;
    }
  } finally {
    await refresh();
  }
  return changed;
}

/**
 * Count the fields and values of the images that pass a filter.
 * @param {CollectionInfo} collection @param {Filter} filter
 * @param {{field?: string, contains?: string, limit?: number}} [options] @returns {Promise<Facets>}
 */
export const readFacets = (collection, filter, options) =>
  get(`${collectionPath(collection)}/facets`, { filter: JSON.stringify(filter), ...options });
