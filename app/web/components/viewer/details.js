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

/** @param {CollectionInfo} collection @param {ImageInfo} image @param {Filter} [filter] What a click on a value adds to. */
export function details(collection, image, filter) {
  const { file, source } = image;
  /** @param {string} name @param {unknown} value */
  function filterable(name, value) {
    if (!filter || (value !== null && typeof value === "object")) return visibly(value);
    const isFolder = name === "folder" && pathOf(image).startsWith(`${value}/`);
    const narrow = () => addCondition(filter, isFolder ? inFolder(String(value)) : [name, "in", [value]]);
    return button(visibly(value), narrow, { kind: "link", title: `Show only this ${name}` });
  }
  const inSize = new Map(Object.entries(file ?? {}).filter(([name]) => IN_SIZE.includes(name)));
  const fields = Object.entries(fieldsOf(image)).filter(([name, value]) => inSize.get(name) !== value);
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
    fields.length > 0 && facts(fields.map(([name, value]) => [name, filterable(name, value)])),
    facts(fixed.filter(([, value]) => value)),
    h(".actions", {}, actions),
  ];
}
