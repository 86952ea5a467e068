// A collection's images, in the order in which they were added.

import { link, viewLink } from "../base/browser/address.js";
import { h } from "../base/browser/dom.js";
import { count, figure } from "../base/browser/format.js";
import { Recent } from "../base/browser/recent.js";
import { collectionPath } from "../base/service/api.js";
import { listImages } from "../base/service/images.js";
import { hasPictures, may, nounOf } from "../base/service/session.js";
import { follow, latest } from "../base/service/store.js";
import { filterButton } from "../components/collection/facets.js";
import { filterChips, isFiltering, nothingPasses } from "../components/collection/filters.js";
import { heading, live } from "../components/common/controls.js";
import { notice } from "../components/common/notices.js";
import { Grid } from "../components/gallery/grid.js";
import { openViewer } from "../components/viewer/viewer.js";

const PAGE = 120;

/** How far each listing was read, so that coming back finds the same place. @type {Recent<{length: number, scroll: number}>} */
const places = new Recent();

/** @param {Visit} visit @returns {Promise<View>} */
export async function browseView({ collection, place, signal }) {
  const filter = place.filter ?? {};
  const address = `${collection.uid} ${viewLink(place)}`;
  const left = places.get(address);
  /** @type {string | null} */
  let cursor = null;
  let total = 0;

  async function more() {
    const from = cursor;
    const page = await listImages(collection, filter, PAGE, from ?? "0");
    if (from !== cursor) return [];
    cursor = page.next_cursor;
    return page.items;
  }
  const allIds = async () => (await listImages(collection, filter, Infinity)).items.map(({ id }) => id);
  const grid = new Grid(collection, { filter, hasMore: () => cursor !== null, more, allIds }, signal);
  await follow(
    signal,
    () => latest(collection).change,
    async () => {
      const page = await listImages(collection, filter, Math.max(PAGE, grid.tiles.length || (left?.length ?? 0)));
      [cursor, total] = [page.next_cursor, page.total];
      grid.show(page.items);
      grid.loadMore();
    },
  );
  signal.addEventListener(
    "abort",
    () => grid.element.isConnected && places.set(address, { length: grid.tiles.length, scroll: scrollY }),
  );

  function summary() {
    const { count: size, features, dimensions } = latest(collection);
    const kind = hasPictures(collection) ? `${features} features` : count(dimensions, "dimension");
    return `${isFiltering(filter) ? `${figure(total)} of ` : ""}${count(size, nounOf(collection))} · ${kind}`;
  }
  const hasSome = () => latest(collection).count > 0;
  const actions = live(signal, hasSome, (some) => some && [filterButton(collection, filter), grid.selection.button]);
  const empty = live(
    signal,
    () => grid.tiles.length === 0 && [hasSome()],
    (isEmpty) => isEmpty && (hasSome() && isFiltering(filter) ? nothingPasses() : nothingYet(collection)),
  );
  return {
    element: h(
      ".page.wide",
      {},
      heading(collection.name, live(signal, summary, String), actions),
      filterChips(filter),
      empty,
      grid.element,
    ),
    scroll: left?.scroll,
    openViewer: ({ image }, wanted) => image && openViewer(collection, image, wanted, { grid }),
  };
}

/** @param {CollectionInfo} collection */
function nothingYet(collection) {
  if (!hasPictures(collection)) {
    const text = `Add some with \`PUT /${collectionPath(collection)}/vectors\`. They appear here as they arrive.`;
    return notice("stack", "No vectors yet", text);
  }
  const upload = h(
    "a.button.primary",
    { href: link({ view: "upload", collection: collection.name }) },
    "Upload pictures",
  );
  const how = may("write")
    ? `Upload some, or import a folder with \`likelens import FOLDER --collection ${collection.name}\`. `
    : "";
  const text = `${how}If an import is running, its images appear here as they arrive.`;
  return notice("picture", "No images yet", text, may("write") && upload);
}
