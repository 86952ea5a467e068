// The map's controls: its buttons, and the choice of what it is coloured by.

import { fill, h } from "../../base/browser/dom.js";
import { shortcut } from "../../base/browser/input.js";
import { recall, remember } from "../../base/browser/recent.js";
import { readFacets } from "../../base/service/images.js";
import { hasPictures } from "../../base/service/session.js";
import { reporting } from "../../base/service/store.js";
import { readTags } from "../../base/service/tags.js";
import { iconButton, select } from "../common/controls.js";

/** @typedef {{field?: string, tag?: string, search_id?: string}} ColourBy With none of them, it is by group. */

/** @param {import("./plot.js").Plot} plot @param {() => void} showAll @param {AbortSignal} signal */
export function toolbar(plot, showAll, signal) {
  const { camera, canvas } = plot;
  const lasso = toggle("lasso", "Lasso (L, or hold Shift)", false, (isOn) => {
    camera.drawsLasso = canvas.classList.toggle("lassoing", isOn);
  });
  const pictures = toggle("picture", "Thumbnails", true, (isOn) => {
    plot.showsPictures = isOn;
    plot.redraw();
  });
  const zooms = [
    iconButton("plus", "Zoom in", () => camera.zoomBy(1.6), { "data-repeats": true }),
    iconButton("minus", "Zoom out", () => camera.zoomBy(1 / 1.6), { "data-repeats": true }),
  ];
  const fit = iconButton("fit", "Show all (0)", showAll);
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    if (!document.querySelector("dialog[open]")) ({ l: lasso, 0: fit })[shortcut(event) ?? ""]?.click();
  }
  addEventListener("keydown", onKey, { signal });
  return h(".tools", {}, lasso, hasPictures(plot.collection) && pictures, zooms, fit);
}

/** @param {"lasso" | "picture"} symbol @param {string} label @param {boolean} isOn @param {(isOn: boolean) => void} set */
function toggle(symbol, label, isOn, set) {
  const control = iconButton(symbol, label, flip, { "aria-pressed": String(isOn) });
  function flip() {
    control.ariaPressed = String(control.ariaPressed !== "true");
    set(control.ariaPressed === "true");
  }
  return control;
}

/** The choice of colours, which the tab keeps. Tags and fields are offered once they are known. */
export class ColourPicker {
  element = select({ "aria-label": "Colour by" }, []);

  /** @param {import("./frame.js").Exploration} exploration */
  constructor(exploration) {
    const { collection, place } = exploration;
    const search = place.search ? [{ by: { search_id: place.search }, name: "the search's scores" }] : [];
    const always = [{ by: {}, name: "group" }, ...search];
    /** @type {ColourBy} */
    this.chosen = search[0]?.by ?? recall(`colour ${collection.uid}`, {});
    const choose = () => {
      this.chosen = JSON.parse(this.element.value);
      if (!this.chosen.search_id) remember(`colour ${collection.uid}`, this.chosen);
      exploration.reload();
    };
    this.element.onchange = choose;
    this.#offer(always);
    reporting(async () => {
      const [{ fields }, tags] = await Promise.all([readFacets(collection, {}, { limit: 1 }), readTags(collection)]);
      const isOffered = this.#offer([
        ...always,
        ...tags.map(({ name }) => ({ by: { tag: name }, name: `the tag ${name}` })),
        ...fields.filter(({ name }) => name !== "path").map(({ name }) => ({ by: { field: name }, name })),
      ]);
      if (!isOffered) choose();
    })();
  }

  /** List the choices, and tell whether the chosen one is among them. @param {{by: ColourBy, name: string}[]} choices */
  #offer(choices) {
    const [pairs, chosen] = [
      choices.map(({ by, name }) => [JSON.stringify(by), `Colour by ${name}`]),
      JSON.stringify(this.chosen),
    ];
    fill(this.element, [...select({}, pairs).children]).selectedIndex = Math.max(
      0,
      pairs.findIndex(([by]) => by === chosen),
    );
    return this.element.value === chosen;
  }
}
