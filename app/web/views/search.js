// One search: its results, which the user marks, and the panel beside them.

import { go, redraw } from "../base/address.js";
import { collectionPath, get, imagePath, post, searchPath } from "../base/api.js";
import { saveResults } from "../base/csv.js";
import { fill, h, shortcut } from "../base/dom.js";
import { count } from "../base/format.js";
import { Marking, PAGE } from "../base/marking.js";
import { startSearch, uploaded } from "../base/query.js";
import { hasPictures } from "../base/session.js";
import { button, heading } from "../components/controls.js";
import { ask } from "../components/dialogs.js";
import { clearFilterButton, filterButton, filterChips } from "../components/filters.js";
import { Grid } from "../components/grid.js";
import { notice, reporting } from "../components/notices.js";
import { Panel } from "../components/panel.js";
import { thumbnail } from "../components/thumbnail.js";
import { openUpload, openViewer } from "../components/viewer.js";

const EXPORTED = 1000;

export async function searchView({ collection, place, signal, searchBar }) {
  const search = await get(searchPath(collection.name, place.search));
  const stored = search.options;
  const options = {
    filter: place.filter ?? stored.filter ?? {},
    collapse_copies: place.collapse ?? stored.collapse_copies ?? false,
    explain: !stored.measure && stored.method !== "paper",
  };
  const { filter } = options;
  const empty = h("div");

  function showRanking(results, how) {
    grid.rerank(results, how);
    fill(empty, !grid.tiles.length && noResults(filter));
    showMarks();
  }
  function showMarks() {
    grid.showMarks();
    panel.update();
    dispatchEvent(new Event("ranking"));
  }
  const marking = new Marking(collection, search, options, {
    wanted: () => grid.countSeen() + PAGE / 2,
    marked: showMarks,
    ranked: (results) => signal.aborted || showRanking(results),
    failed: (error) =>
      signal.aborted ||
      ask({
        title: "The last marks may not be saved",
        text: error.message,
        action: "Reload the search",
        submit: redraw,
      }),
  });
  const source = {
    marking,
    hasMore: () => marking.hasMore,
    more: () => marking.more(),
    open: (image) => openViewer(collection, image, { grid, marking, filter, onDelete: redraw }),
    similar: reporting((image) => startSearch(collection, { like: [image.id] })),
  };
  const grid = new Grid(collection, source, signal);
  const query = describeQuery(collection, search);
  const bestFirst = reporting(async () => {
    await marking.saved;
    showRanking(await marking.rank(PAGE), { keepPlace: false });
    scrollTo(0, 0);
  });
  const panel = new Panel(collection, marking, query.summary, bestFirst);
  showRanking(await marking.rank(PAGE), { keepPlace: false });
  if (!signal.aborted) searchBar.show(query);

  function onKey(event) {
    const isUndo =
      shortcut(event) === "z" ||
      (event.key === "z" && (event.ctrlKey || event.metaKey) && !event.target.closest("input"));
    if (isUndo && !document.querySelector("dialog.sheet")) marking.undo();
  }
  addEventListener("keydown", onKey, { signal });

  const collapse = () => go({ ...place, collapse: !options.collapse_copies });
  const title = search.text ? `“${search.text}”` : `Similar ${hasPictures(collection) ? "images" : "vectors"}`;
  const actions = [
    filterButton(filter, () => grid.images),
    hasPictures(collection) &&
      button("Hide copies", collapse, { symbol: "copies", "aria-pressed": String(options.collapse_copies) }),
    button(
      "Export CSV",
      reporting(() => exportResults(collection, marking)),
      { symbol: "download" },
    ),
  ];
  const among = `Among ${count(collection.count, hasPictures(collection) ? "image" : "vector")} in ${collection.name}`;
  return h(
    ".with-panel",
    {},
    h(".page.wide", {}, heading(title, among, actions), filterChips(filter), empty, grid.element),
    panel.element,
  );
}

function noResults(filter) {
  return Object.keys(filter).length
    ? notice("filter", "Nothing passes this filter", "Loosen it, or clear it.", clearFilterButton())
    : notice("search", "No results left", "A search leaves out its own pictures and those that you have marked.");
}

/** The query for the panel (`summary`) and for the search bar (the rest). */
function describeQuery(collection, search) {
  const { like, unlike, text, lens } = search;
  const { crop, uploaded: isUpload } = search.options;
  const src = `${searchPath(collection.name, search.search_id)}/picture`;
  const picture = () => (search.has_picture ? h("img.thumbnail", { src, alt: "" }) : thumbnail(collection, like[0]));
  const hasPicture = search.has_picture || like.length > 0;

  // After a reload there is only the service's small copy of an upload, which is cropped already.
  async function pictureQuery() {
    if (!isUpload) return { like, unlike, crop };
    if (uploaded.search === search.search_id) return { like, unlike, crop, file: uploaded.file };
    return { like, unlike, file: await (await fetch(src)).blob() };
  }
  const onclick = reporting(async () => {
    const { file, crop: region } = await pictureQuery();
    if (file) openUpload(collection, file, { like, unlike, text }, region);
    else openViewer(collection, await get(imagePath(collection.name, like[0])), { text, crop });
  });
  const others = (title, ids) =>
    ids.length > 0 && [
      h("p.caption", {}, title),
      h(
        "ul.minis",
        {},
        ids.map((id) => h("li", {}, thumbnail(collection, id, id))),
      ),
    ];
  const invitation = hasPictures(collection) ? `${crop ? "Change the" : "Choose a"} region` : "Details";
  const summary = [
    hasPicture && h("button.query", { type: "button", onclick }, picture(), h("span.invitation", {}, invitation)),
    text && h("p.words", {}, text),
    !hasPicture && !text && h("p.muted", {}, "A vector, or an image that has been deleted."),
    others("Also like", like.slice(isUpload ? 0 : 1)),
    others("Unlike", unlike),
  ];
  return { summary, text, lens, ...(hasPicture && { thumbnail: picture(), picture: pictureQuery }) };
}

/** The marked images, then the best of the rest. */
async function exportResults(collection, marking) {
  await marking.saved;
  const request = { search_id: marking.id, ...marking.options, explain: false, suggest: 0, k: EXPORTED };
  const { results } = await post(`${collectionPath(collection.name)}/feedback`, request);
  const marked = [];
  for (const [id, mark] of marking.marks) marked.push({ ...(await get(imagePath(collection.name, id))), mark });
  const ranked = results.map((result, at) => ({ ...result, rank: at + 1 }));
  saveResults(`${collection.name}-results.csv`, [...marked, ...ranked]);
}
