// What the groups and the map share: their heading, and following the job that makes them.

import { link } from "../../base/browser/address.js";
import { h, prose } from "../../base/browser/dom.js";
import { count, figure } from "../../base/browser/format.js";
import { recall, remember } from "../../base/browser/recent.js";
import { lensOf } from "../../base/search/query.js";
import { collectionPath, post } from "../../base/service/api.js";
import { nounOf } from "../../base/service/session.js";
import { announce, follow, latest, lensesOf, state, watch } from "../../base/service/store.js";
import { filterButton } from "../collection/facets.js";
import { filterChips, isFiltering, nothingPasses } from "../collection/filters.js";
import { heading, live, progress, select } from "../common/controls.js";
import { notice } from "../common/notices.js";

const COUNTS = [["", "Groups: automatic"], ...[5, 10, 25, 50, 100, 200].map((n) => [`${n}`, `Up to ${n} groups`])];
/** While images keep arriving, each call starts a job. After a few, only every so many reads of the state make one. */
const SLOW_ROUNDS = 8;

export class Exploration {
  /** The last answer's. @type {{status: MapStatus, total: number} | null} */
  known = null;
  /** Counts the times that the answer has gone out of date. */
  #turn = 0;

  /** @param {Visit} visit */
  constructor({ collection, place, signal, redraw }) {
    this.collection = collection;
    this.place = place;
    this.signal = signal;
    this.filter = place.filter ?? {};
    this.lens = lensOf(collection);
    this.count = recall("groups", "");
    watch(
      signal,
      () => lensOf(collection),
      (lens) => lens !== this.lens && redraw(),
    );
  }

  /** Make a call about the images in view. @template T @param {string} what @param {object} body @returns {Promise<T>} */
  ask(what, body) {
    return post(`${collectionPath(this.collection)}/${what}`, { lens: this.lens, filter: this.filter, ...body });
  }

  /** Make a call whose answer depends on the number of groups. @template T @param {string} what @returns {Promise<T>} */
  askGrouped(what, body = {}) {
    return this.ask(what, { count: Number(this.count) || null, ...body });
  }

  /** Describe the list of the images in a group or a lasso, for `openListing`. @param {string} name @param {object} area */
  listOf(name, area) {
    /** @type {import("../../base/service/images.js").Lister} */
    const lister = (page) => this.ask("map/images", { ...area, ...page });
    const allIds = async () => /** @type {AreaIds} */ (await this.ask("map/ids", area)).ids;
    return { name, filter: this.filter, lister, allIds };
  }

  reload() {
    this.#turn += 1;
    announce();
  }

  /** Load now, and again while the job runs and when the collection changes. @param {() => Promise<Groups | MapPoints>} load */
  follow(load) {
    const version = () => lensesOf(this.collection).find(({ name }) => name === this.lens)?.live;
    const basis = () => `${latest(this.collection).change} ${latest(this.collection).space} ${version()}`;
    let [asked, round, waits] = [basis(), state.round, 0];
    const turn = () => {
      const status = this.known?.status;
      const isSlow = status?.state === "failed" || (status?.layout && waits > 3);
      const isDue = status?.state === "ready" ? asked !== basis() : state.round >= round + (isSlow ? SLOW_ROUNDS : 1);
      if (isDue) [asked, round, this.#turn] = [basis(), state.round, this.#turn + 1];
      return this.#turn;
    };
    return follow(this.signal, turn, async () => {
      const { status, total } = await load();
      [this.known, waits] = [{ status, total }, status.state === "ready" ? 0 : waits + 1];
      announce();
    });
  }

  /** Make the page round a view's content, which shows only while there are images to show. @param {HTMLElement} content @param {Child[]} actions */
  page(content, ...actions) {
    const { collection, signal, filter } = this;
    /** @param {string} view @param {string} label */
    const tab = (view, label) => {
      const href = link({ view, collection: collection.name, filter: this.place.filter });
      return h("a", { href, "aria-current": view === this.place.view && "page" }, label);
    };
    const counts = select({ "aria-label": "Number of groups" }, COUNTS, this.count);
    counts.onchange = () => {
      this.count = counts.value;
      remember("groups", this.count);
      this.reload();
    };
    const tabs = h(".tabs", {}, tab("explore", "Groups"), tab("map", "Map"));
    const summary = live(signal, () => this.#summary(), String);
    const instead = live(
      signal,
      () => this.known && [this.known.status, this.known.total > 0],
      () => {
        content.hidden = !this.known?.total;
        return this.#instead();
      },
    );
    const title = heading("Explore", summary, tabs, actions, counts, filterButton(collection, filter));
    return h(".page.wide.explore", {}, title, filterChips(filter), instead, content);
  }

  #summary() {
    const { collection, known, lens } = this;
    const passing = isFiltering(this.filter) && known?.status.layout ? `${figure(known.total)} of ` : "";
    const through = lens === "default" ? "" : `, through the lens ${lens}`;
    const adding = known?.status.unplaced ? ` · adding ${figure(known.status.unplaced)}…` : "";
    return `${passing}${count(latest(collection).count, nounOf(collection))} in ${collection.name}${through}${adding}`;
  }

  /** Say why there is nothing to see, or what has gone wrong. */
  #instead() {
    if (!this.known) return null;
    const { status, total } = this.known;
    if (status.error) return h("p.problem", { role: "alert" }, prose(`The map could not be made. ${status.error}`));
    if (total) return null;
    if (!latest(this.collection).count)
      return notice("map", "Nothing to explore yet", "Groups and a map appear here once the collection has images.");
    if (status.state === "ready") return nothingPasses();
    const text = "It runs in the background and is kept, so you can leave and come back.";
    return notice("map", "Making the map", text, progress(status.progress, "Progress"));
  }
}

/** @param {Group} group @param {number} at Its place among the groups. */
export const titleOf = (group, at) => group.name ?? `Group ${at + 1}`;
