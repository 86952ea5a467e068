// The grid of a search, ranked again whenever the stored marks, the collection or the lens change.

import { untilQuiet } from "../../base/browser/input.js";
import { PAGE } from "../../base/search/ranking.js";
import { listImages, lookUp, passing } from "../../base/service/images.js";
import { announce, keepLoading, latest, lensesOf } from "../../base/service/store.js";
import { isFiltering } from "../collection/filters.js";
import { Grid } from "../gallery/grid.js";

/** @import { Ranking } from "../../base/search/ranking.js" */

export class Results {
  /** How many images pass the filter. */
  passing = 0;
  /** What the tiles were ranked by. */
  basis = "";
  /** The collection's change that the tiles were checked against. */
  #checked = -1;
  #restarts = 0;
  #restarted = 0;

  /** @param {Ranking} ranking @param {Filter} filter @param {AbortSignal} signal */
  constructor(ranking, filter, signal) {
    this.ranking = ranking;
    this.filter = filter;
    this.signal = signal;
    this.collection = ranking.marks.collection;
    const source = { filter, marks: ranking.marks, hasMore: () => ranking.hasMore, more: () => ranking.more() };
    /** @type {Grid} */
    this.grid = new Grid(this.collection, { ...source, allIds: async () => this.grid.ids }, signal);
  }

  /** @param {{images: Shown[], basis: string} | undefined} left */
  async start(left) {
    const { grid, ranking } = this;
    const basis = this.#basisNow();
    grid.show(left?.images ?? []);
    const [ranked] = await Promise.all([ranking.load(Math.max(PAGE, grid.tiles.length)), this.#check()]);
    grid.append(ranked);
    this.basis = left?.basis ?? basis;
    const wanted = () => grid.element.isConnected && [this.#basisNow(), this.#restarts];
    keepLoading(this.signal, wanted, () => this.#update());
  }

  /** Hide the marked ones, and start from the top. */
  bestFirst() {
    this.#restarts += 1;
    announce();
  }

  #basisNow() {
    const [{ lens, relevant, irrelevant }, { change, space }] = [this.ranking.marks.search, latest(this.collection)];
    const version = lensesOf(this.collection).find(({ name }) => name === lens)?.live;
    return JSON.stringify([relevant, irrelevant, change, space, version]);
  }

  async #update() {
    const { grid } = this;
    const [basis, restarts] = [this.#basisNow(), this.#restarts];
    const isRestart = restarts !== this.#restarted;
    if (!grid.element.isConnected || (basis === this.basis && !isRestart)) return;
    grid.element.ariaBusy = "true";
    try {
      await this.#check();
      const ranked = await this.ranking.load(isRestart ? PAGE : Math.max(PAGE, grid.countSeen() + PAGE / 2));
      await untilQuiet();
      if (this.signal.aborted) return;
      if (isRestart) scrollTo(0, 0);
      if (isRestart) grid.show(ranked);
      else grid.rerank(ranked);
      [this.basis, this.#restarted] = [basis, restarts];
      grid.loadMore();
    } finally {
      grid.element.ariaBusy = null;
    }
  }

  /** Bring the tiles up to date with the collection. A ranking would not, as some of them stay. */
  async #check() {
    const { grid, collection, filter } = this;
    const { change } = latest(collection);
    if (change === this.#checked) return;
    const asked = new Set(grid.ids);
    const [found, listed] = await Promise.all([
      lookUp(collection, [...asked], filter),
      isFiltering(filter) ? listImages(passing(collection, filter), 1) : null,
    ]);
    [this.#checked, this.passing] = [change, listed?.total ?? 0];
    grid.show(grid.images.flatMap((image) => found.get(image.id) ?? (asked.has(image.id) ? [] : image)));
  }
}
