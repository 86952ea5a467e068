// Which part of the map is in view, and the gestures and keys that move it or draw a lasso.

import { shortcut } from "../../base/browser/input.js";

const MOST_ZOOM = 500;
const CLICK_PX = 5;
const MOST_CORNERS = 900;

/** @typedef {[number, number]} Point */

export class Camera {
  /** The point of the map that is in the middle, and how many times the whole map is enlarged. */
  view = { x: 0.5, y: 0.5, zoom: 1 };
  width = 1;
  height = 1;
  /** Whether a drag draws a lasso. With Shift it always does. */
  drawsLasso = false;
  /** The corners of the lasso that is being drawn. @type {Point[] | null} */
  drawing = null;
  /** Where the pointers that are down were last. @type {Map<number, Point>} */
  #pointers = new Map();
  #travelled = 0;

  /**
   * @param {HTMLElement} surface
   * @param {{move(): void, hover(at: Point | null): void, click(at: Point): void, lasso(corners: Point[] | null): void}} on
   */
  constructor(surface, on) {
    this.on = on;
    /** @param {MouseEvent} event @returns {Point} */
    const at = ({ clientX, clientY }) => {
      const box = surface.getBoundingClientRect();
      return [clientX - box.left, clientY - box.top];
    };
    surface.onpointerdown = (event) => {
      if (event.button) return;
      surface.setPointerCapture(event.pointerId);
      this.#press(event, at(event));
    };
    surface.onpointermove = (event) =>
      this.#pointers.has(event.pointerId) ? this.#drag(event.pointerId, at(event)) : on.hover(at(event));
    surface.onpointerup = (event) => this.#release(event.pointerId, at(event));
    surface.onpointercancel = (event) => this.#release(event.pointerId, null);
    surface.onpointerleave = () => on.hover(null);
    surface.onwheel = (event) => {
      event.preventDefault();
      const perUnit = event.deltaMode ? 0.05 : event.ctrlKey ? 0.01 : 0.002; // a touchpad's pinch sets ctrlKey
      this.zoomBy(Math.exp(-event.deltaY * perUnit), at(event));
    };
    surface.onkeydown = (event) => this.#onKey(event);
  }

  /** Pixels to a side of the map. */
  get scale() {
    return 0.94 * Math.min(this.width, this.height) * this.view.zoom;
  }

  /** @param {Point} point @returns {Point} */
  toScreen([x, y]) {
    return [(x - this.view.x) * this.scale + this.width / 2, (y - this.view.y) * this.scale + this.height / 2];
  }

  /** @param {Point} point @returns {Point} */
  toMap([x, y]) {
    return [(x - this.width / 2) / this.scale + this.view.x, (y - this.height / 2) / this.scale + this.view.y];
  }

  /** The corners of what is in view, on the map, clockwise from the top left. */
  get corners() {
    const [{ width, height }, toMap] = [this, this.toMap.bind(this)];
    return [toMap([0, 0]), toMap([width, 0]), toMap([width, height]), toMap([0, height])];
  }

  /** @param {number} across @param {number} down In pixels. */
  panBy(across, down) {
    const within = (/** @type {number} */ value) => Math.min(1, Math.max(0, value));
    const { x, y, zoom } = this.view;
    this.view = { x: within(x - across / this.scale), y: within(y - down / this.scale), zoom };
    this.on.move();
  }

  /** Zoom so that a point of the screen stays where it is. @param {number} factor @param {Point} [at] */
  zoomBy(factor, at = [this.width / 2, this.height / 2]) {
    const held = this.toMap(at);
    this.view.zoom = Math.min(MOST_ZOOM, Math.max(0.8, this.view.zoom * factor));
    const [x, y] = this.toScreen(held);
    this.panBy(at[0] - x, at[1] - y);
  }

  /** Bring these places into view. @param {{x: number, y: number}[]} places */
  fit(places) {
    const [[left, right], [top, bottom]] = /** @type {const} */ (["x", "y"]).map((axis) => {
      const sorted = Float64Array.from(places, (place) => place[axis]).sort();
      return [sorted.at(0) ?? 0, sorted.at(-1) ?? 1];
    });
    const fits = Math.min((this.width - 70) / (right - left + 0.01), (this.height - 70) / (bottom - top + 0.01));
    this.view = { x: (left + right) / 2, y: (top + bottom) / 2, zoom: (fits * this.view.zoom) / this.scale };
    this.zoomBy(1);
  }

  /** @param {PointerEvent} event @param {Point} at */
  #press({ pointerId, shiftKey }, at) {
    this.#pointers.set(pointerId, at);
    const isFirst = this.#pointers.size === 1;
    this.#travelled = isFirst ? 0 : Infinity;
    this.drawing = isFirst && (this.drawsLasso || shiftKey) ? [this.toMap(at)] : null;
  }

  /** @param {number} id @param {Point} to */
  #drag(id, to) {
    const from = this.#pointers.get(id) ?? to;
    const other = [...this.#pointers].find(([own]) => own !== id)?.[1];
    this.#pointers.set(id, to);
    this.#travelled += distance(from, to);
    this.on.hover(null);
    if (this.drawing) {
      this.drawing.push(this.toMap(to));
      this.on.move();
    } else if (other) {
      this.zoomBy(Math.max(1, distance(to, other)) / Math.max(1, distance(from, other)), [
        (from[0] + other[0]) / 2,
        (from[1] + other[1]) / 2,
      ]);
      this.panBy((to[0] - from[0]) / 2, (to[1] - from[1]) / 2);
    } else this.panBy(to[0] - from[0], to[1] - from[1]);
  }

  /** @param {number} id @param {Point | null} at Null if the gesture was cancelled. */
  #release(id, at) {
    if (!this.#pointers.delete(id)) return;
    const corners = this.drawing ?? [];
    this.drawing = null;
    const step = Math.ceil(corners.length / MOST_CORNERS);
    if (at && this.#travelled < CLICK_PX) this.on.click(at);
    else if (at && corners.length > 2) this.on.lasso(corners.filter((_, number) => number % step === 0));
    this.on.move();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = this.width / 8;
    const action = {
      arrowleft: () => this.panBy(step, 0),
      arrowright: () => this.panBy(-step, 0),
      arrowup: () => this.panBy(0, step),
      arrowdown: () => this.panBy(0, -step),
      "+": () => this.zoomBy(1.5),
      "=": () => this.zoomBy(1.5),
      "-": () => this.zoomBy(1 / 1.5),
      enter: () => this.on.lasso(this.corners),
      escape: () => this.on.lasso(null),
    }[shortcut(event) ?? ""];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}

/** @param {Point} one @param {Point} other */
export const distance = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]);
