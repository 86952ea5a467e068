// Drawing the map: a dot for each image, thumbnails where there is room, the groups' names, and the lasso.

import { h } from "../../base/browser/dom.js";
import { hasPictures } from "../../base/service/session.js";
import { pictureAddress } from "../gallery/thumbnail.js";
import { Camera, distance } from "./camera.js";

/** @import { Point } from "./camera.js" */
/** @typedef {{id: string, x: number, y: number, group: string, colour: number}} Dot */

const KEPT_PICTURES = 600;
/** Thumbnails are fetched once the view has been still for so long. */
const REST_MS = 150;
const HOVER_PX = 150;

export class Plot {
  canvas = h("canvas", {
    tabindex: 0,
    role: "application",
    "aria-label": "Map. The arrows move it, plus and minus zoom, and Enter selects what is in view.",
  });
  /** In a random order. @type {Dot[]} */
  dots = [];
  /** @type {string[]} */
  #colours = [];
  /** @type {Dot[][]} */
  #byColour = [];
  /** @type {{x: number, y: number, title: string}[]} */
  labels = [];
  /** @type {Point[] | null} */
  lasso = null;
  /** Which dots stand out. Null for all. @type {((dot: Dot) => boolean) | null} */
  emphasis = null;
  showsPictures = true;
  /** The dots that show as thumbnails at one step of the zoom. @type {{step: number, side: number, dots: Dot[]} | null} */
  #pictured = null;
  /** @type {Map<string, HTMLImageElement>} */
  #pictures = new Map();
  /** @type {Dot | undefined} */
  #hovered;
  #frame = 0;
  #resting = 0;

  /**
   * @param {CollectionInfo} collection @param {AbortSignal} signal
   * @param {{rest(): void, open(id: string): void, lasso(corners: Point[] | null): void, resize(): void}} on
   */
  constructor(collection, signal, on) {
    this.collection = collection;
    const { canvas } = this;
    this.camera = new Camera(canvas, {
      move: () => {
        clearTimeout(this.#resting);
        this.#resting = setTimeout(() => {
          this.#resting = 0;
          if (!signal.aborted) on.rest();
          this.redraw();
        }, REST_MS);
        this.redraw();
      },
      hover: (at) => {
        const dot = at ? this.#dotAt(at) : undefined;
        canvas.classList.toggle("on-dot", Boolean(dot));
        if (dot !== this.#hovered) this.redraw();
        this.#hovered = dot;
      },
      click: (at) => {
        const dot = this.#dotAt(at);
        if (dot) on.open(dot.id);
      },
      lasso: on.lasso,
    });
    const sizes = new ResizeObserver(() => {
      if (!canvas.clientWidth) return;
      Object.assign(this.camera, { width: canvas.clientWidth, height: canvas.clientHeight });
      [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((side) => side * devicePixelRatio);
      on.resize();
      this.#draw();
    });
    const themes = new MutationObserver(() => this.redraw());
    sizes.observe(canvas);
    themes.observe(document.documentElement, { attributeFilter: ["style"] });
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw(), { signal });
    for (const observer of [sizes, themes]) signal.addEventListener("abort", () => observer.disconnect());
  }

  /** @param {Dot[]} dots @param {string[]} colours */
  show(dots, colours) {
    [this.dots, this.#colours, this.#pictured, this.#hovered] = [dots, colours, null, undefined];
    this.#byColour = colours.map(() => []);
    for (const dot of dots) this.#byColour[dot.colour].push(dot);
    this.redraw();
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#draw();
    });
  }

  /** Find the thumbnail at a point of the screen, or else a dot near it. @param {Point} at */
  #dotAt(at) {
    const [[x, y], { scale }, { side, dots }] = [this.camera.toMap(at), this.camera, this.#thumbnails()];
    let found = dots.find((dot) => Math.max(Math.abs(dot.x - x), Math.abs(dot.y - y)) * scale < side / 2);
    let nearest = found ? 0 : 14 / scale;
    for (const dot of this.dots) {
      const apart = Math.abs(dot.x - x) < nearest ? distance([dot.x, dot.y], [x, y]) : Infinity;
      if (apart < nearest) [found, nearest] = [dot, apart];
    }
    return found;
  }

  /** Choose dots whose thumbnails do not touch. The choice stays while the map is moved, so that nothing flickers. */
  #thumbnails() {
    if (!this.showsPictures || !hasPictures(this.collection)) return { side: 0, dots: [] };
    const step = Math.floor(2 * Math.log2(this.camera.scale));
    if (this.#pictured?.step === step) return this.#pictured;
    const scale = 2 ** (step / 2);
    const side = Math.min(84, Math.max(26, scale ** 0.45 * (this.dots.length < 150 ? 3.4 : 2.2)));
    // Where dots are dense, gaps leave their colours in sight.
    const gap = (side * (this.dots.length * 400 > scale ** 2 ? 1.35 : 1.1)) / scale;
    /** @type {Map<number, Dot>} */
    const cells = new Map();
    const around = [-1, 0, 1].flatMap((row) => [-1, 0, 1].map((column) => 1e5 * row + column));
    for (const dot of this.dots) {
      const cell = 1e5 * Math.floor(dot.y / gap) + Math.floor(dot.x / gap);
      const touches = (/** @type {number} */ offset) => {
        const other = cells.get(cell + offset);
        return other && Math.abs(other.x - dot.x) < gap && Math.abs(other.y - dot.y) < gap;
      };
      if (!around.some(touches)) cells.set(cell, dot);
    }
    this.#pictured = { step, side, dots: [...cells.values()] };
    return this.#pictured;
  }

  #draw() {
    const { camera, canvas, emphasis } = this;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const style = getComputedStyle(canvas);
    const ratio = canvas.width / camera.width;
    pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    pen.clearRect(0, 0, camera.width, camera.height);
    const [[left, top], { scale, width, height }] = [camera.toScreen([0, 0]), camera];
    const isNear = (/** @type {number} */ x, /** @type {number} */ y) =>
      x > -50 && y > -50 && x < width + 50 && y < height + 50;
    const radius = Math.min(5, Math.max(1.2, (0.2 * scale) / Math.sqrt(this.dots.length + 1)));
    this.#byColour.forEach((dots, colour) => {
      pen.fillStyle = this.#colours[colour];
      for (const dot of dots) {
        const [x, y] = [left + dot.x * scale, top + dot.y * scale];
        if (!isNear(x, y)) continue;
        pen.globalAlpha = !emphasis || emphasis(dot) ? 0.85 : 0.1;
        if (radius < 2) pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
        else {
          pen.beginPath();
          pen.arc(x, y, radius, 0, 7);
          pen.fill();
        }
      }
    });
    const { side, dots } = this.#thumbnails();
    for (const dot of dots) {
      const at = camera.toScreen([dot.x, dot.y]);
      pen.globalAlpha = !emphasis || emphasis(dot) ? 1 : 0.15;
      if (isNear(...at)) this.#drawPicture(pen, dot, at, side);
    }
    pen.globalAlpha = 1;
    this.#drawLabels(pen, style);
    this.#drawLasso(pen, style);
    if (this.#hovered && hasPictures(this.collection)) {
      const [x, y] = camera.toScreen([this.#hovered.x, this.#hovered.y]);
      const half = HOVER_PX / 2 + 4;
      const above = y > 2 * half + 24 ? y - half - 20 : y + half + 20;
      this.#drawPicture(pen, this.#hovered, [Math.min(width - half, Math.max(half, x)), above], HOVER_PX);
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {Dot} dot @param {Point} middle @param {number} side */
  #drawPicture(pen, { id, colour }, [x, y], side) {
    let picture = this.#pictures.get(id);
    if (!picture && !this.#resting)
      picture = h("img", { src: pictureAddress(this.collection, id, "thumbnail"), onload: () => this.redraw() });
    if (!picture) return;
    this.#pictures.delete(id); // so that the one drawn longest ago comes first
    this.#pictures.set(id, picture);
    if (this.#pictures.size > KEPT_PICTURES) this.#pictures.delete(this.#pictures.keys().next().value ?? "");
    const { naturalWidth: width, naturalHeight: height, complete } = picture;
    if (!complete || !width) return;
    const [square, half] = [Math.min(width, height), side / 2];
    pen.fillStyle = this.#colours[colour];
    pen.beginPath();
    pen.roundRect(x - half - 2, y - half - 2, side + 4, side + 4, 3);
    pen.fill();
    pen.drawImage(picture, (width - square) / 2, (height - square) / 2, square, square, x - half, y - half, side, side);
  }

  /** Write the names of the largest groups, as far as they do not overlap. @param {CanvasRenderingContext2D} pen @param {CSSStyleDeclaration} style */
  #drawLabels(pen, style) {
    Object.assign(pen, { font: `600 12px ${style.fontFamily}`, textAlign: "center", textBaseline: "middle" });
    /** @type {number[][]} */
    const taken = [];
    const { side, dots } = this.#thumbnails();
    /** A name goes below a thumbnail that it would cover. @param {{x: number, y: number}} label */
    const isUnder = (label) => (/** @type {Dot} */ dot) =>
      Math.max(Math.abs(dot.x - label.x), Math.abs(dot.y - label.y)) * this.camera.scale < 0.7 * side;
    for (const label of this.labels) {
      const covered = dots.find(isUnder(label));
      const [x, middle] = this.camera.toScreen([(covered ?? label).x, (covered ?? label).y]);
      const y = covered ? middle + side / 2 + 9 : middle;
      const half = pen.measureText(label.title).width / 2 + 7;
      if (taken.some(([a, b, own]) => Math.abs(a - x) < own + half + 10 && Math.abs(b - y) < 34)) continue;
      taken.push([x, y, half]);
      Object.assign(pen, { fillStyle: style.backgroundColor, globalAlpha: 0.9 });
      pen.beginPath();
      pen.roundRect(x - half, y - 10, 2 * half, 20, 10);
      pen.fill();
      Object.assign(pen, { fillStyle: style.color, globalAlpha: 1 });
      pen.fillText(label.title, x, y + 0.5);
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {CSSStyleDeclaration} style */
  #drawLasso(pen, { caretColor }) {
    pen.beginPath();
    for (const corner of this.camera.drawing ?? this.lasso ?? []) pen.lineTo(...this.camera.toScreen(corner));
    pen.closePath();
    Object.assign(pen, { strokeStyle: caretColor, fillStyle: caretColor, lineWidth: 2, lineJoin: "round" });
    pen.stroke();
    pen.globalAlpha = 0.14;
    pen.fill();
    pen.globalAlpha = 1;
  }
}
