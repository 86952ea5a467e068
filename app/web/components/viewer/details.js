// An image's fields in the viewer, and what can be done with the image.

import { h } from "../../base/browser/dom.js";
import { bytes, fieldsOf, nameOf, pathOf, visibly, withPage } from "../../base/browser/format.js";
import { may } from "../../base/service/session.js";
import { state } from "../../base/service/store.js";
import { askToDelete, askToEdit } from "../collection/editing.js";
import { addCondition, inFolder } from "../collection/filters.js";
import { button, facts } from "../common/controls.js";
import { icon } from "../common/icons.js";
import { pictureAddress } from "../gallery/thumbnail.js";

const IN_SIZE = ["width", "height", "format", "file_size"];
const FIRST = ["keywords", "rating", "creator", "taken"];
/** @type {Map<unknown, string>} */
const STARS = new Map([1, 2, 3, 4, 5].map((stars) => [stars, "★".repeat(stars).padEnd(5, "☆")]));

/** @param {CollectionInfo} collection @param {ImageInfo} image @param {Filter} [filter] What a click on a value adds to. */
export function details(collection, image, filter) {
  const { file, source } = image;
  /** @param {string} name @param {unknown} value @returns {Child} */
  function filterable(name, value) {
    if (Array.isArray(value) && value.length && value.every((item) => typeof item !== "object")) {
      return h(
        "ul.values",
        {},
        value.map((item) => h("li", {}, filterable(name, item))),
      );
    }
    const stars = name === "rating" && STARS.get(value);
    const shown = stars ? h("span", { role: "img", "aria-label": `${value} of 5` }, stars) : visibly(value);
    if (!filter || (value !== null && typeof value === "object")) return shown;
    const isFolder = name === "folder" && pathOf(image).startsWith(`${value}/`);
    const narrow = () => addCondition(filter, isFolder ? inFolder(String(value)) : [name, "in", [value]]);
    return button(shown, narrow, { kind: "link", title: `Show only this ${name}` });
  }
  const inSize = new Map(Object.entries(file ?? {}).filter(([name]) => IN_SIZE.includes(name)));
  const words = ["title", "caption"].filter((name) => typeof image.metadata[name] === "string" && image.metadata[name]);
  const place = (/** @type {string} */ name) => (FIRST.includes(name) ? FIRST.indexOf(name) : FIRST.length);
  const fields = Object.entries(fieldsOf(image))
    .filter(([name, value]) => inSize.get(name) !== value && !words.includes(name))
    .sort(([one], [other]) => place(one) - place(other));
  /** @type {[string, Child][]} */
  const fixed = [
    ["size", file && `${file.width} × ${file.height}, ${file.format}, ${bytes(file.file_size)}`],
    ["source", source],
    ["id", image.id],
  ];
  const href = pictureAddress(collection, image, "original");
  const actions = [
    file &&
      state.key?.originals &&
      h("a.button.plain", { href, download: nameOf(image) }, icon("download"), "Original"),
    may("write") && button("Edit", () => askToEdit(collection, image), { symbol: "edit" }),
    may("write") &&
      button("Delete", () => askToDelete(collection, [image.id], withPage(nameOf(image), image)), { symbol: "trash" }),
  ];
  return [
    h("h3", {}, "Details"),
    words.map((name) => h(`p.said-${name}`, { dir: "auto" }, String(image.metadata[name]))),
    fields.length > 0 && facts(fields.map(([name, value]) => [name, filterable(name, value)])),
    facts(fixed.filter(([, value]) => value)),
    h(".actions", {}, actions),
  ];
}
