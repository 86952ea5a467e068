// The viewer's frame: a stage for a picture, and the buttons that search by it or by a region of it.

import { leaveViewer } from "../../base/browser/address.js";
import { fill, h } from "../../base/browser/dom.js";
import { startSearch } from "../../base/search/query.js";
import { Problem } from "../../base/service/problems.js";
import { latest } from "../../base/service/store.js";
import { button, iconButton } from "../common/controls.js";
import { openDialog, problemLine } from "../common/dialogs.js";
import { Region } from "./region.js";

export class Stage {
  side = h(".side");
  /** @type {Region | null} */
  region = null;
  /** @type {Query} */
  #query = {};
  #stage = h(".stage");
  #tools = h(".stack.tools");
  #close = iconButton("no", "Close", () => this.dialog.close(), { autofocus: true });

  /** @param {CollectionInfo} collection @param {AbortSignal} wanted Aborts when the address no longer names it. */
  constructor(collection, wanted) {
    const { dialog, show, signal } = openDialog("viewer", "Picture");
    this.collection = collection;
    this.dialog = dialog;
    /** Aborts when it closes. */
    this.signal = AbortSignal.any([wanted, signal]);
    this.problem = problemLine(this.signal);
    wanted.addEventListener("abort", () => dialog.close());
    signal.addEventListener("abort", () => wanted.aborted || leaveViewer());
    show(this.#close, this.#stage, this.side);
  }

  /** Show a picture or a stand-in, and return the buttons that search by it. @param {HTMLElement} picture @param {Query} query */
  set(picture, query) {
    this.#query = query;
    const handlers = { onChange: () => this.#showTools(), onSubmit: () => this.search() };
    this.region = picture instanceof HTMLImageElement ? new Region(picture, handlers) : null;
    fill(this.#stage, this.region?.element ?? picture);
    this.problem.clear();
    this.#showTools();
    return [this.#tools, this.problem.element];
  }

  /** Outline the part that a search found, or none. @param {HTMLElement | null} outline */
  showFound(outline) {
    this.#stage.querySelector(".found")?.remove();
    if (outline) this.region?.element.querySelector("img")?.after(outline);
  }

  /** A region is sought inside the pictures, if the collection has details. */
  search() {
    const crop = this.region?.crop;
    const match = latest(this.collection).details && (crop || this.#query.match) ? "detail" : null;
    return startSearch(this.collection, { ...this.#query, crop, match }).catch(this.problem.show);
  }

  /** Take the focus back after its element was removed, so that keys still reach the dialog. */
  keepFocus() {
    if (document.activeElement === document.body) this.#close.focus();
  }

  #showTools() {
    const { region } = this;
    const label = region?.crop ? "Search this region" : "Find similar";
    const clear = () => {
      region?.set(null);
      this.#close.focus();
    };
    const other = region?.crop
      ? button("Clear", clear, { symbol: "no" })
      : region && button("Region", () => region.begin(), { symbol: "crop" });
    fill(
      this.#tools,
      h(
        ".actions",
        {},
        button(label, () => this.search(), { kind: "primary", symbol: "search" }),
        other,
      ),
      region &&
        h(
          "p.hint",
          {},
          `Drag a box on the picture to ${latest(this.collection).details ? "find the pictures that contain" : "search by"} that part.`,
        ),
    );
  }
}

/**
 * Show the uploaded picture of a query, to choose a region of it.
 * @param {CollectionInfo} collection @param {Blob} file @param {Query} query @param {AbortSignal} wanted
 * @param {string} [copy] The address of the service's small copy, for a page and for what the browser cannot show.
 */
export function openUpload(collection, file, query, wanted, copy) {
  const stage = new Stage(collection, wanted);
  const own = URL.createObjectURL(file);
  const image = h("img", { src: (query.page && copy) || own, alt: "Your picture", draggable: "false" });
  image.onerror = () => {
    if (copy && image.src === own) image.src = copy;
    else stage.problem.show(new Problem("This browser cannot show the file. Save it as a JPEG to choose a region."));
  };
  stage.signal.addEventListener("abort", () => URL.revokeObjectURL(own));
  const tools = stage.set(image, { ...query, file });
  fill(stage.side, h("h2", {}, "Your picture"), tools);
  if (query.crop) stage.region?.set(query.crop);
}
