// The filter as chips. It lives in the address.

import { go, here } from "../../base/browser/address.js";
import { h } from "../../base/browser/dom.js";
import { isObject, visibly } from "../../base/browser/format.js";
import { button, iconButton } from "../common/controls.js";
import { notice } from "../common/notices.js";

export const TESTS = {
  in: "is",
  not_in: "is not",
  contains: "contains",
  prefix: "starts with",
  gte: "is at least",
  lte: "is at most",
};
/** @type {Record<string, string>} */
const WORDS = { ...TESTS, gt: "is above", lt: "is below" };

/** What an image has besides its fields. @type {Record<string, string>} */
export const BUILT_IN = { $id: "id", $added: "date added", $tag: "tag" };

/** @param {string} name */
const joins = (name) => name === "$or" || name === "$and";

/** @typedef {[field: string, test: string, operand: unknown]} Condition */

/** @param {Filter} filter @returns {Condition[]} */
const conditionsOf = (filter) =>
  Object.entries(filter).flatMap(([name, wanted]) =>
    Object.entries(isObject(wanted) ? wanted : { in: joins(name) ? wanted : [wanted] }).map(
      (test) => /** @type {Condition} */ ([name, ...test]),
    ),
  );

/** @param {Condition[]} conditions */
export function filterOf(conditions) {
  /** @type {Map<string, unknown>} */
  const filter = new Map();
  for (const [name, test, operand] of conditions)
    filter.set(name, joins(name) ? operand : { ...Object(filter.get(name)), [test]: operand });
  return Object.fromEntries(filter);
}

/** @param {Condition[]} conditions */
const apply = (conditions) => go({ ...here(), filter: filterOf(conditions) });

/** Make the condition for a folder and all that is below it. @param {string} folder @returns {Condition} */
export const inFolder = (folder) => ["path", "prefix", `${folder}/`];

/**
 * Add a condition. A second "is" on a field allows either value; a second bound takes the place of the first.
 * @param {Filter} filter @param {Condition} condition
 */
export function addCondition(filter, [name, test, operand]) {
  const conditions = conditionsOf(filter);
  const earlier = conditions.find((condition) => condition[0] === name && condition[1] === test)?.[2];
  apply([...conditions, [name, test, Array.isArray(earlier) ? [...new Set([earlier, operand].flat())] : operand]]);
}

/** Let the images that meet a condition pass too. @param {Filter} filter @param {Condition} condition */
export function addAlternative(filter, condition) {
  const earlier = Array.isArray(filter.$or) && Object.keys(filter).length === 1 ? filter.$or : [filter];
  apply([["$or", "in", [...earlier, filterOf([condition])]]]);
}

/** @param {Condition} condition @returns {string} */
function inWords([name, test, operand]) {
  if (joins(name)) {
    const branches = [operand].flat().map((each) => conditionsOf(isObject(each) ? each : {}));
    const texts = branches.map((all) => {
      const text = all.map((each) => (joins(each[0]) ? `(${inWords(each)})` : inWords(each))).join(" and ");
      return all.length > 1 ? `(${text})` : text || "anything";
    });
    return texts.join(name === "$or" ? ", or " : " and ");
  }
  const values = [...new Set([operand].flat().map(visibly))].join(" or ");
  const isFolder = name === "path" && test === "prefix" && values.endsWith("/");
  return isFolder
    ? `folder is ${values.slice(0, -1)} or below`
    : `${Object.hasOwn(BUILT_IN, name) ? BUILT_IN[name] : name} ${WORDS[test] ?? test} ${values}`;
}

/** @param {Filter} filter */
export function filterChips(filter) {
  const conditions = conditionsOf(filter);
  const chips = conditions.map((condition) => {
    const text = inWords(condition);
    const drop = () => apply(conditions.filter((other) => other !== condition));
    return h("li.chip", {}, h("span", {}, text), iconButton("no", `Remove the filter: ${text}`, drop));
  });
  return chips.length > 0 && h("ul.chips", { "aria-label": "Filters" }, chips);
}

/** @param {Filter} filter */
export const isFiltering = (filter) => Object.keys(filter).length > 0;

export function nothingPasses() {
  const clear = button("Clear the filter", () => apply([]), { kind: "primary" });
  return notice("filter", "Nothing passes this filter", "Loosen it, or clear it.", clear);
}
