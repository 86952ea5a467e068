// Answering a tag's questions: its doubtful images, the marks that look wrong, or a random sample.

import { enterViewer, link } from "../base/browser/address.js";
import { fill, h } from "../base/browser/dom.js";
import { pathOf, percent } from "../base/browser/format.js";
import { shortcut } from "../base/browser/input.js";
import { openMarks } from "../base/search/marks.js";
import { collectionPath, get, post } from "../base/service/api.js";
import { Problem } from "../base/service/problems.js";
import { announce, keepLoading, latest, watch } from "../base/service/store.js";
import { foundInWords, leftInWords, tagEdits, tagPath } from "../base/service/tags.js";
import { button, heading } from "../components/common/controls.js";
import { notice } from "../components/common/notices.js";
import { thumbnail } from "../components/gallery/thumbnail.js";
import { reviewOf } from "../components/tags/forms.js";
import { openViewer } from "../components/viewer/viewer.js";

/** @import { Marks } from "../base/search/marks.js" */
/** @typedef {ImageInfo & {tags?: TagScore[]}} Question */

const PAGE = 20;
const MOST_A_CALL = 2000;
/** Each order's name, and what to do. @type {Record<string, [string, string]>} */
const ORDERS = {
  doubtful: ["Doubtful", "The most doubtful first. Your answers overrule the tag, and teach it."],
  suspect: ["Looks wrong", "These marks and labels disagree with what was learned from the others."],
  sample: ["Sharpen", "A random sample. Answer for each image, no as well as yes, to sharpen how many are left."],
};

/** @param {Visit} visit @returns {Promise<View>} */
export async function reviewView({ collection, place, signal }) {
  const names = [...new Set(place.tags)];
  if (!names.length) throw new Problem("This address names no tag to review.");
  const orders = Object.keys(ORDERS).filter((each) => each !== "sample" || names.length === 1);
  const order = orders.find((each) => each === place.sort) ?? "doubtful";
  /** @type {() => Promise<TagInfo[]>} */
  const readTags = () => Promise.all(names.map((name) => get(tagPath(collection, name))));
  const marks = await Promise.all((await readTags()).map((tag) => openMarks(collection, tag.search_id)));
  const [list, figures] = [h("ul.questions"), h("div", { role: "status" })];
  const none = notice(
    "yes",
    "Nothing to review",
    "No image is left that this list would show. A reload brings back any that you skipped.",
  );
  /** @type {Card[]} */
  let cards = [];
  /** What was skipped or confirmed would head the list again. @type {Set<string>} */
  const seen = new Set();

  async function load() {
    if (marks.some(({ unsaved }) => unsaved.size)) throw new Problem("Your answers are still being saved. Try again.");
    /** @type {{items?: Question[], results?: Question[]}} */
    const { items, results } = await (order === "sample"
      ? post(`${tagPath(collection, names[0])}/sample`, { k: PAGE })
      : post(`${collectionPath(collection)}/review`, {
          tags: names,
          order,
          k: Math.min(seen.size + PAGE, MOST_A_CALL),
        }));
    const questions = results ?? items?.filter(({ id }) => !seen.has(id)).slice(0, PAGE) ?? [];
    for (const { id } of questions) seen.add(id);
    cards = questions.map((question) => new Card(collection, question, names, marks));
    fill(
      list,
      cards.map(({ element }) => element),
    );
    none.hidden = cards.length > 0;
    scrollTo(0, 0);
    announce();
  }
  await load();
  const refuseRest = button(names.length > 1 ? "None for the rest" : "No to the rest", () => {
    for (const card of cards.filter((each) => each.answer === null)) card.give(names.length);
  });
  watch(
    signal,
    () => cards.map(({ id, answer }) => [id, answer]),
    () => {
      for (const card of cards) card.showAnswer();
      refuseRest.hidden = order === "suspect" || cards.every(({ answer }) => answer !== null);
    },
  );
  keepLoading(
    signal,
    () => [marks.map(({ search }) => search), latest(collection).change, tagEdits()],
    async () => {
      const lines = (await readTags()).map((tag) =>
        h("div", {}, h("strong", {}, `${tag.name}: ${leftInWords(tag).toLowerCase()}. `), foundInWords(tag)),
      );
      fill(figures, h(".callout", {}, lines));
    },
  );
  addEventListener("keydown", (event) => onKey(event, cards), { signal });

  const tabs = orders.map((each) =>
    h(
      "a.button.plain",
      { href: link(reviewOf(collection, names, each)), "aria-current": each === order && "page" },
      ORDERS[each][0],
    ),
  );
  const next = button("Next images", load, { kind: "primary" });
  const keys = h("p.hint", {}, names.length > 1 ? "Keys: 1 to 9 for a tag, N for none." : "Keys: Y and N.");
  return {
    element: h(
      ".page.wide",
      {},
      heading(`Review ${names.join(", ")}`, ORDERS[order][1], tabs),
      figures,
      none,
      list,
      h(".actions.below", {}, keys, refuseRest, next),
    ),
    openViewer: ({ image }, wanted) => image && openViewer(collection, image, wanted),
  };
}

/** Answer for the card with the focus, or the first that is open, and go on. @param {KeyboardEvent} event @param {Card[]} cards */
function onKey(event, cards) {
  const key = shortcut(event);
  const card =
    cards.find(({ element }) => element.matches(":focus-within")) ?? cards.find((each) => each.answer === null);
  if (!key || !card || event.repeat || document.querySelector("dialog[open]")) return;
  const last = card.buttons.length - 1;
  const choice = { n: last, y: last === 1 ? 0 : -1 }[key] ?? Number(key) - 1;
  if (!(choice >= 0 && choice <= last)) return;
  if (card.answer !== choice) card.give(choice);
  cards[cards.indexOf(card) + 1]?.element.querySelector("button")?.focus();
}

/** One image, with a button for each tag and a last one for none. */
class Card {
  /** @param {CollectionInfo} collection @param {Question} question @param {string[]} names @param {Marks[]} marks */
  constructor(collection, question, names, marks) {
    const [{ id, tags }, path] = [question, pathOf(question)];
    this.id = id;
    this.marks = marks;
    const labels = names.length > 1 ? [...names, "None"] : ["Yes", "No"];
    this.buttons = labels.map((label, at) =>
      button(label, () => this.give(this.answer === at ? null : at), {
        kind: `plain.${at < names.length ? "yes" : "no"}`,
        "aria-label": `${label}: ${path}`,
      }),
    );
    const said = (/** @type {TagScore} */ { marked, applies }) =>
      marked ? `, but said ${applies ? "yes" : "no"}` : "";
    const beliefs = tags
      ?.filter((tag) => names.length === 1 || tag.probability >= 0.05 || tag.applies)
      .map((tag) => h("p.hint", {}, `${percent(tag.probability)} ${tag.name}${said(tag)}`));
    const open = { type: "button", "aria-label": `Open ${path}`, onclick: () => enterViewer({ image: id }) };
    const picture = h("button.open", open, thumbnail(collection, question));
    this.element = h("li.copy", { "data-id": id }, picture, h(".answers", {}, this.buttons), beliefs);
  }

  /** The number of the button that the marks agree with, or null. */
  get answer() {
    const given = this.marks.map(({ all }) => all.get(this.id));
    const chosen = given.flatMap((mark, at) => (mark === "relevant" ? at : []));
    if (chosen.length) return chosen.length === 1 ? chosen[0] : null;
    return given.every(Boolean) ? given.length : null;
  }

  /** Mark the image for every tag. Null takes the marks back. @param {number | null} choice */
  give(choice) {
    for (const [at, marks] of this.marks.entries()) {
      const [now, wanted] = [marks.all.get(this.id), at === choice ? "relevant" : "irrelevant"];
      if (choice === null && now) marks.toggle(this.id, now);
      else if (choice !== null && now !== wanted) marks.toggle(this.id, /** @type {Mark} */ (wanted));
    }
  }

  showAnswer() {
    for (const [at, control] of this.buttons.entries()) control.ariaPressed = String(at === this.answer);
  }
}
