// The grid of pictures: endless scrolling, the keyboard, and changes that keep the user's place.

import { arrange, fill, h } from "../../base/browser/dom.js";
import { hold, shortcut, usesKeyboard } from "../../base/browser/input.js";
import { expected } from "../../base/service/problems.js";
import { announce, watch } from "../../base/service/store.js";
import { failure, loading } from "../common/notices.js";
import { Selection } from "./selection.js";
import { Tile } from "./tile.js";

const LOOKAHEAD_PX = 900;

/**
 * @typedef {object} Source
 * @property {Filter} filter
 * @property {() => boolean} hasMore
 * @property {() => Promise<Shown[]>} more
 * @property {() => Promise<string[]>} allIds What "Select all" selects.
 * @property {import("../../base/search/marks.js").Marks} [marks] In a search.
 */

export class Grid {
  /** In the order shown. @type {Tile[]} */
  tiles = [];
  #list = h("ul.grid", { onfocusin: () => this.#makeTabStop(this.#tileWith(":focus-within")) });
  #end = h(".grid-end");
  /** @type {Tile | undefined} */
  #tabStop;
  /** The one in the viewer. @type {Tile | undefined} */
  #viewed;
  /** @type {Promise<void> | null} */
  #loading = null;

  /** @param {CollectionInfo} collection @param {Source} source @param {AbortSignal} signal */
  constructor(collection, source, signal) {
    this.collection = collection;
    this.source = source;
    this.marks = source.marks;
    this.signal = signal;
    this.selection = new Selection(this, signal);
    this.element = h("div", {}, this.#list, this.#end, this.selection.bar);
    const watcher = new IntersectionObserver(() => this.loadMore(), { rootMargin: `${LOOKAHEAD_PX}px` });
    watcher.observe(this.#end);
    signal.addEventListener("abort", () => watcher.disconnect());
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
    const states = () => [[...(this.marks?.all ?? [])], [...(this.marks?.unsaved ?? [])], this.selection.version];
    watch(signal, states, () => this.#showStates());
  }

  get images() {
    return this.tiles.map((tile) => tile.image);
  }

  get ids() {
    return this.tiles.map((tile) => tile.image.id);
  }

  /** Show these images in this order. @param {Shown[]} images */
  show(images) {
    this.#place(this.#tilesFor(images));
  }

  /** Add those of the images that are not shown yet. @param {Shown[]} images */
  append(images) {
    this.#place([...new Set([...this.tiles, ...this.#tilesFor(images)])]);
  }

  /**
   * Show a new ranking. What the user has scrolled or stepped past, has marked, or is pointing at stays where it
   * is; every other place takes the best result that is not shown yet.
   * @param {Shown[]} ranking
   */
  rerank(ranking) {
    const top = document.querySelector(".topbar")?.getBoundingClientRect().bottom ?? 0;
    const viewedAt = this.#viewed ? this.tiles.indexOf(this.#viewed) : -1;
    const chosen = new Set([...(this.marks?.all.keys() ?? []), ...(this.marks?.unsaved ?? []), ...this.selection.ids]);
    /** @param {Tile} tile @param {number} at */
    const stays = ({ element, image }, at) =>
      at <= viewedAt ||
      element.getBoundingClientRect().bottom <= top ||
      chosen.has(image.id) ||
      element.matches(":hover, :focus-within");
    const staying = new Set(this.tiles.slice(0, this.countSeen()).filter(stays));
    const free = this.#tilesFor(ranking).filter((tile) => !staying.has(tile));
    const placed = this.tiles.flatMap((tile) => (staying.has(tile) ? tile : (free.shift() ?? [])));
    this.#place([...placed, ...free]);
  }

  /** Load pages until the end is far from view. With `anyway`, load one in any case. */
  loadMore(anyway = false) {
    this.#loading ??= this.#load(anyway).finally(() => {
      this.#loading = null;
    });
    return this.#loading;
  }

  /** Count the tiles up to the lower edge of the window, or to the one in the viewer. */
  countSeen() {
    const below = this.tiles.findIndex((tile) => tile.element.getBoundingClientRect().top > innerHeight);
    return Math.max(below < 0 ? this.tiles.length : below, this.#viewed ? this.tiles.indexOf(this.#viewed) + 1 : 0);
  }

  /** Follow the viewer to an image. Null ends that, and focuses the last one. @param {string | null} id */
  view(id) {
    if (id === null) this.#viewed?.opener.focus();
    this.#viewed = this.tiles.find((tile) => tile.image.id === id);
    this.#viewed?.element.scrollIntoView({ block: "nearest" });
  }

  /** @param {boolean} anyway */
  async #load(anyway) {
    const isNear = () =>
      this.#end.isConnected && this.#end.getBoundingClientRect().top <= innerHeight + LOOKAHEAD_PX + 1;
    try {
      for (; !this.signal.aborted && this.source.hasMore() && (anyway || isNear()); anyway = false) {
        fill(this.#end, loading("Loading more…"));
        this.append(await this.source.more());
      }
      fill(this.#end);
    } catch (error) {
      fill(
        this.#end,
        failure(expected(error), this.signal, () => this.loadMore()),
      );
    }
  }

  /** @param {Shown[]} images */
  #tilesFor(images) {
    const known = new Map(this.tiles.map((tile) => [tile.image.id, tile]));
    return images.map((image) => known.get(image.id)?.update(image) ?? new Tile(this, image));
  }

  /** Arrange the tiles. Those in view that take another's place glide there, and are held. @param {Tile[]} tiles */
  #place(tiles) {
    const moved = this.#list.isConnected
      ? tiles.filter((tile, at) => at < this.tiles.length && tile !== this.tiles[at])
      : [];
    const origins = moved.map(({ element }) => element.getBoundingClientRect());
    this.tiles = tiles;
    arrange(
      this.#list,
      tiles.map((tile) => tile.element),
    );
    this.#makeTabStop(tiles.find((tile) => tile === this.#tabStop) ?? tiles[0]);
    this.#showStates();
    const moves = moved.map(({ element }, at) => ({ element, from: origins[at], to: element.getBoundingClientRect() }));
    const seen = moves.filter(({ to }) => isInView(to));
    hold(seen.map(({ element }) => element));
    if (!matchMedia("(prefers-reduced-motion)").matches) seen.forEach(glide);
    announce();
  }

  #showStates() {
    const [marks, unsaved, { isOn, ids }] = [this.marks?.all, this.marks?.unsaved, this.selection];
    this.#list.classList.toggle("selecting", isOn);
    for (const tile of this.tiles) {
      if (marks && unsaved) tile.showMark(marks.get(tile.image.id), unsaved.has(tile.image.id));
      tile.showSelected(isOn ? ids.has(tile.image.id) : null);
    }
  }

  /** @param {string} selector @returns {Tile | undefined} */
  #tileWith(selector) {
    const element = this.#list.querySelector(`.tile${selector}`);
    return this.tiles.find((tile) => tile.element === element);
  }

  /** Tab stops at one tile only; the arrows go to the others. @param {Tile | undefined} tile */
  #makeTabStop(tile) {
    this.#tabStop?.setTabStop(false);
    tile?.setTabStop(true);
    this.#tabStop = tile;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const key = shortcut(event);
    if (!key || !this.tiles.length || document.querySelector("dialog[open]")) return;
    const focused = this.#tileWith(":focus-within");
    const columns = getComputedStyle(this.#list).gridTemplateColumns.split(" ").length;
    const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns }[key];
    if (step && (focused || key === "arrowright")) {
      event.preventDefault();
      (focused ? this.tiles[this.tiles.indexOf(focused) + step] : this.#tabStop)?.opener.focus();
      return;
    }
    if (key === "escape") return this.selection.end();
    // A held tile hides from the pointer, so a pointer over the grid never falls back on the focus.
    const tile = !usesKeyboard() && this.#list.matches(":hover") ? this.#tileWith(":hover") : focused;
    if (!tile || event.repeat || tile.element.matches(".held")) return;
    if (key === "x") this.selection.toggle(tile.image.id, event.shiftKey);
    else ({ y: tile.yes, n: tile.no, s: tile.similar })[key]?.click();
  }
}

/** @param {DOMRect} box */
const isInView = (box) => box.bottom > 0 && box.top < innerHeight;

/** @param {{element: Element, from: DOMRect, to: DOMRect}} move */
function glide({ element, from, to }) {
  const frames = isInView(from) ? { translate: [`${from.x - to.x}px ${from.y - to.y}px`, "0 0"] } : { opacity: [0, 1] };
  element.animate(frames, { duration: 260, easing: "ease-out" });
}
