// Buttons, fields, tables and the like.

import { fill, h, keyedList, prose } from "../../base/browser/dom.js";
import { reporting, watch } from "../../base/service/store.js";
import { icon } from "./icons.js";

/** @import { IconName } from "./icons.js" */

/** Wrap a handler, so that it reports its problems and does not run twice at once. @param {() => unknown} work */
function once(work) {
  return reporting(async (/** @type {Event} */ event) => {
    const control = /** @type {HTMLElement} */ (event.currentTarget);
    const result = control.ariaBusy ? null : work();
    if (!(result instanceof Promise)) return;
    control.ariaBusy = "true";
    await result.finally(() => control.removeAttribute("aria-busy"));
  });
}

/** @param {Child} label @param {(() => unknown) | null} onclick @param {Properties & {kind?: string, symbol?: IconName}} [options] */
export function button(label, onclick, { kind = "plain", symbol, ...properties } = {}) {
  const own = { type: "button", onclick: onclick ? once(onclick) : undefined };
  return h(`button.button.${kind}`, { ...own, ...properties }, symbol && icon(symbol), label);
}

/** @param {IconName} symbol @param {string} label @param {() => unknown} onclick @param {Properties} [properties] */
export function iconButton(symbol, label, onclick, properties = {}) {
  const own = { type: "button", "aria-label": label, title: label, onclick: once(onclick) };
  return h(`button.icon-button.${symbol}`, { ...own, ...properties }, icon(symbol));
}

/** @param {string} label @param {HTMLElement} control @param {string | HTMLElement} [hint] */
export function field(label, control, hint) {
  const below = typeof hint === "string" ? h("p.hint", {}, prose(hint)) : hint;
  return h(".field", {}, h("label", {}, h("span", {}, label), control), below);
}

/** @param {Properties} properties @param {(string | string[])[]} choices Values, or [value, label] pairs. @param {string} [chosen] */
export function select(properties, choices, chosen) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  const options = pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
  return h("select", properties, options);
}

/** @param {Properties} properties @param {(files: File[]) => unknown} onFiles */
export function pickFiles(properties, onFiles) {
  const input = h("input", { type: "file", ...properties });
  input.onchange = reporting(() => onFiles([...(input.files ?? [])]));
  input.click();
}

/** @param {string} text */
export const badge = (text, tone = "neutral") => h(`span.badge.${tone}`, {}, text);

/** @param {number} value @param {string} label */
export const progress = (value, label) => h("progress", { value, max: 1, "aria-label": label });

/** @param {string} title @param {Child} subtitle @param {Child[]} actions */
export function heading(title, subtitle, ...actions) {
  const words = h("div", {}, h("h1", {}, title), subtitle && h("p.muted", {}, subtitle));
  return h(".heading", {}, words, h(".actions", {}, actions));
}

/**
 * Make an element that shows a part of the state, and keeps up with it.
 * @template T @param {AbortSignal | undefined} signal @param {() => T} part @param {(value: T) => Child} render
 */
export function live(signal, part, render) {
  const element = h("span.live");
  watch(signal, part, (value) => fill(element, render(value)));
  return element;
}

/** On a narrow screen each row becomes a card, whose cells show their column's title. @param {string[]} titles @param {Child[][]} rows */
export function table(titles, rows) {
  const head = titles.map((title) => h("th", { scope: "col" }, title || h("span.unseen", {}, "Actions")));
  const body = rows.map((cells) => row(titles, cells));
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** @param {string[]} titles @param {Child[]} cells */
const row = (titles, cells) =>
  fill(
    h("tr"),
    cells.map((cell, at) => h("td", { "data-title": titles[at] }, cell)),
  );

/**
 * Make a table that keeps up with a list, and shows `empty` in its place while that has no items.
 * @template T @param {AbortSignal} signal
 * @param {{titles: string[], items: () => T[], cells: (item: T) => Child[], keyOf?: (item: T) => unknown, empty: HTMLElement}} how
 */
export function liveTable(signal, { titles, items, cells, keyOf, empty }) {
  const inner = table(titles, []);
  const card = h(".card.flush", {}, inner);
  const element = h("div");
  const show = keyedList(inner.tBodies[0], (/** @type {T} */ item) => row(titles, cells(item)), keyOf);
  watch(signal, items, (now) => {
    show(now);
    const content = now.length ? card : empty;
    if (element.firstChild !== content) fill(element, content);
  });
  return element;
}

/** Make a list of names and values. @param {[string, Child][]} entries */
export function facts(entries) {
  const rows = entries.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl.facts", {}, rows);
}
