// A collection's images, in an order of the user's choice.

import { go, link, viewLink } from "../base/browser/address.js";
import { h, prose } from "../base/browser/dom.js";
import { count, figure } from "../base/browser/format.js";
import { recall, remember } from "../base/browser/recent.js";
import { collectionPath } from "../base/service/api.js";
import { passing } from "../base/service/images.js";
import { hasPictures, may, nounOf } from "../base/service/session.js";
import { announce, latest } from "../base/service/store.js";
import { exportButton } from "../components/collection/exporting.js";
import { filterButton } from "../components/collection/facets.js";
import { filterChips, isFiltering, nothingPasses } from "../components/collection/filters.js";
import { button, heading, iconButton, live, select } from "../components/common/controls.js";
import { icon } from "../components/common/icons.js";
import { notice } from "../components/common/notices.js";
import { openListing } from "../components/gallery/listing.js";
import { openViewer } from "../components/viewer/viewer.js";

const SORTS = [
  ["added", "As added"],
  ["newest", "Newest added"],
  ["taken", "Date taken"],
  ["random", "Random"],
];

/** @param {Visit} visit @returns {Promise<View>} */
export async function browseView({ collection, place, signal }) {
  const filter = place.filter ?? {};
  const [sort, seed = "0"] = (place.sort ?? "added").split(".");
  const lister = passing(collection, filter, { sort, seed });
  const listing = await openListing(collection, signal, { name: viewLink(place), filter, lister });
  const { grid } = listing;

  function summary() {
    const { count: size, features, dimensions } = latest(collection);
    const kind = hasPictures(collection) ? `${features} features` : count(dimensions, "dimension");
    return `${isFiltering(filter) ? `${figure(listing.total)} of ` : ""}${count(size, nounOf(collection))} · ${kind}`;
  }
  const hasSome = () => latest(collection).count > 0;
  const actions = live(
    signal,
    hasSome,
    (some) =>
      some && [
        sorter(place, sort),
        filterButton(collection, filter),
        grid.selection.button,
        exportButton(collection, () => ({ filter })),
      ],
  );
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
      advice(collection, signal),
      filterChips(filter),
      empty,
      grid.element,
    ),
    scroll: listing.scroll,
    openViewer: ({ image }, wanted) => image && openViewer(collection, image, wanted, { grid }),
  };
}

/** The collection's notices, until the user dismisses them. @param {CollectionInfo} collection @param {AbortSignal} signal */
function advice(collection, signal) {
  /** @type {Record<string, string[]>} */
  const dismissed = recall("notices", {});
  function dismiss() {
    remember("notices", Object.assign(dismissed, { [collection.uid]: latest(collection).notices }));
    announce();
  }
  const unread = () => latest(collection).notices.filter((text) => !dismissed[collection.uid]?.includes(text));
  return live(signal, unread, (texts) =>
    texts.map((text) =>
      h(".advice", { role: "status" }, icon("alert"), h("p", {}, prose(text)), iconButton("no", "Dismiss", dismiss)),
    ),
  );
}

/** @param {Place} place @param {string} sort */
function sorter(place, sort) {
  const sortBy = (/** @type {string} */ name) =>
    go({ ...place, sort: name === "random" ? `random.${Math.floor(Math.random() * 1e6)}` : name });
  const picker = select({ "aria-label": "Sort by" }, SORTS, sort);
  picker.onchange = () => sortBy(picker.value);
  return [picker, sort === "random" && button("Shuffle", () => sortBy("random"))];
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
