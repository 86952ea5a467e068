// The filter as chips, and the form that adds a condition. The filter lives in the address.

import { go, here } from "../base/address.js";
import { h } from "../base/dom.js";
import { asText, fieldsOf } from "../base/format.js";
import { button, field, iconButton, select } from "./controls.js";
import { ask } from "./dialogs.js";

const TESTS = { in: "is", not_in: "is not", prefix: "starts with", gte: "is at least", lte: "is at most" };
const WORDS = { ...TESTS, gt: "is above", lt: "is below" };

/** A filter as [field, test, operand] triples. */
const conditionsOf = (filter) =>
  Object.entries(filter ?? {}).flatMap(([name, wanted]) =>
    wanted?.constructor === Object ? Object.entries(wanted).map((test) => [name, ...test]) : [[name, "in", [wanted]]],
  );

function apply(conditions) {
  const filter = new Map();
  for (const [name, test, operand] of conditions) filter.set(name, { ...filter.get(name), [test]: operand });
  go({ ...here(), filter: Object.fromEntries(filter) });
}

/** A second "is" on a field allows either value; a second bound takes the place of the first. */
export function addCondition(filter, name, test, operand) {
  const conditions = conditionsOf(filter);
  const earlier = conditions.find((condition) => condition[0] === name && condition[1] === test)?.[2];
  apply([...conditions, [name, test, Array.isArray(earlier) ? [...new Set([...earlier, ...operand])] : operand]]);
}

export function filterChips(filter) {
  const conditions = conditionsOf(filter);
  const chips = conditions.map((condition) => {
    const [name, test, operand] = condition;
    const values = [...new Set([operand].flat().map(asText))].join(" or ");
    const text = `${name} ${WORDS[test] ?? test} ${values}`;
    const drop = () => apply(conditions.filter((other) => other !== condition));
    return h("li.chip", {}, h("span", {}, text), iconButton("no", `Remove the filter: ${text}`, drop));
  });
  return chips.length > 0 && h("ul.chips", { "aria-label": "Filters" }, chips);
}

export const clearFilterButton = () => button("Clear the filter", () => apply([]), { kind: "primary" });

/** Fields and values are suggested from `images()`, those that are loaded; any other can be typed. */
export function filterButton(filter, images) {
  return button("Filter", () => askForCondition(filter, images().slice(-2000).map(fieldsOf)), { symbol: "filter" });
}

function askForCondition(filter, records) {
  const options = (values) =>
    [...new Set(values)]
      .sort()
      .slice(0, 200)
      .map((value) => h("option", { value }));
  const valuesOf = (name) => records.filter((record) => Object.hasOwn(record, name)).flatMap((record) => record[name]);
  const values = h("datalist", { id: "filter-values" });
  const oninput = (event) => values.replaceChildren(...options(valuesOf(event.target.value).map(asText)));
  const input = (name, more) =>
    h("input", { name, list: `filter-${name}s`, required: true, autocomplete: "off", ...more });
  ask({
    title: "Add a filter",
    action: "Apply",
    fields: [
      field(
        "Field",
        input("field", { oninput }),
        "Any field of the metadata, or `taken`, `camera`, `format`, `width`…",
      ),
      field("Test", select({ name: "test" }, Object.entries(TESTS))),
      field("Value", input("value"), "A date is written `2024-07` or `2024-07-31`."),
      h("datalist", { id: "filter-fields" }, options(records.flatMap(Object.keys))),
      values,
    ],
    submit(form) {
      const [name, test, text] = ["field", "test", "value"].map((key) => form.get(key));
      addCondition(filter, name, test, operandOf(test, text, valuesOf(name)));
    },
  });
}

/** "2019" may be a number or a folder's name: "is" takes both, and a bound follows the values seen. */
function operandOf(test, text, seen) {
  const literal = /^(true|false|null|-?(0|[1-9]\d{0,14})(\.\d+)?)$/.test(text) ? JSON.parse(text) : text;
  if (test.endsWith("in")) return [...new Set([text, literal])];
  const isText = test === "prefix" || typeof literal !== "number" || seen.some((value) => typeof value === "string");
  return isText ? text : literal;
}
