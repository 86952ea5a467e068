// Buttons, fields, tables and the like.

import { fill, h, prose } from "../base/dom.js";
import { asText } from "../base/format.js";
import { icon } from "./icons.js";

export function button(label, onclick, { kind = "plain", symbol, ...properties } = {}) {
  return h(`button.button.${kind}`, { type: "button", onclick, ...properties }, symbol && icon(symbol), label);
}

export function iconButton(symbol, label, onclick, properties = {}) {
  const named = { type: "button", "aria-label": label, title: label };
  return h(`button.icon-button.${symbol}`, { ...named, onclick, ...properties }, icon(symbol));
}

export function field(label, control, hint) {
  return h(".field", {}, h("label", {}, h("span", {}, label), control), hint && h("p.hint", {}, prose(hint)));
}

/** `choices` are values, or [value, label] pairs. */
export function select(properties, choices, chosen) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h(
    "select",
    properties,
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

export function pickFiles(properties, onFiles) {
  h("input", { type: "file", ...properties, onchange: (event) => onFiles([...event.target.files]) }).click();
}

export const badge = (text, tone = "neutral") => h(`span.badge.${tone}`, {}, text);

export const progress = (value, label) => h("progress", { value, max: 1, "aria-label": label });

export function heading(title, subtitle, ...actions) {
  const words = h("div", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle));
  return h(".heading", {}, words, h(".actions", {}, actions));
}

/** On a narrow screen each row becomes a card, whose cells show their column's title. */
export function table(titles, rows) {
  const head = titles.map((title) => h("th", { scope: "col" }, title || h("span.unseen", {}, "Actions")));
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell, at) => h("td", { "data-title": titles[at] }, cell)),
    ),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** A list of names and values. */
export function facts(entries, show = asText) {
  const rows = entries.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, show(value, name))));
  return fill(h("dl.facts"), rows);
}
