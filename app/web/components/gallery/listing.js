// A grid of a list of images, which follows the collection and finds its place again on the way back.

import { Recent } from "../../base/browser/recent.js";
import { listImages } from "../../base/service/images.js";
import { follow, latest } from "../../base/service/store.js";
import { tagEdits } from "../../base/service/tags.js";
import { Grid } from "./grid.js";

const PAGE = 120;

/** How far each list was read. @type {Recent<{length: number, scroll: number}>} */
const places = new Recent();

/**
 * Load the first pages of a list into a grid. `name` tells the list from others of the collection.
 * @param {CollectionInfo} collection @param {AbortSignal} signal
 * @param {{name: string, filter: Filter, lister: import("../../base/service/images.js").Lister, allIds?: () => Promise<string[]>}} list
 */
export async function openListing(collection, signal, { name, filter, lister, allIds }) {
  const address = `${collection.uid} ${name}`;
  const left = places.get(address);
  /** @type {string | null} */
  let cursor = null;

  async function more() {
    const from = cursor;
    const page = await listImages(lister, PAGE, from ?? "0");
    if (from !== cursor) return [];
    cursor = page.next_cursor;
    return page.items;
  }
  allIds ??= async () => (await listImages(lister, Infinity)).items.map(({ id }) => id);
  const grid = new Grid(collection, { filter, hasMore: () => cursor !== null, more, allIds }, signal);
  const listing = { grid, total: 0, scroll: left?.scroll };
  await follow(
    signal,
    () => [latest(collection).change, tagEdits()],
    async () => {
      const page = await listImages(lister, Math.max(PAGE, grid.tiles.length || (left?.length ?? 0)));
      [cursor, listing.total] = [page.next_cursor, page.total];
      grid.show(page.items);
      grid.loadMore();
    },
  );
  signal.addEventListener(
    "abort",
    () => grid.element.isConnected && places.set(address, { length: grid.tiles.length, scroll: scrollY }),
  );
  return listing;
}
