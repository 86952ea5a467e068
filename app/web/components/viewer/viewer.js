// One stored image, large: its marks, why it matched, and its details.

import { amend, here } from "../../base/browser/address.js";
import { fill, h } from "../../base/browser/dom.js";
import { nameOf, withPage } from "../../base/browser/format.js";
import { shortcut } from "../../base/browser/input.js";
import { get, imagePath } from "../../base/service/api.js";
import { hasStatus } from "../../base/service/problems.js";
import { hasPictures } from "../../base/service/session.js";
import { announce, keepLoading, latest, say, state, watch } from "../../base/service/store.js";
import { button, iconButton } from "../common/controls.js";
import { outline } from "../gallery/found.js";
import { pictureAddress, thumbnail } from "../gallery/thumbnail.js";
import { explanationBars, foundPart, matchedFields } from "../search/why.js";
import { tagsOnImage } from "../tags/onimage.js";
import { details } from "./details.js";
import { Stage } from "./stage.js";

/**
 * @typedef {object} Context
 * @property {import("../gallery/grid.js").Grid} [grid] To step through, to mark in and to filter.
 * @property {Query} [query] What a search from here also has.
 */

/** @param {CollectionInfo} collection @param {string} id @param {AbortSignal} wanted @param {Context} [context] */
export function openViewer(collection, id, wanted, context = {}) {
  new Viewer(collection, id, wanted, context).start();
}

class Viewer {
  #title = h("h2");
  #why = h("section");
  #details = h("section");
  /** As the service described it last. @type {ImageInfo | null} */
  #image = null;
  #picture = h("img");
  /** While the next image is being fetched, a key would reach the last one. */
  #isStepping = false;
  /** Where the image was in the grid. An edit may take it out of the filter. */
  #position = -1;

  /** @param {CollectionInfo} collection @param {string} id @param {AbortSignal} wanted @param {Context} context */
  constructor(collection, id, wanted, { grid, query }) {
    this.collection = collection;
    this.id = id;
    this.grid = grid;
    this.query = query;
    this.stage = new Stage(collection, wanted);
    this.tags = tagsOnImage(collection, () => this.id, this.stage.signal, grid);
    /** @param {Mark} mark @param {string} label @param {"yes" | "no"} symbol */
    const markButton = (mark, label, symbol) =>
      button(label, () => this.#mark(mark), { kind: `plain.${symbol}`, symbol, value: mark });
    this.markButtons = grid?.marks
      ? [markButton("relevant", "Relevant", "yes"), markButton("irrelevant", "Irrelevant", "no")]
      : [];
  }

  start() {
    const { grid, stage } = this;
    if (grid?.ids.includes(this.id)) {
      const repeats = { "data-repeats": true };
      stage.dialog.append(
        iconButton("back", "Previous", () => this.#step(-1), repeats),
        iconButton("forward", "Next", () => this.#step(1), repeats),
      );
    }
    stage.dialog.addEventListener("keydown", (event) => this.#onKey(event));
    stage.dialog.addEventListener("close", () => grid?.view(null));
    this.#show(this.id);
    if (this.query?.crop) stage.region?.set(this.query.crop);
    watch(
      stage.signal,
      () => grid?.marks?.all.get(this.id),
      (mark) => {
        for (const control of this.markButtons) control.ariaPressed = String(control.value === mark);
      },
    );
    watch(
      stage.signal,
      () => this.#listed,
      (result) => {
        stage.showFound(outline(result));
        const title = h("h3", {}, "Why it matched", h("span.muted", {}, `score ${result?.score?.toFixed(2)}`));
        fill(
          this.#why,
          result?.explanation && [
            title,
            foundPart(result),
            matchedFields(result),
            explanationBars(this.collection, result.explanation),
          ],
        );
      },
    );
    keepLoading(
      stage.signal,
      () => [this.id, latest(this.collection).change],
      () => this.#load(),
    );
  }

  get #listed() {
    return this.grid?.images.find(({ id }) => id === this.id);
  }

  /** Show what is known of an image. Its details follow. @param {string} id */
  #show(id) {
    [this.id, this.#image] = [id, null];
    this.grid?.view(id);
    this.#position = this.grid?.ids.indexOf(id) ?? -1;
    const image = this.#listed ?? { id, metadata: {} };
    this.#picture = h("img", {
      src: pictureAddress(this.collection, image, "thumbnail"),
      alt: withPage(nameOf(image), image),
      draggable: "false",
    });
    const picture = hasPictures(this.collection) ? this.#picture : thumbnail(this.collection, id, id);
    const tools = this.stage.set(picture, { ...this.query, like: [id] });
    this.stage.showFound(outline(image));
    const marks = h(".actions.marks", {}, this.markButtons);
    fill(
      this.stage.side,
      fill(this.#title, withPage(nameOf(image), image)),
      marks,
      tools,
      this.#why,
      this.tags,
      fill(this.#details),
    );
    this.stage.dialog.dataset.id = id;
    this.stage.keepFocus();
  }

  async #load() {
    const { id, collection } = this;
    /** @type {ImageInfo | null} */
    const image = await get(imagePath(collection, id)).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
      if (id === this.id) this.#leave();
      return null;
    });
    if (!image || id !== this.id) return;
    const picture = this.#picture;
    const src = pictureAddress(collection, image, "preview");
    if (hasPictures(collection) && picture.getAttribute("src") !== src)
      h("img", { src, onload: () => picture.setAttribute("src", src) });
    if (JSON.stringify(image) === JSON.stringify(this.#image)) return;
    this.#image = image;
    fill(this.#title, withPage(nameOf(image), image));
    fill(this.#details, details(collection, image, this.grid?.source.filter));
    this.stage.keepFocus();
  }

  #leave() {
    if (!state.message) say("That image has been deleted.");
    this.stage.dialog.close();
  }

  /** @param {Mark} mark */
  #mark(mark) {
    if (!this.#isStepping) this.grid?.marks?.toggle(this.id, mark);
  }

  /** @param {1 | -1} by */
  #step(by) {
    const { grid } = this;
    if (!grid || this.#position < 0 || this.#isStepping) return;
    const neighbour = () => {
      const at = grid.ids.indexOf(this.id);
      return grid.ids[at >= 0 ? at + by : this.#position + Math.min(by, 0)];
    };
    const arrive = () => {
      this.#isStepping = false;
      const next = neighbour();
      if (!next || this.stage.signal.aborted) return;
      this.#show(next);
      if (here().image) amend({ image: next });
      announce();
    };
    if (neighbour() || by < 0) return arrive();
    this.#isStepping = true;
    grid.loadMore(true).then(arrive);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const key = shortcut(event);
    if (key === "arrowleft" || key === "arrowright") this.#step(key === "arrowleft" ? -1 : 1);
    if (event.repeat) return;
    if (key === "y" || key === "n") this.#mark(key === "y" ? "relevant" : "irrelevant");
    if (key === "s" && !this.#isStepping) this.stage.search();
  }
}
