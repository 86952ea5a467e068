// One search's marks and ranking. A mark shows at once; calls go one at a time, each with all that waits.

import { collectionPath, post } from "./api.js";

export const PAGE = 60;
const MOST_A_CALL = 300;
const SUGGESTIONS = 3;

export class Marking {
  /** From id to "relevant" or "irrelevant", oldest first. */
  marks;
  learned = null;
  /** The images whose marks would teach most. */
  suggestions = [];
  #stored;
  #history = [];
  #cursor = null;
  #round = 0;
  /** While marks are on their way, a promise of their arrival. */
  saved = null;

  /** `listener` has wanted() for the number of results it needs, and marked(), ranked(results) and failed(error). */
  constructor(collection, search, options, listener) {
    this.path = collectionPath(collection.name);
    this.id = search.search_id;
    this.options = options;
    this.listener = listener;
    this.marks = new Map(["relevant", "irrelevant"].flatMap((kind) => search[kind].map((id) => [id, kind])));
    this.#stored = new Map(this.marks);
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  get hasMore() {
    return this.#cursor !== null;
  }

  /** Giving an image the mark that it has takes the mark back. */
  toggle(id, kind) {
    this.#history.push(new Map(this.marks));
    if (this.marks.get(id) === kind) this.marks.delete(id);
    else this.marks.set(id, kind);
    this.#send();
  }

  clear() {
    this.#history.push(this.marks);
    this.marks = new Map();
    this.#send();
  }

  undo() {
    if (!this.canUndo) return;
    this.marks = this.#history.pop();
    this.#send();
  }

  /** The best `wanted` results or more, after storing `changes`. */
  async rank(wanted, changes = {}) {
    const round = ++this.#round;
    this.#cursor = null;
    const amounts = {
      k: Math.min(wanted, MOST_A_CALL),
      suggest: this.marks.size && this.options.explain ? SUGGESTIONS : 0,
    };
    let page = await post(`${this.path}/feedback`, { search_id: this.id, ...this.options, ...changes, ...amounts });
    const { learned, results, suggestions = [] } = page;
    while (page.next_cursor && results.length < wanted) {
      page = await post(`${this.path}/search`, { cursor: page.next_cursor, suggest: 0 });
      results.push(...page.results);
    }
    if (round === this.#round)
      [this.learned, this.suggestions, this.#cursor] = [learned, suggestions, page.next_cursor];
    return results;
  }

  /** The next page; empty if the ranking changed while it was on its way. */
  async more() {
    const round = this.#round;
    const page = await post(`${this.path}/search`, { cursor: this.#cursor, k: PAGE, suggest: 0 });
    if (round !== this.#round) return [];
    this.#cursor = page.next_cursor;
    return page.results;
  }

  #send() {
    this.listener.marked();
    this.saved ??= this.#save().finally(() => (this.saved = null));
  }

  async #save() {
    try {
      let results = null;
      for (let changes; (changes = this.#changes());) {
        const sent = new Map(this.marks);
        results = await this.rank(this.listener.wanted(), changes);
        this.#stored = sent;
      }
      if (results) this.listener.ranked(results);
    } catch (error) {
      // The service may or may not have stored them, so the listener has to ask it.
      this.listener.failed(error);
    }
  }

  #changes() {
    const changes = { relevant: [], irrelevant: [], unmark: [] };
    for (const id of new Set([...this.#stored.keys(), ...this.marks.keys()])) {
      if (this.marks.get(id) !== this.#stored.get(id)) changes[this.marks.get(id) ?? "unmark"].push(id);
    }
    return Object.values(changes).some((ids) => ids.length) ? changes : null;
  }
}
