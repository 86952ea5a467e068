// The page's addresses: #/VIEW/COLLECTION/SEARCH?filter=JSON&copies=collapse

export function here() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view, collection, search] = path.split("/");
  const options = new URLSearchParams(query);
  return {
    view: view || "browse",
    collection,
    search,
    filter: parseFilter(options.get("filter")),
    collapse: options.has("copies") ? options.get("copies") === "collapse" : null,
  };
}

function parseFilter(text) {
  try {
    const filter = JSON.parse(text);
    return filter?.constructor === Object ? filter : null;
  } catch {
    return null;
  }
}

export function link({ view, collection, search, filter, collapse }) {
  const options = new URLSearchParams();
  if (filter) options.set("filter", JSON.stringify(filter));
  if (typeof collapse === "boolean") options.set("copies", collapse ? "collapse" : "show");
  return `#/${[view, collection, search].filter(Boolean).join("/")}${options.size ? `?${options}` : ""}`;
}

export function go(place) {
  if (location.hash === link(place)) redraw();
  else location.hash = link(place);
}

/** Load the current view anew. */
export const redraw = () => dispatchEvent(new Event("hashchange"));
