// The groups of like images, and the images of one group.

import { link, viewLink } from "../base/browser/address.js";
import { h, keyedList } from "../base/browser/dom.js";
import { count, figure } from "../base/browser/format.js";
import { Recent, recall, remember } from "../base/browser/recent.js";
import { startSearch } from "../base/search/query.js";
import { hasStatus } from "../base/service/problems.js";
import { nounOf } from "../base/service/session.js";
import { filterButton } from "../components/collection/facets.js";
import { filterChips } from "../components/collection/filters.js";
import { button, heading, live } from "../components/common/controls.js";
import { icon } from "../components/common/icons.js";
import { notice } from "../components/common/notices.js";
import { Exploration, titleOf } from "../components/explore/frame.js";
import { openListing } from "../components/gallery/listing.js";
import { thumbnail } from "../components/gallery/thumbnail.js";
import { openViewer } from "../components/viewer/viewer.js";

const PARTS = 5;
/** A group of fewer images is not shown in parts. */
const WORTH_PARTING = 40;

/** @type {Recent<number>} */
const scrolls = new Recent();

/** @param {Visit} visit @returns {Promise<View>} */
export async function exploreView(visit) {
  const { place, signal } = visit;
  const exploration = new Exploration(visit);
  if (place.search) return groupView(exploration, place.search, visit).catch((error) => gone(error, place));
  const cards = groupCards(exploration);
  await exploration.follow(async () => cards.show(await exploration.askGrouped("groups")));
  signal.addEventListener("abort", () => cards.element.isConnected && scrolls.set(viewLink(place), scrollY));
  return { element: exploration.page(cards.element), scroll: scrolls.get(viewLink(place)) };
}

/** @param {Exploration} exploration @param {string} group @param {Visit} visit @returns {Promise<View>} */
async function groupView(exploration, group, { collection, place, signal, redraw }) {
  const { filter } = exploration;
  const parts = groupCards(exploration);
  const listing = await openListing(collection, signal, exploration.listOf(viewLink(place), { group }));
  /** @type {string[]} */
  let typical = [];
  await exploration.follow(async () => {
    const asked = exploration.ask("groups", { group, count: PARTS });
    /** @type {Groups} */
    const found = await asked.catch((error) => {
      if (hasStatus(error, 404) && exploration.known) redraw();
      throw error;
    });
    typical = found.groups.flatMap((part) => part.typical.slice(0, 2).map(({ id }) => id));
    parts.element.hidden = found.total < WORTH_PARTING || found.groups.length < 2;
    return parts.show(found);
  });
  const { grid } = listing;
  const title = heading(
    new Map(recall("titles", /** @type {[string, string][]} */ ([]))).get(group) ?? "Group",
    live(signal, () => `${count(listing.total, nounOf(collection))} in ${collection.name}`, String),
    allGroups(place),
    button("Find more like these", () => startSearch(collection, { like: typical }), { symbol: "search" }),
    filterButton(collection, filter),
    grid.selection.button,
  );
  return {
    element: h(".page.wide.parts", {}, title, filterChips(filter), parts.element, grid.element),
    scroll: listing.scroll,
    openViewer: ({ image }, wanted) => image && openViewer(collection, image, wanted, { grid }),
  };
}

/** @param {Place} place */
const allGroups = ({ collection, filter }) =>
  h("a.button.plain", { href: link({ view: "explore", collection, filter }) }, icon("back"), "All groups");

/** @param {unknown} error @param {Place} place @returns {View} */
function gone(error, place) {
  if (!hasStatus(error, 404) && !hasStatus(error, 409)) throw error;
  const text = "Groups are made anew for another lens, and when many images have come or gone.";
  const content = notice("map", "This group is gone", text, allGroups(place));
  return { element: h(".page", {}, h("h1.unseen", {}, "Group"), content) };
}

/** Make a list of cards, and the function that fills it with an answer's groups. @param {Exploration} exploration */
function groupCards({ collection, place }) {
  const element = h("ul.clusters", { "aria-label": "Groups" });
  /** @param {Group & {title: string}} group */
  function card({ id, title, size, typical }) {
    const onclick = () => remember("titles", [...recall("titles", []).slice(-30), [id, title]]);
    const pictures = typical.slice(0, 6).map((image) => thumbnail(collection, image));
    const href = link({ view: "explore", collection: collection.name, search: id, filter: place.filter });
    const words = h("span.words-below", {}, h("strong", {}, title), " ", h("span.muted", {}, figure(size)));
    return h("li", {}, h("a", { href, onclick, title }, h("span.mosaic", {}, pictures), words));
  }
  const list = keyedList(element, card, ({ id, title, size, typical }) => [
    id,
    title,
    size,
    typical.map((each) => each.id),
  ]);
  /** @param {Groups} found */
  function show(found) {
    list(found.groups.map((group, at) => ({ ...group, title: titleOf(group, at) })));
    return found;
  }
  return { element, show };
}
