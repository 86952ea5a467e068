// The page's addresses: #/VIEW/COLLECTION/SEARCH?filter=JSON&copies=collapse&sort=ORDER&tag=NAME&image=ID
// The viewer has an entry of its own in the history, so that Back closes it.

import { isObject } from "./format.js";

/** @returns {Place} */
export function here() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, collection, search] = path.split("/");
  const options = new URLSearchParams(query);
  return {
    view: view || "browse",
    collection,
    search,
    filter: parseFilter(options.get("filter") ?? ""),
    collapse: options.has("copies") ? options.get("copies") === "collapse" : null,
    sort: options.get("sort"),
    tags: options.getAll("tag"),
    image: options.get("image"),
    query: options.has("query"),
  };
}

/** @param {string} text */
function parseFilter(text) {
  try {
    const filter = JSON.parse(text);
    return isObject(filter) ? filter : null;
  } catch {
    return null;
  }
}

/** @param {Place} place */
export function link({ view, collection, search, filter, collapse, sort, tags, image, query }) {
  const options = new URLSearchParams();
  if (filter) options.set("filter", JSON.stringify(filter));
  if (typeof collapse === "boolean") options.set("copies", collapse ? "collapse" : "show");
  if (sort) options.set("sort", sort);
  for (const tag of tags ?? []) options.append("tag", tag);
  if (image) options.set("image", image);
  if (query) options.set("query", "open");
  return `#/${[view, collection, search].filter(Boolean).join("/")}${options.size ? `?${options}` : ""}`;
}

/** The address of a place's view, without the viewer. @param {Place} place */
export const viewLink = (place) => link({ ...place, image: null, query: false });

/** Going back takes a moment, and would undo a step that was taken meanwhile. @type {Promise<unknown> | null} */
let goingBack = null;

const navigated = () => dispatchEvent(new Event("hashchange"));

/** Go to a view. It takes the place of the viewer in the history. @param {Place} place */
export async function go(place) {
  if (goingBack) await goingBack;
  if (viewLink(place) === viewLink(here())) return leaveViewer();
  history[history.state?.isViewer ? "replaceState" : "pushState"](null, "", viewLink(place));
  navigated();
}

/** Correct the address without a step in the history, and without drawing anything. @param {Partial<Place>} changes */
export const amend = (changes) => history.replaceState(history.state, "", link({ ...here(), ...changes }));

/** @param {{image: string} | {query: true}} subject */
export async function enterViewer(subject) {
  if (goingBack) await goingBack;
  history.pushState({ isViewer: true }, "", link({ ...here(), ...subject }));
  navigated();
}

export function leaveViewer() {
  if (goingBack) return;
  if (history.state?.isViewer) {
    const arrived = new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
    goingBack = arrived.then(() => {
      goingBack = null;
    });
    history.back();
  } else {
    amend({ image: null, query: false });
    navigated();
  }
}
