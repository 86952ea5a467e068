// The one queue of marks. It holds each mark until the service has stored it: across views, outages and reloads.

import { count } from "../browser/format.js";
import { Recent, recall, remember } from "../browser/recent.js";
import { get, post, searchPath } from "../service/api.js";
import { ApiError, expected } from "../service/problems.js";
import { announce, say, state, watch } from "../service/store.js";

const OVERDUE_MS = 1000;

/**
 * `mark` is null to take one back. Only the API key that gave a mark sends it.
 * @typedef {{collection: string, search: string, id: string, mark: Mark | null, keyId?: string, time: number}} Unsaved
 * @type {Unsaved[]}
 */
let queue = recall("marks", []);
let isSending = false;
/** Why the last attempt failed. @type {string | null} */
let obstacle = null;
/** @type {Recent<Marks>} */
const searches = new Recent();

const unsaved = () => queue.filter((entry) => entry.keyId === state.key?.id);

/** Say how many marks have waited long enough to be worth a notice, and for what. */
export function overdueMarks() {
  const isOverdue = unsaved().some((entry) => obstacle || Date.now() - entry.time >= OVERDUE_MS);
  return isOverdue ? { number: unsaved().length, obstacle } : null;
}

/** Send the queue now, and try again after each read of the state. */
export function startSavingMarks() {
  watch(undefined, () => state.round, send);
  addEventListener("beforeunload", (event) => unsaved().length > 0 && event.preventDefault());
}

/** @param {Unsaved[]} entries */
function setQueue(entries) {
  queue = entries;
  remember("marks", queue);
  announce();
}

async function send() {
  if (isSending) return;
  isSending = true;
  try {
    while (unsaved().length) await sendBatch(unsaved().filter(({ search }, _, [first]) => search === first.search));
  } catch (error) {
    obstacle = expected(error).message;
    announce();
  } finally {
    isSending = false;
  }
}

/** Store marks of one search, or give them up if they can never be stored. @param {Unsaved[]} batch */
async function sendBatch(batch) {
  const [{ collection, search }] = batch;
  const idsOf = (/** @type {Mark | null} */ mark) => batch.filter((entry) => entry.mark === mark).map(({ id }) => id);
  const body = { relevant: idsOf("relevant"), irrelevant: idsOf("irrelevant"), unmark: idsOf(null) };
  /** @param {number} number @param {string} why */
  const lost = (number, why) => say(`${count(number, "mark")} could not be saved. ${why}`, { isError: true });
  try {
    /** @type {SearchInfo} */
    const stored = await post(`${searchPath({ name: collection }, search)}/marks`, body);
    searches.get(search)?.accept(stored);
    const missing = batch.filter(({ id, mark }) => mark && !stored[mark].includes(id));
    if (missing.length) lost(missing.length, "The image has been deleted.");
  } catch (error) {
    if (!(error instanceof ApiError) || error.isTransient || error.status >= 500) throw error;
    if (batch.length > 1 && error.status !== 404) {
      // One mark can spoil a call, as when another key gave it.
      for (const entry of batch) await sendBatch([entry]);
      return;
    }
    lost(batch.length, error.message);
  }
  obstacle = null;
  const sent = new Set(batch);
  setQueue(queue.filter((entry) => !sent.has(entry)));
}

/** Read a search. Coming back to one finds its Undo as it was. @param {CollectionInfo} collection @param {string} id */
export async function openMarks(collection, id) {
  const known = searches.get(id);
  const marks =
    known?.collection.uid === collection.uid ? known : new Marks(collection, await get(searchPath(collection, id)));
  searches.set(id, marks);
  if (marks === known || unsaved().length || isSending) await marks.read();
  return marks;
}

/** One search's marks: the stored ones, with the queue's over them. */
export class Marks {
  /** What each step replaced. @type {[string, Mark | null][][]} */
  #history = [];
  #saves = 0;

  /** @param {CollectionInfo} collection @param {SearchInfo} search */
  constructor(collection, search) {
    this.collection = collection;
    /** As the service has it. */
    this.search = search;
  }

  /** By image id. @returns {Map<string, Mark>} */
  get all() {
    /** @type {Map<string, Mark>} */
    const marks = new Map();
    for (const id of this.search.relevant) marks.set(id, "relevant");
    for (const id of this.search.irrelevant) marks.set(id, "irrelevant");
    for (const { id, mark } of this.#queued) {
      if (mark) marks.set(id, mark);
      else marks.delete(id);
    }
    return marks;
  }

  /** The ids of the images whose marks are still in the queue. */
  get unsaved() {
    return new Set(this.#queued.map(({ id }) => id));
  }

  get canUndo() {
    return this.#history.length > 0;
  }

  get #queued() {
    return unsaved().filter((entry) => entry.search === this.search.search_id);
  }

  /** Give an image a mark, or take the mark back if it has that one. @param {string} id @param {Mark} mark */
  toggle(id, mark) {
    const before = this.all.get(id) ?? null;
    this.#history.push([[id, before]]);
    this.#enqueue([[id, before === mark ? null : mark]]);
  }

  clear() {
    this.#history.push([...this.all]);
    this.#enqueue([...this.all.keys()].map((id) => [id, null]));
  }

  undo() {
    const step = this.#history.pop();
    if (step) this.#enqueue(step);
  }

  /** Read the stored marks again, which another tab or a deletion may have changed. */
  async read() {
    const saves = this.#saves;
    /** @type {SearchInfo} */
    const search = await get(searchPath(this.collection, this.search.search_id));
    if (saves !== this.#saves) return; // the save's answer may be the newer one
    this.search = search;
    announce();
  }

  /** Take the answer to a save. @param {SearchInfo} search */
  accept(search) {
    this.search = search;
    this.#saves += 1;
  }

  /** @param {[string, Mark | null][]} changes */
  #enqueue(changes) {
    const [search, ids] = [this.search.search_id, new Set(changes.map(([id]) => id))];
    const shared = { collection: this.collection.name, search, keyId: state.key?.id, time: Date.now() };
    const others = queue.filter((entry) => entry.search !== search || !ids.has(entry.id));
    setQueue([...others, ...changes.map(([id, mark]) => ({ ...shared, id, mark }))]);
    setTimeout(announce, OVERDUE_MS + 10);
    send();
  }
}
