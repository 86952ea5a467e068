// The map: like images lie together. It is coloured by the user's choice, and a lasso on it makes a selection.

import { enterViewer, viewLink } from "../base/browser/address.js";
import { fill, h } from "../base/browser/dom.js";
import { count, figure } from "../base/browser/format.js";
import { recall, remember } from "../base/browser/recent.js";
import { hasStatus } from "../base/service/problems.js";
import { nounOf } from "../base/service/session.js";
import { reporting } from "../base/service/store.js";
import { addCondition } from "../components/collection/filters.js";
import { button, live } from "../components/common/controls.js";
import { loading } from "../components/common/notices.js";
import { categories, legend, probabilities, scaleFor } from "../components/explore/colours.js";
import { Exploration, titleOf } from "../components/explore/frame.js";
import { Plot } from "../components/explore/plot.js";
import { ColourPicker, toolbar } from "../components/explore/tools.js";
import { openListing } from "../components/gallery/listing.js";
import { openViewer } from "../components/viewer/viewer.js";

/** @import { Point } from "../components/explore/camera.js" */
/** @import { ColourBy } from "../components/explore/tools.js" */
/** @typedef {{lasso?: Point[], group?: string}} Area */

/** How many more points are fetched for the part that is in view, where the whole map is a sample. */
const DETAIL = 5000;

/** @param {ColourBy} by */
const isByGroup = (by) => Object.keys(by).length === 0;

/** @param {Visit} visit @returns {Promise<View>} */
export async function mapView(visit) {
  const view = new MapView(visit);
  const { collection } = visit;
  await view.exploration.follow(() => view.load());
  return {
    element: view.exploration.page(view.element, view.picker.element),
    openViewer: ({ image }, wanted) => image && openViewer(collection, image, wanted, { grid: view.grid }),
  };
}

class MapView {
  #aside = h("aside", { "aria-label": "Legend and selection" });
  #note = h("p.hint");
  /** The whole map, or a sample of it. @type {MapPoints | null} */
  #whole = null;
  /** What its values are. @type {ColourBy} */
  #by = {};
  #scale = categories([]);
  /** Aborts when the selected area gives way to another. */
  #selecting = new AbortController();
  /** @type {import("../components/gallery/grid.js").Grid | undefined} */
  grid;
  /** Counts the calls for detail, so that a late answer is dropped. */
  #turn = 0;

  /** @param {Visit} visit */
  constructor(visit) {
    const { collection, place, signal } = visit;
    this.exploration = new Exploration(visit);
    this.address = `${collection.uid} ${this.exploration.lens} ${viewLink(place)}`;
    /** How the user left this map, which a reload finds again. @type {{address?: string, layout?: string | null, view?: Plot["camera"]["view"], area?: Area}} */
    this.left = recall("map", { address: "" }).address === this.address ? recall("map", {}) : {};
    this.picker = new ColourPicker(this.exploration);
    this.plot = new Plot(collection, signal, {
      rest: reporting(() => this.#rest()),
      open: (image) => enterViewer({ image }),
      lasso: reporting((/** @type {Point[] | null} */ lasso) => this.#select(lasso ? { lasso } : undefined)),
      resize: () => this.left.view || this.#fit(),
    });
    this.plot.camera.view = this.left.view ?? this.plot.camera.view;
    const tools = toolbar(this.plot, () => this.#fit(), signal);
    this.element = h(".map", {}, h(".plot", {}, this.plot.canvas, tools, this.#note), this.#aside);
  }

  async load() {
    const { exploration, plot } = this;
    let by = this.picker.chosen;
    const points = exploration.askGrouped("map", by).catch((error) => {
      if (!hasStatus(error, 404) || !by.tag) throw error;
      by = {}; // the tag is gone
      return exploration.askGrouped("map");
    });
    /** @type {[MapPoints, Groups]} */
    const [whole, { groups }] = await Promise.all([points, exploration.askGrouped("groups")]);
    const titled = groups.map((group, at) => ({
      value: group.id,
      label: titleOf(group, at),
      size: figure(group.size),
    }));
    const isFirst = !this.#whole?.total;
    [this.#whole, this.#by] = [whole, by];
    this.#scale = isByGroup(by) ? categories(titled) : by.tag ? probabilities() : scaleFor(whole.values, !by.field);
    plot.labels = groups.flatMap(({ x, y, name }) => (name ? { x, y, title: name } : []));
    plot.show(this.#dots(whole), this.#scale.colours);
    const isAnew = this.left.layout !== whole.status.layout;
    if (isAnew) this.left = { layout: whole.status.layout };
    if (this.left.area?.group && !groups.some(({ id }) => id === this.left.area?.group)) this.left.area = undefined;
    if (isAnew && plot.canvas.clientWidth) this.#fit();
    if (isAnew || isFirst || !this.left.area) reporting(() => this.#select(this.left.area, false))();
    plot.camera.panBy(0, 0);
    return whole;
  }

  /** @param {MapPoints} points */
  #dots({ ids, x, y, groups, values }) {
    const colours = (isByGroup(this.#by) ? groups : values).map(this.#scale.indexOf);
    return ids.map((id, at) => ({ id, x: x[at], y: y[at], group: groups[at], colour: colours[at] }));
  }

  #fit() {
    if (this.#whole?.total) this.plot.camera.fit(this.#dots(this.#whole));
  }

  /** Remember the view. Where the map is a sample, fetch more of the part that is in view. */
  async #rest() {
    const { plot, exploration } = this;
    const [whole, turn] = [this.#whole, ++this.#turn];
    if (!whole?.total || !plot.canvas.clientWidth) return;
    this.left.view = plot.camera.view;
    remember("map", { ...this.left, address: this.address });
    const isSample = whole.total > whole.ids.length;
    fill(this.#note, isSample && `A sample of ${figure(whole.total)}. Zoom in for more; a lasso takes them all.`);
    if (!isSample) return;
    const [from, , to] = plot.camera.corners;
    const dots = this.#dots(whole);
    const inView = dots.filter(({ x, y }) => x >= from[0] && x <= to[0] && y >= from[1] && y <= to[1]).length;
    if (inView < DETAIL) {
      /** @type {MapPoints} */
      const detail = await exploration.askGrouped("map", {
        ...this.#by,
        window: [from, to],
        limit: DETAIL,
      });
      if (turn !== this.#turn || whole !== this.#whole) return;
      const known = new Set(whole.ids);
      dots.push(...this.#dots(detail).filter(({ id }) => !known.has(id)));
    }
    plot.show(dots, this.#scale.colours);
  }

  /** Show an area's images beside the map, and select them. Without an area, show the legend. @param {Area} [area] */
  async #select(area, selects = true) {
    const { plot, exploration } = this;
    const { collection } = exploration;
    this.#selecting.abort();
    this.#selecting = new AbortController();
    const signal = AbortSignal.any([exploration.signal, this.#selecting.signal]);
    [this.left.area, this.grid, plot.lasso] = [area, undefined, area?.lasso ?? null];
    plot.emphasis = area?.group ? ({ group }) => group === area.group : null;
    plot.redraw();
    remember("map", { ...this.left, address: this.address });
    this.element.classList.toggle("with-area", Boolean(area));
    const hadFocus = this.#aside.matches(":focus-within");
    fill(this.#aside, area ? loading() : this.#legend());
    if (hadFocus) plot.canvas.focus({ preventScroll: true });
    if (!area) return;
    const listing = await openListing(collection, signal, exploration.listOf("area", area));
    if (signal.aborted) return;
    const { grid } = listing;
    this.grid = grid;
    const size = live(signal, () => count(listing.total, nounOf(collection)), String);
    const clear = button("Clear", () => this.#select());
    fill(this.#aside, h(".actions", {}, h("h2", {}, size), grid.selection.button, clear), grid.element);
    if (selects && listing.total) await grid.selection.selectAll();
  }

  #legend() {
    const { plot, exploration } = this;
    const { field } = this.#by;
    const entries = legend(this.#scale, {
      highlight(index) {
        if (!entries.isConnected) return;
        plot.emphasis = index === null ? null : ({ colour }) => colour === index;
        plot.redraw();
      },
      choose: reporting((/** @type {unknown} */ value) =>
        field ? addCondition(exploration.filter, [field, "in", [value]]) : this.#select({ group: String(value) }),
      ),
    });
    return [
      h("p.hint", {}, "Like images lie together. Drag to move, and scroll or pinch to zoom. Draw a lasso to select."),
      entries,
    ];
  }
}
