// A collection's images, in the order in which they were added.

import { link, redraw } from "../base/address.js";
import { collectionPath, get } from "../base/api.js";
import { fill, h, repeat } from "../base/dom.js";
import { count } from "../base/format.js";
import { startSearch } from "../base/query.js";
import { hasPictures, may } from "../base/session.js";
import { badge, heading } from "../components/controls.js";
import { clearFilterButton, filterButton, filterChips } from "../components/filters.js";
import { Grid } from "../components/grid.js";
import { notice, reporting } from "../components/notices.js";
import { openViewer } from "../components/viewer.js";

const PAGE = 120;
const MOST_KEPT = 3000;

/** The listing as it was left, so that coming back from a search finds the same place. */
let left = null;

export async function browseView({ collection, place, signal }) {
  const path = collectionPath(collection.name);
  const filter = place.filter ?? {};
  const list = (cursor) => get(`${path}/images`, { filter: JSON.stringify(filter), limit: PAGE, cursor });
  const identity = () => JSON.stringify([collection.name, collection.created, collection.count, filter]);
  const start = left?.identity === identity() ? left : await list("0");
  let { total, next_cursor: cursor, lastCursor = "0" } = start;

  const grid = new Grid(
    collection,
    {
      hasMore: () => cursor !== null,
      async more() {
        const page = await list(cursor);
        [lastCursor, cursor, total] = [cursor, page.next_cursor, page.total];
        showTotal();
        return page.items;
      },
      open: (image) => openViewer(collection, image, { grid, filter, onDelete }),
      similar: reporting((image) => startSearch(collection, { like: [image.id] })),
    },
    signal,
  );
  grid.append(start.items);

  const [tally, arriving] = [h("span"), h("span", { role: "status" })];
  function showTotal() {
    const all = count(collection.count, hasPictures(collection) ? "image" : "vector");
    const some = Object.keys(filter).length ? `${total.toLocaleString("en")} of ` : "";
    fill(
      tally,
      `${some}${all} · ${hasPictures(collection) ? `${collection.features} features` : count(collection.dimensions, "dimension")} `,
    );
  }
  function onDelete(id) {
    grid.remove(id);
    [collection.count, total] = [collection.count - 1, total - 1];
    showTotal();
  }
  showTotal();

  repeat(2500, signal, async () => {
    const now = await get(path);
    const hasGrown = now.count > collection.count;
    collection.count = now.count;
    showTotal();
    fill(arriving, hasGrown && badge("Adding images…", "busy"));
    if (!hasGrown) return;
    if (grid.tiles.length) {
      cursor ??= lastCursor; // the last page may have more by now
      await grid.loadMore();
    } else if (!document.querySelector("dialog") && (await list("0")).total) redraw();
  });
  signal.addEventListener("abort", () => {
    const state = { identity: identity(), items: grid.images, total, next_cursor: cursor, lastCursor, scroll: scrollY };
    left = grid.element.isConnected && grid.tiles.length <= MOST_KEPT ? state : null;
  });

  return h(
    ".page.wide",
    { "data-scroll": start.scroll },
    heading(collection.name, [tally, arriving], collection.count > 0 && filterButton(filter, () => grid.images)),
    filterChips(filter),
    start.items.length ? grid.element : nothingHere(collection),
  );
}

function nothingHere(collection) {
  if (collection.count)
    return notice("filter", "Nothing passes this filter", "Loosen it, or clear it.", clearFilterButton());
  if (!hasPictures(collection)) {
    return notice(
      "stack",
      "No vectors yet",
      `Add some with \`PUT /${collectionPath(collection.name)}/vectors\`. They appear here as they arrive.`,
    );
  }
  const upload = h(
    "a.button.primary",
    { href: link({ view: "upload", collection: collection.name }) },
    "Upload pictures",
  );
  const how = may("write")
    ? `Upload some, or import a folder with \`likelens import FOLDER --collection ${collection.name}\`. `
    : "";
  return notice(
    "picture",
    "No images yet",
    `${how}If an import is running, its images appear here as they arrive.`,
    may("write") && upload,
  );
}
