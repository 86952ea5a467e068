// A collection's tags and albums, and its saved searches.

import { go, link } from "../base/browser/address.js";
import { h, keyedList } from "../base/browser/dom.js";
import { count, figure, when } from "../base/browser/format.js";
import { collectionPath, get, searchPath } from "../base/service/api.js";
import { listImages, passing } from "../base/service/images.js";
import { may, nounOf } from "../base/service/session.js";
import { announce, follow, latest, reporting, state } from "../base/service/store.js";
import { foundInWords, leftInWords, readTags, tagEdits } from "../base/service/tags.js";
import { askToExport } from "../components/collection/exporting.js";
import { badge, button, heading, iconButton, liveTable } from "../components/common/controls.js";
import { ask } from "../components/common/dialogs.js";
import { notice } from "../components/common/notices.js";
import { picture, thumbnail } from "../components/gallery/thumbnail.js";
import { askForNewTag, askToDeleteTag, askToRename, reviewOf } from "../components/tags/forms.js";
import { askToDeleteSearch } from "./search.js";

const PAGE = 20;
const MOST_A_CALL = 2000;
const PREVIEWED = 6;
/** Tags are costly to describe, so what other users do to them shows after this many reads of the state. */
const ROUNDS = 5;

/** @param {Visit} visit @returns {Promise<View>} */
export async function tagsView({ collection, signal }) {
  /** @type {[TagInfo[], SavedSearch[]]} */
  let [tags, searches] = [[], []];
  let limit = PAGE;
  const list = h("ul.groups");
  const show = keyedList(list, (/** @type {TagInfo} */ tag) => card(collection, tag));
  const none = notice("tag", "No tags yet", "Search, mark some results, and save the search as a tag.");
  const together = button("Review several", () => askToReview(collection, tags));
  const more = button("Show more", () => {
    limit = Math.min(2 * limit, MOST_A_CALL);
    announce();
  });
  await follow(
    signal,
    () => [Math.floor(state.round / ROUNDS), latest(collection).change, tagEdits()],
    async () => {
      tags = await readTags(collection);
      show(tags);
      none.hidden = tags.length > 0;
      together.hidden = !may("write") || tags.filter(({ album }) => !album).length < 2;
    },
  );
  await follow(
    signal,
    () => [state.round, limit],
    async () => {
      /** @type {Items<SavedSearch> & {next_cursor: string | null}} */
      const page = await get(`${collectionPath(collection)}/searches`, { limit });
      [searches, more.hidden] = [page.items, !page.next_cursor || limit === MOST_A_CALL];
      announce();
    },
  );
  const saved = liveTable(signal, {
    titles: ["Query", "Marks", "Tags", "Last marked", ""],
    items: () => searches,
    cells: (search) => searchCells(collection, search),
    empty: h("p.muted", {}, "A search is kept here from its first mark on."),
  });
  const add = may("write") && button("New tag", () => askForNewTag(collection), { kind: "primary", symbol: "plus" });
  const about = "A tag learns from marks, decides on every image, and says how many are left to find.";
  return {
    element: h(
      ".page.wide",
      {},
      heading("Tags", about, together, add),
      none,
      list,
      h("section.saved.stack", {}, h("h2", {}, "Saved searches"), saved, h(".actions", {}, more)),
    ),
  };
}

/** @param {CollectionInfo} collection @param {TagInfo} tag */
function card(collection, tag) {
  const { name, album } = tag;
  const filter = { $tag: name };
  /** @param {Place} place @param {string} label */
  const to = (place, label) => h("a.button.plain", { href: link(place), "aria-label": `${label}: ${name}` }, label);
  const browse = link({ view: "browse", collection: collection.name, filter });
  const previews = h("a.previews", { href: browse, "aria-label": `Show ${name}` });
  reporting(async () => {
    const { items } = await listImages(passing(collection, filter, { sort: "random" }), PREVIEWED);
    previews.append(...items.map((image) => thumbnail(collection, image)));
  })();
  const actions = may("write") && [
    !album && [
      to({ view: "search", collection: collection.name, search: tag.search_id, filter: {} }, "Find more"),
      to(reviewOf(collection, [name], "sample"), "Sharpen"),
      to(reviewOf(collection, [name]), "Review"),
    ],
    iconButton("edit", `Rename ${name}`, () => askToRename(collection, tag)),
    iconButton("trash", `Delete ${name}`, () => askToDeleteTag(collection, tag)),
  ];
  const kind = album ? badge("album") : tag.field && badge(`from ${tag.field}`);
  return h(
    "li.card.stack.tag",
    { "data-tag": name },
    h("h2", {}, h("a", { href: browse }, name), kind, h("span.muted", {}, count(tag.count, nounOf(collection)))),
    previews,
    !album && h("div", {}, h("strong", {}, leftInWords(tag)), h("p.muted", {}, foundInWords(tag))),
    h(
      ".actions",
      {},
      actions,
      iconButton("download", `Export ${name}`, () => askToExport(collection, { tags: [name] })),
    ),
  );
}

/** @param {CollectionInfo} collection @param {SavedSearch} search */
function searchCells(collection, { search_id: id, like, text, has_picture, relevant, irrelevant, tags, used }) {
  const pictures = [
    has_picture && picture(`${searchPath(collection, id)}/picture`, id),
    like.map((example) => thumbnail(collection, example)),
  ];
  const href = link({ view: "search", collection: collection.name, search: id });
  const remove = () => askToDeleteSearch(collection, id, { stays: true });
  return [
    h("a.asked", { href }, pictures, text ? `“${text}”` : "Open"),
    `${figure(relevant)} relevant, ${figure(irrelevant)} irrelevant`,
    tags.join(", "),
    when(used),
    h(".actions", {}, !tags.length && iconButton("trash", "Delete this search", remove)),
  ];
}

/** @param {CollectionInfo} collection @param {TagInfo[]} tags */
function askToReview(collection, tags) {
  const choices = tags
    .filter(({ album }) => !album)
    .map(({ name }) => h("label.option", {}, h("input", { type: "checkbox", name: "tag", value: name }), name));
  ask({
    title: "Review several tags",
    text: "Choose tags that exclude each other. Each doubtful image then gets one of them, or none.",
    fields: () => choices,
    action: "Review",
    submit: (form) => form.has("tag") && go(reviewOf(collection, form.getAll("tag").map(String))),
  });
}
