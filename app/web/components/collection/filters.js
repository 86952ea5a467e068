// The filter as chips. It lives in the address.

import { go, here } from "../../base/browser/address.js";
import { h } from "../../base/browser/dom.js";
import { isObject, visibly } from "../../base/browser/format.js";
import { button, iconButton } from "../common/controls.js";
import { notice } from "../common/notices.js";

export const TESTS = { in: "is", not_in: "is not", prefix: "starts with", gte: "is at least", lte: "is at most" };
/** @type {Record<string, string>} */
const WORDS = { ...TESTS, gt: "is above", lt: "is below" };

/** @typedef {[field: string, test: string, operand: unknown]} Condition */

/** @param {Filter} filter @returns {Condition[]} */
const conditionsOf = (filter) =>
  Object.entries(filter).flatMap(([name, wanted]) =>
    Object.entries(isObject(wanted) ? wanted : { in: [wanted] }).map(
      (test) => /** @type {Condition} */ ([name, ...test]),
    ),
  );

/** @param {Condition[]} conditions */
function apply(conditions) {
  /** @type {Map<string, object>} */
  const filter = new Map();
  for (const [name, test, operand] of conditions) filter.set(name, { ...filter.get(name), [test]: operand });
  go({ ...here(), filter: Object.fromEntries(filter) });
}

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

/** @param {Condition} condition */
function inWords([name, test, operand]) {
  const values = [...new Set([operand].flat().map(visibly))].join(" or ");
  const isFolder = name === "path" && test === "prefix" && values.endsWith("/");
  return isFolder ? `folder is ${values.slice(0, -1)} or below` : `${name} ${WORDS[test] ?? test} ${values}`;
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
