// A picture on which a box can be dragged, or moved and sized with the arrow keys.

import { h } from "../../base/browser/dom.js";

const SMALLEST = 0.03;
/** @type {(value: number, low: number, high: number) => number} */
const within = (value, low, high) => Math.min(Math.max(value, low), high);

export class Region {
  /** In fractions of the picture. @type {Crop | null} */
  crop = null;
  #box = h(".region", {
    tabindex: 0,
    role: "application",
    "aria-label": "Region. Arrows move it, Shift and arrows size it, Enter searches.",
    hidden: true,
    onkeydown: (event) => this.#onKey(event),
  });

  /** @param {HTMLImageElement} image @param {{onChange: () => void, onSubmit: () => void}} handlers */
  constructor(image, { onChange, onSubmit }) {
    this.onChange = onChange;
    this.onSubmit = onSubmit;
    this.element = h(".canvas", { onpointerdown: (event) => this.#drag(event) }, image, this.#box);
    const fit = () => this.element.style.setProperty("--ratio", `${image.naturalWidth / image.naturalHeight}`);
    image.addEventListener("load", fit);
  }

  /** @param {Crop | null} crop */
  set(crop) {
    this.crop = crop;
    this.#box.hidden = !crop;
    for (const [name, share] of Object.entries(crop ?? {})) this.#box.style.setProperty(`--${name}`, `${100 * share}%`);
    this.onChange();
  }

  /** A box in the middle, for those who cannot drag one. */
  begin() {
    this.set({ x: 0.25, y: 0.25, width: 0.5, height: 0.5 });
    this.#box.focus();
  }

  /** @param {PointerEvent} start */
  #drag(start) {
    if (start.button !== 0) return;
    const frame = this.element.getBoundingClientRect();
    const at = (/** @type {PointerEvent} */ event) => [
      within((event.x - frame.x) / frame.width, 0, 1),
      within((event.y - frame.y) / frame.height, 0, 1),
    ];
    const [x0, y0] = at(start);
    const held = start.target === this.#box && this.crop;
    this.element.setPointerCapture(start.pointerId);
    this.element.onpointermove = (event) => {
      const [x, y] = at(event);
      if (held) this.#place({ ...held, x: held.x + x - x0, y: held.y + y - y0 });
      else this.set({ x: Math.min(x, x0), y: Math.min(y, y0), width: Math.abs(x - x0), height: Math.abs(y - y0) });
    };
    this.element.onlostpointercapture = () => {
      this.element.onpointermove = null;
      if (this.crop && Math.min(this.crop.width, this.crop.height) >= SMALLEST) this.#box.focus();
      else this.set(null);
    };
    if (!held) this.set(null);
  }

  /** @param {Crop} crop */
  #place({ x, y, width, height }) {
    [width, height] = [within(width, SMALLEST, 1), within(height, SMALLEST, 1)];
    this.set({ x: within(x, 0, 1 - width), y: within(y, 0, 1 - height), width, height });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!this.crop || (!step && event.key !== "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    if (!step) return this.onSubmit();
    const [{ x, y, width, height }, across, down] = [this.crop, step[0] / 40, step[1] / 40];
    this.#place(
      event.shiftKey
        ? { x, y, width: width + across, height: height + down }
        : { x: x + across, y: y + down, width, height },
    );
  }
}
