// A search's results, by the marks that the service has stored.

import { collectionPath, post } from "../service/api.js";
import { hasStatus } from "../service/problems.js";

export const PAGE = 60;
const MOST_A_CALL = 300;
const SUGGESTIONS = 3;

export class Ranking {
  /** @type {Page["learned"]} */
  learned;
  /** The images whose marks would teach most. @type {Result[]} */
  suggestions = [];
  /** @type {string | null} */
  #cursor = null;
  #length = 0;

  /** @param {import("./marks.js").Marks} marks @param {SearchOptions} options */
  constructor(marks, options) {
    this.marks = marks;
    this.options = options;
    this.path = collectionPath(marks.collection);
  }

  get hasMore() {
    return this.#cursor !== null;
  }

  /** Rank anew, and return the best `wanted` results or more. @param {number} wanted */
  async load(wanted) {
    const suggest = this.marks.all.size && this.options.explain ? SUGGESTIONS : 0;
    let page = await this.#rank({ k: Math.min(wanted, MOST_A_CALL), suggest });
    const { learned, results, suggestions = [] } = page;
    while (page.next_cursor && results.length < wanted) {
      page = await post(`${this.path}/search`, { cursor: page.next_cursor, suggest: 0 });
      results.push(...page.results);
    }
    [this.learned, this.suggestions] = [learned, suggestions];
    [this.#cursor, this.#length] = [page.next_cursor, results.length];
    return results;
  }

  /** Return further results; none if the ranking changed while they were on their way. */
  async more() {
    const cursor = this.#cursor;
    try {
      /** @type {Page} */
      const page = await post(`${this.path}/search`, { cursor, k: PAGE, suggest: 0 });
      if (cursor !== this.#cursor) return [];
      [this.#cursor, this.#length] = [page.next_cursor, this.#length + page.results.length];
      return page.results;
    } catch (error) {
      if (hasStatus(error, 422)) return this.load(this.#length + PAGE); // the cursor has expired
      throw error;
    }
  }

  /** @param {object} more @returns {Promise<Page>} */
  #rank(more) {
    return post(`${this.path}/feedback`, { search_id: this.marks.search.search_id, ...this.options, ...more });
  }
}
