// The grid of pictures: endless scrolling, the keyboard, and a new ranking that keeps the user's place.

import { fill, h, shortcut } from "../base/dom.js";
import { nameOf, pathOf } from "../base/format.js";
import { iconButton } from "./controls.js";
import { failure, loading } from "./notices.js";
import { thumbnail } from "./thumbnail.js";

export class Grid {
  /** Each is {image, element}, in the order shown. */
  tiles = [];
  #list = h("ul.grid", { onfocusin: (event) => this.#makeCurrent(this.#tileOf(event.target)) });
  #end = h(".grid-end");
  #current = null;
  #isLoading = false;
  element = h("div", {}, this.#list, this.#end);

  /** `source` has hasMore(), more(), open(image), similar(image) and, in a search, marking. */
  constructor(collection, source, signal) {
    Object.assign(this, { collection, source, signal });
    const watcher = new IntersectionObserver(() => this.loadMore(), { rootMargin: "900px" });
    watcher.observe(this.#end);
    signal.addEventListener("abort", () => watcher.disconnect());
    addEventListener("keydown", (event) => this.#onKey(event), { signal });
  }

  get images() {
    return this.tiles.map((tile) => tile.image);
  }

  append(images) {
    const shown = new Set(this.tiles.map((tile) => tile.image.id));
    for (const image of images.filter(({ id }) => !shown.has(id))) {
      this.tiles.push(this.#tile(image));
      this.#list.append(this.tiles.at(-1).element);
    }
    this.#makeCurrent(this.#current ?? this.tiles[0]);
  }

  /** Loads pages until the end is far from view. With `anyway`, loads one in any case. */
  async loadMore(anyway = false) {
    const isNear = () => this.#end.isConnected && this.#end.getBoundingClientRect().top <= innerHeight + 901;
    if (this.#isLoading) return;
    this.#isLoading = true;
    try {
      for (; !this.signal.aborted && this.source.hasMore() && (anyway || isNear()); anyway = false) {
        fill(this.#end, loading("Loading more…"));
        this.append(await this.source.more());
      }
      fill(this.#end);
    } catch (error) {
      fill(
        this.#end,
        failure(error, () => this.loadMore()),
      );
    } finally {
      this.#isLoading = false;
    }
  }

  /** How many tiles start above the lower edge of the window. */
  countSeen() {
    const below = this.tiles.findIndex((tile) => tile.element.getBoundingClientRect().top > innerHeight);
    return below < 0 ? this.tiles.length : below;
  }

  /**
   * Fill the grid with a new ranking. What the user has scrolled past, has marked, or is pointing at stays
   * where it is; every other place takes the best result that is not shown yet.
   */
  rerank(ranking, { keepPlace = true } = {}) {
    const top = document.querySelector(".topbar").getBoundingClientRect().bottom;
    const before = new Map(this.tiles.map((tile) => [tile, tile.element.getBoundingClientRect()]));
    const stays = (tile) =>
      before.get(tile).bottom <= top ||
      this.source.marking.marks.has(tile.image.id) ||
      tile.element.matches(":hover, :focus-within, .viewed");
    const staying = new Set(keepPlace ? this.tiles.slice(0, this.countSeen()).filter(stays) : []);
    const known = new Map(this.tiles.map((tile) => [tile.image.id, tile]));
    const ranked = ranking.map((image) => this.#update(known.get(image.id) ?? this.#tile(image), image));
    const free = ranked.filter((tile) => !staying.has(tile));
    const placed = this.tiles.map((tile) => (staying.has(tile) ? tile : free.shift())).filter(Boolean);
    this.#arrange([...placed, ...free], staying);
    this.#glide(before);
    this.loadMore();
  }

  showMarks() {
    for (const tile of this.tiles) this.#update(tile, tile.image);
  }

  /** Marks the tile that the viewer shows, so that it keeps its place. Null ends that, and focuses the tile. */
  view(id) {
    const viewed = this.tiles.find((tile) => tile.element.classList.contains("viewed"));
    viewed?.element.classList.remove("viewed");
    if (id === null) viewed?.element.firstChild.focus();
    else this.tiles.find((tile) => tile.image.id === id)?.element.classList.add("viewed");
  }

  remove(id) {
    this.#arrange(
      this.tiles.filter((tile) => tile.image.id !== id),
      new Set(this.tiles),
    );
  }

  /** Moving an element would take its focus away, so the others move round those in `staying`. */
  #arrange(tiles, staying) {
    const kept = new Set(tiles);
    for (const tile of this.tiles) if (!kept.has(tile) || !staying.has(tile)) tile.element.remove();
    let next = null;
    for (const tile of tiles.toReversed()) {
      if (!staying.has(tile)) this.#list.insertBefore(tile.element, next);
      next = tile.element;
    }
    this.tiles = tiles;
    this.#makeCurrent(kept.has(this.#current) ? this.#current : tiles[0]);
  }

  #glide(before) {
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    const after = this.tiles.slice(0, this.countSeen()).map((tile) => [tile, tile.element.getBoundingClientRect()]);
    for (const [tile, to] of after.filter(([, box]) => box.bottom > 0)) {
      const from = before.get(tile);
      const wasInView = from && from.top < innerHeight;
      if (wasInView && from.x === to.x && from.y === to.y) continue;
      const frames = wasInView ? { translate: [`${from.x - to.x}px ${from.y - to.y}px`, "0 0"] } : { opacity: [0, 1] };
      tile.element.animate(frames, { duration: 260, easing: "ease-out" });
    }
  }

  #tile(image) {
    const { source } = this;
    const name = pathOf(image);
    const act = (symbol, label, onclick) =>
      iconButton(symbol, label, onclick, { tabindex: -1, "aria-label": `${label}: ${name}` });
    const open = { type: "button", tabindex: -1, "aria-label": `Open ${name}`, onclick: () => source.open(tile.image) };
    const element = h(
      "li.tile",
      { "data-id": image.id },
      h("button.open", open, thumbnail(this.collection, image.id)),
      h("span.label", { "aria-hidden": "true" }, h("span.name", {}, nameOf(image)), h("span.score")),
      source.marking && [
        act("yes", "Relevant", () => source.marking.toggle(image.id, "relevant")),
        act("no", "Irrelevant", () => source.marking.toggle(image.id, "irrelevant")),
      ],
      act("search", "Find similar", () => source.similar(image)),
    );
    const tile = { element };
    return this.#update(tile, image);
  }

  #update(tile, image) {
    tile.image = image;
    if (!this.source.marking) return tile;
    const mark = this.source.marking.marks.get(image.id);
    tile.element.dataset.mark = mark ?? "";
    tile.element.querySelector(".score").textContent = image.score.toFixed(2);
    tile.element.querySelector(".yes").ariaPressed = mark === "relevant";
    tile.element.querySelector(".no").ariaPressed = mark === "irrelevant";
    return tile;
  }

  #tileOf(element) {
    return this.tiles.find((tile) => tile.element.contains(element));
  }

  /** Tab stops at one tile only; the arrows go to the others. */
  #makeCurrent(tile) {
    for (const control of this.#current?.element.querySelectorAll("button") ?? []) control.tabIndex = -1;
    for (const control of tile?.element.querySelectorAll("button") ?? []) control.tabIndex = 0;
    this.#current = tile;
  }

  #onKey(event) {
    const key = shortcut(event);
    if (!key || !this.tiles.length || document.querySelector("dialog")) return;
    const focused = this.#tileOf(document.activeElement);
    const columns = getComputedStyle(this.#list).gridTemplateColumns.split(" ").length;
    const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns }[key];
    if (step && (focused || key === "arrowright")) {
      event.preventDefault();
      const next = focused ? this.tiles[this.tiles.indexOf(focused) + step] : this.#current;
      next?.element.firstChild.focus({ focusVisible: true });
      this.#list.classList.add("by-keyboard");
      addEventListener("pointermove", () => this.#list.classList.remove("by-keyboard"), { once: true });
      return;
    }
    const pointed = !this.#list.classList.contains("by-keyboard") && this.#list.querySelector(".tile:hover");
    const tile = pointed ? this.#tileOf(pointed) : focused;
    const control = { y: ".yes", n: ".no", s: ".search" }[key];
    if (control && !event.repeat) tile?.element.querySelector(control)?.click();
  }
}
