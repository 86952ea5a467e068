// The dialogs that edit the metadata of images, and delete images.

import { h } from "../../base/browser/dom.js";
import { asText, count, nameOf, splitList } from "../../base/browser/format.js";
import { changeImages, readFacets } from "../../base/service/images.js";
import { Problem } from "../../base/service/problems.js";
import { nounOf } from "../../base/service/session.js";
import { say } from "../../base/service/store.js";
import { button, iconButton, select } from "../common/controls.js";
import { ask } from "../common/dialogs.js";

const KINDS = { text: "Text", number: "Number", list: "List", json: "JSON", remove: "Remove" };

/** The fields that files can give, which are offered in every collection. */
const DESCRIBED = new Map(
  Object.entries({ title: "text", caption: "text", keywords: "list", rating: "number", creator: "text" }),
);

/** Spell a list of texts so that `splitList` gives it back. @param {unknown[]} items */
const listText = (items) =>
  items.some((item) => String(item).includes(",")) ? `${items.join("\n")}\n` : items.join(", ");

/** @param {unknown} value */
function kindOf(value) {
  if (Array.isArray(value) && asText(splitList(listText(value))) === asText(value)) return "list";
  return { string: "text", number: "number" }[String(typeof value)] ?? "json";
}

/** One field in the form. */
class Row {
  /** @param {Facet[]} known The collection's fields. @param {[string, unknown]} [stored] @param {boolean} [canRemove] */
  constructor(known, stored, canRemove = false) {
    const [name, value] = stored ?? ["", ""];
    const of = stored ? ` of ${name}` : "";
    const kinds = Object.entries(KINDS).filter(([kind]) => canRemove || kind !== "remove");
    this.stored = stored;
    this.name = h("input", {
      value: name,
      list: "known-fields",
      placeholder: "Field",
      "aria-label": `Name${of}`,
      autocomplete: "off",
    });
    const text = Array.isArray(value) && kindOf(value) === "list" ? listText(value) : asText(value);
    this.value = h("textarea", { rows: 1, placeholder: "Value", "aria-label": `Value${of}` }, text);
    this.kind = select({ "aria-label": `Kind${of}` }, kinds, kindOf(value));
    this.kind.onchange = () => {
      this.value.disabled = this.kind.value === "remove";
      this.value.placeholder = this.kind.value === "list" ? "With commas between, or one a line" : "Value";
    };
    this.name.oninput = () => {
      const typed = this.name.value.trim();
      const usual = known.find((facet) => facet.name === typed)?.values[0];
      const kind = typed === "keywords" || !usual ? DESCRIBED.get(typed) : kindOf(usual.value);
      if (!kind || stored || this.value.disabled) return;
      this.kind.value = kind;
      this.kind.dispatchEvent(new Event("change"));
    };
    this.value.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.value.form?.requestSubmit();
    };
    this.shown = this.#typed();
    const drop = iconButton("no", stored ? `Remove ${name}` : "Remove this row", () => this.element.remove());
    this.element = h("li.edit-row", {}, this.name, this.value, this.kind, drop);
  }

  get isChanged() {
    return this.#typed() !== this.shown;
  }

  /** Parse the row. A value of null removes the field. @returns {[string, unknown]} */
  entry() {
    const name = this.name.value === this.stored?.[0] ? this.name.value : this.name.value.trim();
    const [kind, text] = [this.kind.value, this.value.value];
    if (!name) throw new Problem("Give each field a name.");
    if (kind === "text" || kind === "remove") return [name, kind === "text" ? text : null];
    if (kind === "list") return [name, splitList(text)];
    const value = parseJson(text);
    if (kind === "number" && !(typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER)) {
      throw new Problem(`\`${name}\` takes a number such as 12.5, of up to 15 digits. Or choose Text.`);
    }
    if (value === undefined) throw new Problem(`The value of \`${name}\` is not JSON, such as true or ["a", "b"].`);
    return [name, value];
  }

  #typed() {
    return JSON.stringify([this.name.value, this.value.value, this.kind.value]);
  }
}

/** @param {string} text @returns {unknown} */
function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Collect what the user changed. Other fields are not sent, so an edit made elsewhere stays. @param {Row[]} rows */
function changesOf(rows) {
  const kept = rows.filter((row) => row.element.isConnected && (row.stored || row.isChanged));
  const names = kept.map((row) => (row.isChanged ? row.entry()[0] : row.name.value));
  const twice = names.find((name, at) => names.indexOf(name) !== at);
  if (twice) throw new Problem(`The field \`${twice}\` is there twice.`);
  const removed = rows.flatMap(({ stored }) => (stored && !names.includes(stored[0]) ? [[stored[0], null]] : []));
  return Object.fromEntries([...removed, ...kept.filter((row) => row.isChanged).map((row) => row.entry())]);
}

/**
 * @param {CollectionInfo} collection @param {string[]} ids
 * @param {{title: string, text?: string, metadata?: Fields}} how Without `metadata`, fields are set and removed by name.
 */
async function edit(collection, ids, { title, text, metadata }) {
  const { fields: known } = await readFacets(collection, {}, { limit: 1 });
  const rows = Object.entries(metadata ?? {}).map((entry) => new Row(known, entry));
  const list = h(
    "ul.edit-rows",
    {},
    rows.map((row) => row.element),
  );
  function addRow() {
    const row = new Row(known, undefined, !metadata);
    rows.push(row);
    list.append(row.element);
    row.name.focus();
  }
  if (!rows.length) addRow();
  const names = h(
    "datalist",
    { id: "known-fields" },
    [...new Set([...DESCRIBED.keys(), ...known.map(({ name }) => name)])].map((value) => h("option", { value })),
  );
  async function submit() {
    const changes = changesOf(rows);
    if (!Object.keys(changes).length) return;
    const edited = await changeImages(collection, "edit", ids, { metadata: changes });
    say(`Edited ${count(edited, nounOf(collection))}.`, { isError: !edited });
  }
  const add = h(".start", {}, button("Add a field", addRow, { symbol: "plus" }));
  ask({ title, text, fields: () => [list, add, names], action: "Save", submit });
}

/** @param {CollectionInfo} collection @param {ImageInfo} image */
export const askToEdit = (collection, image) =>
  edit(collection, [image.id], { title: `Edit ${nameOf(image)}`, metadata: image.metadata });

/** @param {CollectionInfo} collection @param {string[]} ids */
export const askToEditMany = (collection, ids) =>
  edit(collection, ids, {
    title: `Edit ${count(ids.length, nounOf(collection))}`,
    text: "These fields are set on each of them, or removed. Their other fields stay.",
  });

/** @param {CollectionInfo} collection @param {string[]} ids @param {string} [name] What to call them. */
export function askToDelete(collection, ids, name = count(ids.length, nounOf(collection))) {
  ask({
    title: `Delete ${name}?`,
    text: "The marks go too. An uploaded file is erased; an imported one stays in its folder.",
    action: "Delete",
    isDangerous: true,
    submit: async () => say(`Deleted ${count(await changeImages(collection, "delete", ids), nounOf(collection))}.`),
  });
}
