// The one copy of the service's state. It is read again every few seconds, and after each write.
// Views keep no copies: they `watch` it, and `follow` it with calls of their own.

import { abandonCalls, call, collectionPath, get } from "./api.js";
import { expected, hasStatus } from "./problems.js";

const POLL_MS = 2000;
const HIDDEN_POLL_MS = 20_000;
const SILENCE_MS = 4000;
const ABANDON_MS = 30_000;

export const state = {
  /** Undefined until the service has said, and null when nobody is signed in. @type {Key | null | undefined} */
  key: undefined,
  /** @type {CollectionInfo[]} */
  collections: [],
  /** The name of the collection that the user chose last. */
  chosen: "default",
  /** By their collection's uid. Only the current collection's are read. @type {Record<string, LensInfo[]>} */
  lenses: {},
  /** @type {Job[]} */
  jobs: [],
  /** Why the state cannot be read, or null. @type {string | null} */
  outage: null,
  /** Counts the outages that have ended. */
  recoveries: 0,
  /** Counts the reads. Follow it for what has no change number of its own. */
  round: 0,
  /** @type {{text: string, isError: boolean, isTransient: boolean} | null} */
  message: null,
};

/** @param {string | undefined} name */
export const collectionNamed = (name) => state.collections.find((each) => each.name === name);

/** @returns {CollectionInfo | undefined} */
export const currentCollection = () =>
  collectionNamed(state.chosen) ?? collectionNamed("default") ?? state.collections[0];

/** Tell whether a collection is still there. Another may have taken its name. @param {{uid: string}} collection */
export const exists = ({ uid }) => state.collections.some((each) => each.uid === uid);

/** Return a collection as it is now, or as it was if it is gone. @param {CollectionInfo} collection */
export const latest = (collection) => state.collections.find((each) => each.uid === collection.uid) ?? collection;

/** @param {CollectionInfo} collection */
export const lensesOf = ({ uid }) => state.lenses[uid] ?? [];

/** @param {Job} job */
export const isOver = (job) => job.state === "done" || job.state === "failed";

/** Return a collection's latest job of a kind. @param {CollectionInfo} collection @param {string} kind */
export const lastJob = ({ name }, kind) => state.jobs.find((job) => job.collection === name && job.kind === kind);

const changes = new EventTarget();

/** Tell the subscribers that the state, the marks or the uploads may have changed. */
export function announce() {
  changes.dispatchEvent(new Event("change"));
}

/** @param {AbortSignal | undefined} signal Without one, for good. @param {() => void} listener */
export const subscribe = (signal, listener) => changes.addEventListener("change", listener, { signal });

/**
 * Call `render` now, and whenever the JSON of `select()` changes.
 * @template T @param {AbortSignal | undefined} signal @param {() => T} select @param {(value: T) => void} render
 */
export function watch(signal, select, render) {
  /** @type {string | undefined} */
  let shown;
  const update = () => {
    const value = select();
    if (JSON.stringify([value]) === shown) return;
    shown = JSON.stringify([value]);
    render(value);
  };
  subscribe(signal, update);
  update();
}

/**
 * Do what `watch` does for a `load` that makes calls. One runs at a time. One that fails is reported, and is tried
 * again after each read.
 * @param {AbortSignal} signal @param {() => unknown} select @param {() => Promise<unknown>} load
 * @param {string} [loaded] The JSON of what has been loaded already.
 */
export function keepLoading(signal, select, load, loaded) {
  let isLoading = false;
  /** @type {{round: number, message: string} | null} */
  let failure = null;
  async function update() {
    if (isLoading || signal.aborted || failure?.round === state.round) return;
    const wanted = JSON.stringify([select()]);
    if (wanted === loaded) return;
    isLoading = true;
    try {
      await load();
      if (failure && failure.message === state.message?.text) say(null);
      [loaded, failure] = [wanted, null];
    } catch (error) {
      const { message } = expected(error);
      if (!signal.aborted && !hasStatus(error, 0) && message !== failure?.message) report(error);
      [loaded, failure] = [undefined, { round: state.round, message }];
    } finally {
      isLoading = false;
    }
    update();
  }
  subscribe(signal, update);
  update();
}

/**
 * Load what a view cannot do without, and then keep loading it. The first load's error is thrown.
 * @param {AbortSignal} signal @param {() => unknown} select @param {() => Promise<unknown>} load
 */
export async function follow(signal, select, load) {
  const loaded = JSON.stringify([select()]);
  await load();
  keepLoading(signal, select, load, loaded);
}

let [begun, applied] = [0, 0];

/** Read the state. When this resolves, the state is no older than the call, unless `state.outage` is set. */
export async function refresh() {
  const turn = ++begun;
  const silence = setTimeout(() => turn > applied && setOutage("The service does not answer."), SILENCE_MS);
  const abandon = setTimeout(() => turn > applied && abandonCalls(), ABANDON_MS);
  const outcome = await read()
    .catch((error) => (hasStatus(error, 401) ? { key: null, collections: [], lenses: {}, jobs: [] } : expected(error)))
    .finally(() => [silence, abandon].forEach(clearTimeout));
  if (turn < applied) return;
  if (outcome instanceof Error) return setOutage(outcome.message);
  applied = turn;
  if (state.outage) state.recoveries += 1;
  if (state.outage && state.message?.isTransient) state.message = null;
  Object.assign(state, outcome, { outage: null, round: state.round + 1 });
  announce();
}

async function read() {
  /** @type {[Key, Items<CollectionInfo>]} */
  const [key, { items: collections }] = await Promise.all([get("v1/me"), get("v1/collections")]);
  const named = (/** @type {string} */ name) => collections.find((each) => each.name === name);
  const current = named(state.chosen) ?? named("default") ?? collections[0];
  const [lenses, jobs] = await Promise.all([
    current ? itemsAt(`${collectionPath(current)}/lenses`) : [],
    key.role === "admin" ? itemsAt("v1/jobs") : [],
  ]);
  return { key, collections, lenses: current ? { [current.uid]: lenses } : {}, jobs };
}

/** Read a list. It is empty if its collection has just been deleted. @param {string} path */
async function itemsAt(path) {
  try {
    return /** @type {Items<unknown>} */ (await get(path)).items;
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}

/** @param {string} reason */
function setOutage(reason) {
  state.outage = reason;
  announce();
}

/**
 * Make a call that changes something, and then read the state, whether it worked or not.
 * @template T @param {string} method @param {string} path @param {unknown} [body] @returns {Promise<T>}
 */
export async function write(method, path, body) {
  try {
    return await call(method, path, body);
  } finally {
    await refresh();
  }
}

/** Keep reading the state, and read it at once when the user comes back. */
export function startPolling() {
  // With nobody signed in, each read would only be refused and logged.
  const step = async () => (state.key !== null || state.outage) && refresh();
  const poll = () => setTimeout(() => step().finally(poll), document.hidden ? HIDDEN_POLL_MS : POLL_MS);
  poll();
  for (const type of ["focus", "online", "visibilitychange"]) addEventListener(type, refresh);
}

/** Show a message in place of the last one, or none. @param {string | null} text */
export function say(text, { isError = false, isTransient = false } = {}) {
  state.message = text === null ? null : { text, isError, isTransient };
  announce();
}

/** Show a `Problem` to the user. Any other error is thrown again. @param {unknown} error */
export function report(error) {
  const { message, isTransient } = expected(error);
  if (!hasStatus(error, 401)) say(message, { isError: true, isTransient });
  if (hasStatus(error, 401) || hasStatus(error, 0)) refresh();
}

/**
 * Wrap a handler, so that its problems are shown to the user.
 * @template {unknown[]} Given @param {(...given: Given) => unknown} work
 */
export function reporting(work) {
  return async (/** @type {Given} */ ...given) => {
    try {
      await work(...given);
    } catch (error) {
      report(error);
    }
  };
}
