// The form that adds a condition to the filter. It offers the collection's fields and values, with their counts.

import { fill, h } from "../../base/browser/dom.js";
import { asText, figure, visibly } from "../../base/browser/format.js";
import { listImages, passing, readFacets } from "../../base/service/images.js";
import { Problem } from "../../base/service/problems.js";
import { announce, keepLoading } from "../../base/service/store.js";
import { readTags } from "../../base/service/tags.js";
import { button, field, select } from "../common/controls.js";
import { ask } from "../common/dialogs.js";
import { addAlternative, addCondition, BUILT_IN, filterOf, inFolder, isFiltering, TESTS } from "./filters.js";

const OFFERED = 40;

/** @param {unknown} value */
const folded = (value) => asText(value).trim().toLowerCase();

/** @param {CollectionInfo} collection @param {Filter} filter */
export function filterButton(collection, filter) {
  const open = async () => new ConditionForm(collection, filter, await readFacets(collection, {}, { limit: 1 })).open();
  return button("Filter", open, { symbol: "filter" });
}

/** Make buttons for values, each with its count. @param {ValueCount[]} values @param {(text: string) => void} choose */
const choices = (values, choose) =>
  values.map(({ value, count }) =>
    button([h("span", {}, visibly(value)), " ", h("span.muted", {}, figure(count))], () => choose(asText(value)), {
      kind: "choice",
    }),
  );

class ConditionForm {
  #field = h("input", { required: true, autocomplete: "off", oninput: announce });
  #test = select({ onchange: announce }, Object.entries(TESTS));
  #value = h("input", { required: true, autocomplete: "off", oninput: announce });
  #join = select({ onchange: announce }, [
    ["and", "Must hold as well as the filter so far"],
    ["or", "May hold instead of the filter so far"],
  ]);
  #fields = h(".choices");
  #values = h(".choices");

  /** @param {CollectionInfo} collection @param {Filter} filter @param {Facets} facets Of the whole collection. */
  constructor(collection, filter, { fields, folders, counted }) {
    this.collection = collection;
    this.filter = filter;
    this.hasFolders = folders.length > 0;
    this.known = fields.map(({ name, count }) => ({ value: name, count }));
    const paths = this.known.find(({ value }) => value === "path");
    if (paths && this.hasFolders && !fields.some(({ name }) => name === "folder"))
      this.known.unshift({ ...paths, value: "folder" });
    this.known.push(...Object.keys(BUILT_IN).map((value) => ({ value, count: counted })));
  }

  open() {
    ask({
      title: "Add a filter",
      action: "Apply",
      fields: (signal) => {
        keepLoading(
          signal,
          () => [this.#field.value, this.#test.value, this.#value.value, this.#join.value],
          () => this.#offer(),
        );
        return [
          field("Field", this.#field, this.#fields),
          field("Test", this.#test),
          field("Value", this.#value, this.#values),
          isFiltering(this.filter) && field("Combine", this.#join),
        ];
      },
      submit: async () => {
        const condition = await this.#condition();
        // The service judges these names and their values, and its refusal is shown in the form.
        if (condition[0].startsWith("$")) await listImages(passing(this.collection, filterOf([condition])), 1);
        (this.#join.value === "or" ? addAlternative : addCondition)(this.filter, condition);
      },
    });
  }

  get #isKnown() {
    return this.known.some(({ value }) => value === this.#field.value);
  }

  /** "Folder is" takes in what is below the folder. */
  get #isFolder() {
    return this.hasFolders && this.#field.value === "folder" && this.#test.value === "in";
  }

  /** Count the field's values that hold `contains`, among the images that pass the other conditions. @param {string} contains */
  async #count(contains) {
    if (this.#field.value === "$tag") {
      const tags = (await readTags(this.collection)).filter(({ name }) => folded(name).includes(folded(contains)));
      return { total: 0, counted: 0, values: tags.map(({ name, count }) => ({ value: name, count })) };
    }
    const name = this.#isFolder ? "path" : this.#field.value;
    const others = Object.fromEntries(
      Object.entries(this.#join.value === "or" ? {} : this.filter).filter(([other]) => other !== name),
    );
    const facets = await readFacets(this.collection, others, { field: name, contains, limit: OFFERED });
    return { ...facets, values: name === this.#field.value ? (facets.fields[0]?.values ?? []) : facets.folders };
  }

  async #offer() {
    const fields = this.known.filter(({ value }) => folded(value).includes(folded(this.#field.value)));
    fill(
      this.#fields,
      !this.#isKnown &&
        choices(fields, (name) => {
          this.#field.value = name;
          this.#value.focus();
          announce();
        }),
    );
    if (!this.#isKnown) return fill(this.#values);
    if (this.#field.value === "$added")
      return fill(this.#values, h("p.hint", {}, "A date is written 2024-07 or 2024-07-31, in UTC."));
    const { values, total, counted } = await this.#count(this.#value.value);
    const notes = [
      this.#isFolder && "A folder includes those below it.",
      counted < total && `Counted in a sample of ${figure(counted)}.`,
      this.#test.value.endsWith("te") && "A date is written 2024-07 or 2024-07-31.",
    ];
    const choose = (/** @type {string} */ text) => {
      Object.assign(this.#value, { value: text, required: false }).form?.requestSubmit();
    };
    fill(this.#values, choices(values, choose), h("p.hint", {}, notes.filter(Boolean).join(" ")));
  }

  /** Read the form. It is refused if it misses a field or a value only by case or spaces. @returns {Promise<import("./filters.js").Condition>} */
  async #condition() {
    const [name, test] = [this.#field.value, this.#test.value];
    const text = this.#isFolder ? this.#value.value.replace(/\/$/, "") : this.#value.value;
    if (!this.#isKnown)
      refuseNearMiss(`the field “${name}”`, this.known.find(({ value }) => folded(value) === folded(name))?.value);
    if (test === "contains") return [name, test, text];
    if (name.match(/^\$(id|added|tag)$/)) return [name, test, test.endsWith("in") ? [text.trim()] : text.trim()];
    const isBound = test === "gte" || test === "lte";
    const seen = (await this.#count(isBound ? "" : text)).values.map(({ value }) => value);
    const literal = /^(true|false|null|-?(0|[1-9]\d{0,14})(\.\d+)?)$/.test(text.trim()) ? JSON.parse(text) : text;
    if (isBound)
      return [
        name,
        test,
        typeof literal === "number" && !seen.some((value) => typeof value === "string") ? literal : text.trim(),
      ];
    const parts = seen.map((value) => (test === "prefix" ? asText(value).slice(0, text.trim().length) : value));
    const matches = (/** @type {unknown} */ value) =>
      test === "prefix" ? asText(value).startsWith(text) : value === text || value === literal;
    if (!seen.some(matches))
      refuseNearMiss(
        `the ${name} “${text}”`,
        parts.find((part) => folded(part) === folded(text)),
      );
    if (this.#isFolder) return inFolder(text);
    // "2019" may be a number or a folder's name, so "is" takes both.
    return [name, test, test === "prefix" ? text : [...new Set([text, literal])]];
  }
}

/** @param {string} typed @param {unknown} near What differs from it only by case or spaces, if anything does. */
function refuseNearMiss(typed, near) {
  if (near === undefined) return;
  throw new Problem(`No image has ${typed}. Did you mean “${asText(near)}”? Case and spaces count.`);
}
