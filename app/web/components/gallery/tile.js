// One image in a grid, with its buttons.

import { enterViewer } from "../../base/browser/address.js";
import { fill, h } from "../../base/browser/dom.js";
import { matchesOf, nameOf, pageOf, pathOf, withPage } from "../../base/browser/format.js";
import { startSearch } from "../../base/search/query.js";
import { iconButton } from "../common/controls.js";
import { icon } from "../common/icons.js";
import { showFound } from "./found.js";
import { pictureAddress, thumbnail } from "./thumbnail.js";

export class Tile {
  #name = h("span.name");
  #score = h("span.score");
  #matched = h("span.matched");
  #page = h("span.page-number", { "aria-hidden": "true" });

  /** @param {import("./grid.js").Grid} grid @param {Shown} image */
  constructor(grid, image) {
    const { collection, marks, selection } = grid;
    const { id } = image;
    this.collection = collection;
    this.image = image;
    this.opener = h("button.open", { type: "button", tabindex: -1 }, thumbnail(collection, image));
    this.opener.onclick = (event) =>
      selection.isOn ? selection.toggle(id, event.shiftKey) : enterViewer({ image: id });
    /** @param {import("../common/icons.js").IconName} symbol @param {string} label @param {() => unknown} onclick */
    const action = (symbol, label, onclick) => iconButton(symbol, label, onclick, { tabindex: -1 });
    this.yes = marks && action("yes", "Relevant", () => marks.toggle(id, "relevant"));
    this.no = marks && action("no", "Irrelevant", () => marks.toggle(id, "irrelevant"));
    this.similar = action("search", "Find similar", () => startSearch(collection, { like: [id] }));
    const label = h("span.label", { "aria-hidden": "true" }, this.#name, this.#score);
    const tick = h("span.tick", {}, icon("yes"));
    this.element = h(
      "li.tile",
      { "data-id": id },
      this.opener,
      this.#matched,
      this.#page,
      label,
      tick,
      this.yes,
      this.no,
      this.similar,
    );
    this.#showImage();
  }

  /** Take what is known of the image now. @param {Shown} image */
  update(image) {
    const before = this.image;
    this.image = { ...before, ...image };
    if (before.file?.file_size !== this.image.file?.file_size) {
      this.opener.querySelector("img")?.setAttribute("src", pictureAddress(this.collection, this.image, "thumbnail"));
    }
    if ("score" in image) this.image.matched = image.matched;
    const shown = (/** @type {Shown} */ each) =>
      JSON.stringify([pathOf(each), pageOf(each), each.score, each.matched, each.box]);
    if (shown(before) !== shown(this.image)) this.#showImage();
    return this;
  }

  /** @param {Mark | undefined} mark @param {boolean} isUnsaved */
  showMark(mark, isUnsaved) {
    this.element.dataset.mark = mark ?? "";
    this.element.toggleAttribute("data-unsaved", isUnsaved);
    if (this.yes) this.yes.ariaPressed = String(mark === "relevant");
    if (this.no) this.no.ariaPressed = String(mark === "irrelevant");
  }

  /** @param {boolean | null} isSelected Null while nothing is being selected. */
  showSelected(isSelected) {
    this.opener.ariaPressed = isSelected === null ? null : String(isSelected);
    this.opener.ariaLabel = `${isSelected === null ? "Open" : "Select"} ${withPage(pathOf(this.image), this.image)}${this.image.verified ? ", verified" : ""}`;
  }

  /** @param {boolean} isTabStop */
  setTabStop(isTabStop) {
    for (const control of this.element.querySelectorAll("button")) control.tabIndex = isTabStop ? 0 : -1;
  }

  #showImage() {
    this.#name.textContent = nameOf(this.image);
    this.#page.textContent = pageOf(this.image) ? `p. ${pageOf(this.image)}` : "";
    const [match] = matchesOf(this.image);
    fill(this.#matched, match && [h("b", {}, match[0]), " ", match[1]]);
    showFound(this.opener, this.image);
    this.#score.textContent = this.image.score?.toFixed(2) ?? "";
    for (const control of [this.yes, this.no, this.similar]) {
      if (control) control.ariaLabel = `${control.title}: ${withPage(pathOf(this.image), this.image)}`;
    }
  }
}
