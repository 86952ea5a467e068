// Calls on a collection's tags, and their figures in words.

import { figure, percent } from "../browser/format.js";
import { collectionPath, get, post, searchPath } from "./api.js";
import { announce, write } from "./store.js";

let edits = 0;

/** Count this tab's changes to tags. They have no change number, so what shows them follows this. */
export const tagEdits = () => edits;

/** @param {{name: string}} collection @param {string} name */
export const tagPath = (collection, name) => `${collectionPath(collection)}/tags/${encodeURIComponent(name)}`;

/** @param {CollectionInfo} collection */
export const readTags = async (collection) =>
  /** @type {Items<TagInfo>} */ (await get(`${collectionPath(collection)}/tags`)).items;

/**
 * Make, rename or delete a tag.
 * @param {CollectionInfo} collection @param {"PUT" | "PATCH" | "DELETE"} method @param {string} name
 * @param {object} [body] @returns {Promise<TagInfo>}
 */
export const writeTag = (collection, method, name, body) =>
  write(method, tagPath(collection, name), body).finally(noteEdit);

/**
 * Store marks in a tag's search at once.
 * @param {CollectionInfo} collection @param {TagInfo} tag @param {Partial<Record<Mark | "unmark", string[]>>} marks
 */
export const markTag = (collection, tag, marks) =>
  post(`${searchPath(collection, tag.search_id)}/marks`, marks).finally(noteEdit);

function noteEdit() {
  edits += 1;
  announce();
}

/** Say how many members are not marked yet. @param {TagInfo} tag */
export function leftInWords({ remaining: { estimate, low, high } }) {
  if (!high) return "None are left to find";
  return `About ${figure(estimate)} more, between ${figure(low)} and ${figure(high)}`;
}

/** Say what a tag applies to, and how far that can be trusted. @param {TagInfo} tag */
export function foundInWords({ count, relevant, precision }) {
  const known = `${figure(relevant)} confirmed`;
  if (precision === null) return known;
  return `${known}, and ${figure(count - relevant)} found by the tag, of which about ${percent(precision)} are right`;
}
