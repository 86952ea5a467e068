// The bar at the top: words, a picture or both, and the lens to search through.

import { collectionPath, get } from "../base/api.js";
import { fill, h } from "../base/dom.js";
import { chooseLens, lensOf, startSearch } from "../base/query.js";
import { hasPictures } from "../base/session.js";
import { button, iconButton, pickFiles, select } from "./controls.js";
import { icon } from "./icons.js";
import { reporting } from "./notices.js";

function invitation(collection, picture) {
  if (!hasPictures(collection)) return "Search by the id of a vector";
  const canDrop = matchMedia("(hover: hover)").matches;
  if (collection.reads_text)
    return picture ? "Add words" : `Describe a picture${canDrop ? ", or drop or paste one" : ""}`;
  return `${canDrop ? "Drop or paste" : "Pick"} ${picture ? "another" : "a picture"}`;
}

export class SearchBar {
  #collection = null;
  /** Gives the picture part of the current query. */
  #picture = null;
  /** The query of the search that is shown. */
  #shown = null;
  #chip = h("span.query-chip");
  #lens = h("span.lens-picker");
  #input = h("input", { type: "search", "aria-label": "Search", autocomplete: "off", enterkeyhint: "search" });
  #pick = button(
    h("span", {}, "Search by picture"),
    () => pickFiles({ accept: "image/*,.heic,.heif" }, ([file]) => this.searchByFile(file)),
    {
      kind: "primary",
      symbol: "picture",
      "aria-label": "Search by picture",
    },
  );

  element = h(
    "form.searchbar",
    { role: "search", onsubmit: (event) => (event.preventDefault(), this.#submit()) },
    h(".box", {}, icon("search"), this.#chip, this.#input),
    this.#lens,
    this.#pick,
  );

  focus() {
    this.#input.select();
    this.#input.focus();
  }

  reset(collection) {
    this.#collection = collection;
    this.element.hidden = !collection;
    if (!collection) return;
    this.show(null);
    this.#pick.hidden = !hasPictures(collection);
    this.#offerLenses(collection).catch(() => fill(this.#lens)); // the view reports an outage
  }

  /** Show a search's query: {text, lens, thumbnail, picture}. */
  show(query) {
    this.#shown = query;
    this.#input.value = query?.text ?? "";
    this.#setPicture(query?.picture, query?.thumbnail);
    if (!query) return;
    chooseLens(this.#collection, query.lens);
    for (const picker of this.#lens.querySelectorAll("select")) picker.value = query.lens;
  }

  /** Words that were typed for it go along; those of the last search do not. */
  searchByFile = reporting((file) => {
    const words = this.#input.value.trim();
    const text = this.#collection.reads_text && words !== this.#shown?.text && words;
    return startSearch(this.#collection, { file, text: text || null });
  });

  #setPicture(picture, thumbnail) {
    this.#picture = picture;
    this.#input.placeholder = invitation(this.#collection, picture);
    const drop = () => (this.#setPicture(null), this.focus());
    fill(this.#chip, picture && [thumbnail, iconButton("no", "Take the picture out of the query", drop)]);
  }

  #submit = reporting(async () => {
    const words = this.#input.value.trim();
    if (words && !hasPictures(this.#collection)) return startSearch(this.#collection, { like: [words] });
    if (!words && !this.#picture) return;
    await startSearch(this.#collection, { ...(await this.#picture?.()), text: words || null });
  });

  async #offerLenses(collection) {
    const names = (await get(`${collectionPath(collection.name)}/lenses`)).items.map((lens) => lens.name);
    if (collection !== this.#collection) return;
    if (!names.includes(lensOf(collection))) chooseLens(collection, "default");
    const onchange = (event) => {
      chooseLens(collection, event.target.value);
      if (this.#shown) this.#submit();
    };
    const choices = names.map((name) => [name, `Lens: ${name}`]);
    fill(
      this.#lens,
      names.length > 1 && [select({ "aria-label": "Lens", onchange }, choices, lensOf(collection)), icon("lens")],
    );
  }
}
