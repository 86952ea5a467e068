// The forms that make, fill, rename and delete tags and albums.

import { go } from "../../base/browser/address.js";
import { fill, h } from "../../base/browser/dom.js";
import { asText, count, figure } from "../../base/browser/format.js";
import { readFacets } from "../../base/service/images.js";
import { Problem } from "../../base/service/problems.js";
import { latest, reporting, say } from "../../base/service/store.js";
import { markTag, readTags, writeTag } from "../../base/service/tags.js";
import { field, select } from "../common/controls.js";
import { ask, textOf } from "../common/dialogs.js";

const MOST_VALUES = 200;
const MOST_EXAMPLES = 1000;
const MOST_MARKS = 10_000;

/** The address of a review. @param {CollectionInfo} collection @param {string[]} tags @returns {Place} */
export const reviewOf = (collection, tags, sort = "doubtful") => ({
  view: "review",
  collection: collection.name,
  tags,
  sort,
});

const nameInput = (value = "") =>
  h("input", { name: "name", required: true, maxlength: 100, autocomplete: "off", value: value.slice(0, 100) });

/** @param {FormData} form */
function nameIn(form) {
  const name = textOf(form, "name").trim();
  if (/[/\\]|^\.{0,2}$/.test(name)) throw new Problem("A name needs more than dots, and cannot hold a slash.");
  return name;
}

/** @param {CollectionInfo} collection @param {FormData} form @param {object} definition */
const create = (collection, form, definition) =>
  writeTag(collection, "PUT", nameIn(form), { ...definition, new: true });

/** @param {CollectionInfo} collection @param {SearchInfo} search */
export function askToSaveSearch(collection, { search_id, text }) {
  ask({
    title: "Save as a tag",
    text: "The tag decides on every image, new ones too, and says how many are left to find. Further marks improve it.",
    fields: () => field("Name", nameInput(text ?? "")),
    action: "Save",
    submit: async (form) => say(`Saved the tag ${(await create(collection, form, { search_id })).name}.`),
  });
}

/** Start a tag from words, or from a value of a field. @param {CollectionInfo} collection */
export async function askForNewTag(collection) {
  const { fields } = await readFacets(collection, {}, { limit: 1 });
  const usable = fields.filter(({ count: size, distinct }) => distinct < size);
  const sources = [
    ...(latest(collection).reads_text ? [["", "Words"]] : []),
    ...usable.map(({ name, distinct }) => [name, `The field ${name}, with ${count(distinct, "value")}`]),
  ];
  if (!sources.length) throw new Problem("Start from a search with Save as tag, or select pictures and press Tag.");
  const [source, detail, name] = [select({ name: "field" }, sources), h("div"), nameInput()];
  /** The name follows the choice until the user types one. @param {HTMLInputElement | HTMLSelectElement} control */
  function suggestName(control) {
    const text = control instanceof HTMLSelectElement ? asText(JSON.parse(control.value || '""')) : control.value;
    name.defaultValue = text.replace(/[/\\]/g, " ").slice(0, 100);
  }
  async function showDetail() {
    const chosen = source.value;
    const facets = chosen ? await readFacets(collection, {}, { field: chosen, limit: MOST_VALUES }) : null;
    if (chosen !== source.value) return;
    const values = facets?.fields[0]?.values.map((each) => [
      JSON.stringify(each.value),
      `${asText(each.value)} (${figure(each.count)})`,
    ]);
    const control = values ? select({ name: "value" }, values) : h("input", { name: "text", required: true });
    control.oninput = () => suggestName(control);
    suggestName(control);
    const hint = values && "Images with another value are not members. The tag decides on those without one.";
    fill(detail, field(values ? "Value" : "Words", control, hint));
  }
  source.onchange = reporting(showDetail);
  await showDetail();
  ask({
    title: "New tag",
    text: "You can also save a search as a tag, or select pictures and press Tag.",
    fields: () => [field("Start from", source), detail, field("Name", name)],
    action: "Create",
    async submit(form) {
      const from = textOf(form, "field");
      const start = from ? { field: from, value: JSON.parse(textOf(form, "value")) } : { text: textOf(form, "text") };
      const tag = await create(collection, form, start);
      await go(reviewOf(collection, [tag.name], from ? "suspect" : "sample"));
    },
  });
}

/** Put a selection in a new or an existing tag or album, or take it out. @param {CollectionInfo} collection @param {string[]} ids */
export async function askToTag(collection, ids) {
  const tags = await readTags(collection);
  const target = select({}, [
    ["album", "A new album, of only these"],
    ["like", "A new tag, which finds more like these"],
    ...tags.map(({ name, album }, at) => [String(at), `The ${album ? "album" : "tag"} ${name}`]),
  ]);
  const verdict = select({}, [
    ["relevant", "Add them"],
    ["irrelevant", "Take them out"],
  ]);
  const [rest, name] = [h("div"), nameInput()];
  const chosen = () => tags[Number(target.value)];
  target.onchange = () => fill(rest, chosen() ? field("Do", verdict) : field("Name", name));
  ask({
    title: `Tag ${count(ids.length, "image")}`,
    fields: () => [field("Tag or album", target), fill(rest, field("Name", name))],
    action: "Save",
    async submit(form) {
      const tag = chosen();
      if (ids.length > MOST_MARKS) throw new Problem(`Tag up to ${figure(MOST_MARKS)} images at once.`);
      if (!tag) {
        const [start, others] =
          target.value === "like" ? [ids.slice(0, MOST_EXAMPLES), ids.slice(MOST_EXAMPLES)] : [ids, []];
        const made = await create(collection, form, { [target.value]: start });
        if (others.length) await markTag(collection, made, { relevant: others });
        return say(`Saved ${made.name} under Tags.`);
      }
      const isAdded = verdict.value === "relevant";
      await markTag(collection, tag, { [!isAdded && tag.album ? "unmark" : verdict.value]: ids });
      say(`${count(ids.length, "image")} ${isAdded ? "added to" : "taken out of"} ${tag.name}.`);
    },
  });
}

/** @param {CollectionInfo} collection @param {TagInfo} tag */
export function askToRename(collection, tag) {
  ask({
    title: `Rename ${tag.name}`,
    text: "Filters that have the old name stop working.",
    fields: () => field("Name", nameInput(tag.name)),
    action: "Rename",
    submit: (form) => writeTag(collection, "PATCH", tag.name, { name: nameIn(form) }),
  });
}

/** @param {CollectionInfo} collection @param {TagInfo} tag */
export function askToDeleteTag(collection, { name, album }) {
  ask({
    title: `Delete the ${album ? "album" : "tag"} ${name}?`,
    text: `No image is deleted. ${album ? "The list of its images goes for good." : "Its marks stay, as a saved search."}`,
    action: "Delete",
    isDangerous: true,
    submit: () => writeTag(collection, "DELETE", name),
  });
}
