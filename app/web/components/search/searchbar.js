// The bar at the top: words, a picture or both, and the lens to search through.

import { fill, h } from "../../base/browser/dom.js";
import { chooseLens, lensOf, startSearch } from "../../base/search/query.js";
import { lookUp } from "../../base/service/images.js";
import { hasPictures } from "../../base/service/session.js";
import { currentCollection, lensesOf, reporting, watch } from "../../base/service/store.js";
import { PICTURE_TYPES } from "../../base/service/uploading.js";
import { button, iconButton, pickFiles, select } from "../common/controls.js";
import { icon } from "../common/icons.js";

const ID_CHARACTERS = 512;

/**
 * The query of the search that is shown.
 * @typedef {object} ShownQuery
 * @property {string | null} text Its words or its keywords.
 * @property {() => Promise<Query>} [picture] Gives the part that is no text.
 * @property {Query} [steering] It stays for as long as the words or the picture do.
 * @property {HTMLElement} [thumbnail]
 * @property {Query["match"]} [match] That of words alone, which other words keep.
 */

/** @param {CollectionInfo} collection @param {boolean} hasPicture */
function invitation(collection, hasPicture) {
  if (!hasPictures(collection)) return "Search by keywords, or by the id of a vector";
  if (hasPicture) return `Add ${collection.reads_text ? "words" : "keywords"}`;
  const orDrop = matchMedia("(hover: hover)").matches ? ", or drop a picture" : "";
  return `${collection.reads_text ? "Words, keywords" : "Keywords"} or a file name${orDrop}`;
}

/** What is typed is sought in the metadata, and in the pictures too if the model reads words. @param {CollectionInfo} collection @param {string} words */
const byWords = (collection, words) => ({ keywords: words || null, text: (collection.reads_text && words) || null });

export class SearchBar {
  /** @type {ShownQuery | null} */
  #shown = null;
  /** @type {ShownQuery["picture"]} */
  #picture;
  /** What the field held when it was last filled or sent. */
  #settled = "";
  #chip = h("span.query-chip");
  #lens = h("span.lens-picker");
  #input = h("input", { type: "search", "aria-label": "Search", autocomplete: "off", enterkeyhint: "search" });
  #pick = button(
    h("span", {}, "Search by picture"),
    () => pickFiles({ accept: PICTURE_TYPES }, ([file]) => this.searchByFile(file)),
    { kind: "primary", symbol: "picture", "aria-label": "Search by picture" },
  );
  element = h(
    "form.searchbar",
    { role: "search" },
    h(".box", {}, icon("search"), this.#chip, this.#input),
    this.#lens,
    this.#pick,
  );

  constructor() {
    this.element.onsubmit = reporting((event) => {
      event.preventDefault();
      return this.#submit();
    });
    watch(
      undefined,
      () => [currentCollection()?.uid, currentCollection()?.features],
      () => this.#showOffer(),
    );
    const lenses = () => {
      const collection = currentCollection();
      return collection && { names: lensesOf(collection).map(({ name }) => name), chosen: lensOf(collection) };
    };
    watch(undefined, lenses, (now) => this.#showLenses(now?.names ?? [], now?.chosen));
  }

  /** Whether the user has typed what they have not sent yet. */
  get isBeingEdited() {
    return this.#input === document.activeElement && this.#input.value !== this.#settled;
  }

  focus() {
    this.#input.select();
    this.#input.focus();
  }

  /** Show a search's query, or none. Words that are being typed stay. @param {ShownQuery | null} query */
  show(query) {
    this.#shown = query;
    if (!this.isBeingEdited) this.#input.value = query?.text ?? "";
    this.#settled = query?.text ?? "";
    this.#setPicture(query?.picture, query?.thumbnail);
  }

  /** Search by a file. Words that were typed for it go along; those of the last search do not. @param {File} file */
  async searchByFile(file) {
    const [collection, words] = [currentCollection(), this.#input.value.trim()];
    if (collection && file)
      await startSearch(collection, { file, ...byWords(collection, words === this.#shown?.text ? "" : words) });
  }

  /** @param {ShownQuery["picture"]} [picture] @param {HTMLElement} [thumbnail] */
  #setPicture(picture, thumbnail) {
    this.#picture = picture;
    const drop = () => {
      this.#setPicture();
      this.focus();
    };
    fill(this.#chip, picture && [thumbnail, iconButton("no", "Take the picture out of the query", drop)]);
    this.#showOffer();
  }

  #showOffer() {
    const collection = currentCollection();
    this.element.hidden = !collection;
    if (!collection) return;
    this.#pick.hidden = !hasPictures(collection);
    this.#input.placeholder = invitation(collection, Boolean(this.#picture));
  }

  async #submit() {
    const [collection, words] = [currentCollection(), this.#input.value.trim()];
    if (!collection || !(words || this.#picture)) return;
    this.#settled = this.#input.value;
    const [picture, steering] = [this.#picture, words === this.#shown?.text ? this.#shown.steering : {}];
    const query = async () => {
      const mayBeId = words && !hasPictures(collection) && words.length <= ID_CHARACTERS;
      if (mayBeId && (await lookUp(collection, [words])).size) return { like: [words] };
      return { match: this.#shown?.match, ...steering, ...(await picture?.()), ...byWords(collection, words) };
    };
    await startSearch(collection, query());
  }

  /** @param {string[]} names @param {string | undefined} chosen */
  #showLenses(names, chosen) {
    const picker = select(
      { "aria-label": "Lens" },
      names.map((name) => [name, `Lens: ${name}`]),
      chosen,
    );
    picker.onchange = reporting(() => {
      const collection = currentCollection();
      if (collection) chooseLens(collection, picker.value);
      return this.#shown && this.#submit();
    });
    const hadFocus = this.#lens.matches(":focus-within");
    fill(this.#lens, names.length > 1 && [picker, icon("lens")]);
    if (hadFocus) picker.focus();
  }
}
