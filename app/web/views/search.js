// One search: its results, which the user marks, and the panel beside them.

import { go, viewLink } from "../base/browser/address.js";
import { h } from "../base/browser/dom.js";
import { count, figure } from "../base/browser/format.js";
import { isTyping } from "../base/browser/input.js";
import { Recent } from "../base/browser/recent.js";
import { openMarks } from "../base/search/marks.js";
import { chooseLens, startSearch } from "../base/search/query.js";
import { Ranking } from "../base/search/ranking.js";
import { searchPath } from "../base/service/api.js";
import { hasStatus } from "../base/service/problems.js";
import { hasPictures, nounOf } from "../base/service/session.js";
import { keepLoading, latest, state, watch, write } from "../base/service/store.js";
import { exportButton } from "../components/collection/exporting.js";
import { filterButton } from "../components/collection/facets.js";
import { offerDetails, offerWords } from "../components/collection/features.js";
import { filterChips, isFiltering, nothingPasses } from "../components/collection/filters.js";
import { button, heading, live } from "../components/common/controls.js";
import { ask } from "../components/common/dialogs.js";
import { notice } from "../components/common/notices.js";
import { panel } from "../components/search/panel.js";
import { describeQuery } from "../components/search/query.js";
import { Results } from "../components/search/results.js";
import { tagOfSearch } from "../components/tags/onsearch.js";
import { openViewer } from "../components/viewer/viewer.js";

/**
 * How each search was left, so that coming back finds the same place. `basis` is what it was ranked by.
 * @type {Recent<{images: Shown[], scroll: number, basis: string}>}
 */
const places = new Recent();

/** @param {Visit} visit @returns {Promise<View>} */
export async function searchView({ collection, place, signal, searchBar, redraw }) {
  const marks = await openMarks(collection, place.search ?? "none");
  const { options: stored, lens, keywords } = marks.search;
  const text = marks.search.text ?? keywords;
  const filter = place.filter ?? stored.filter ?? {};
  const collapses = place.collapse ?? stored.collapse_copies ?? false;
  const ranking = new Ranking(marks, {
    filter,
    collapse_copies: collapses,
    explain: !stored.measure && stored.method !== "paper",
  });
  const results = new Results(ranking, filter, signal);
  const { grid } = results;
  const left = places.get(viewLink(place));
  await results.start(left);
  /** Follow the marks that are given elsewhere. A search that is gone says so when it is loaded anew. */
  const readMarks = () => marks.read().catch((error) => (hasStatus(error, 404) ? redraw() : Promise.reject(error)));
  keepLoading(signal, () => state.round, readMarks, JSON.stringify([state.round]));

  signal.addEventListener("abort", () => {
    if (grid.element.isConnected)
      places.set(viewLink(place), { images: grid.images, scroll: scrollY, basis: results.basis });
  });
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const isUndo = event.key?.toLowerCase() === "z" && !event.altKey && !event.repeat && !isTyping(event);
    if (isUndo && !document.querySelector("dialog.sheet")) marks.undo();
  }
  addEventListener("keydown", onKey, { signal });

  const query = () => describeQuery(collection, marks.search);
  const examples = () => [marks.search.like, marks.search.unlike, marks.search.has_picture];
  function among() {
    const passing = isFiltering(filter) ? `${figure(results.passing)} of ` : "";
    const through = lens === "default" ? "" : `, through the lens ${lens}`;
    return `Among ${passing}${count(latest(collection).count, nounOf(collection))} in ${collection.name}${through}`;
  }
  const isDetail = stored.match === "detail";
  /** Start the same query anew, the other way. */
  function switchMatch() {
    if (!latest(collection).details) return offerDetails(collection);
    const { again } = query();
    return (
      again &&
      startSearch(
        collection,
        again().then((same) => ({ ...same, match: isDetail ? null : "detail" })),
      )
    );
  }
  const tag = tagOfSearch(marks, signal);
  const actions = [
    tag.save,
    hasPictures(collection) &&
      query().again &&
      button("Find inside", switchMatch, {
        symbol: "crop",
        title: "Find the pictures that contain the query, and show where",
        "aria-pressed": String(isDetail),
      }),
    filterButton(collection, filter),
    hasPictures(collection) &&
      button("Hide copies", () => go({ ...place, collapse: !collapses }), {
        symbol: "copies",
        "aria-pressed": String(collapses),
      }),
    button("Map", () => go({ ...place, view: "map", filter, collapse: null }), { symbol: "map" }),
    grid.selection.button,
    exportButton(collection, () => ({ search_id: marks.search.search_id, filter, collapse_copies: collapses })),
    button("Delete search", () => askToDeleteSearch(collection, marks.search.search_id), { symbol: "trash" }),
  ];
  const empty = live(
    signal,
    () => grid.tiles.length === 0 && [results.passing],
    (isEmpty) => isEmpty && (isFiltering(filter) && !results.passing ? nothingPasses() : noResults(marks)),
  );
  const subject = isDetail ? "Pictures with this detail" : `Similar ${nounOf(collection)}s`;
  const title = heading(text ? `“${text}”` : subject, live(signal, among, String), actions);
  const beside = panel(
    ranking,
    live(signal, examples, () => query().summary),
    () => results.bestFirst(),
    signal,
  );
  return {
    element: h(
      ".with-panel",
      {},
      h(".page.wide", {}, title, tag.figures, filterChips(filter), empty, grid.element),
      beside,
    ),
    scroll: left?.scroll,
    shown() {
      chooseLens(collection, lens);
      watch(signal, examples, () => searchBar.show(query().forBar));
    },
    openViewer: ({ image }, wanted) => (image ? openViewer(collection, image, wanted, { grid }) : query().open(wanted)),
  };
}

/** @param {import("../base/search/marks.js").Marks} marks */
function noResults({ collection, search, all }) {
  if (!search.keywords || search.text || search.has_picture || search.like.length || all.size)
    return notice("search", "No results left", "A search leaves out its own pictures and those that you have marked.");
  const canOffer = hasPictures(collection) && !latest(collection).reads_text;
  return notice(
    "search",
    "Nothing has these keywords",
    `They were sought in the fields, file names and ids.${canOffer ? " To find what the pictures show, turn on words." : ""}`,
    canOffer && button("Search by what they show", () => offerWords(collection), { kind: "primary" }),
  );
}

/** @param {CollectionInfo} collection @param {string} id */
export function askToDeleteSearch(collection, id, { stays = false } = {}) {
  ask({
    title: "Delete this search?",
    text: "Its marks go with it, and so does an uploaded picture. Lenses forget the marks when they are retrained.",
    action: "Delete",
    isDangerous: true,
    async submit() {
      await write("DELETE", searchPath(collection, id));
      if (!stays) await go({ view: "browse", collection: collection.name });
    },
  });
}
