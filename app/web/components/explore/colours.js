// Colouring the map's points: a colour for each group or common value, or a ramp for numbers.

import { h } from "../../base/browser/dom.js";
import { asText, figure, percent, visibly } from "../../base/browser/format.js";

const STEPS = 24;
const MOST_VALUES = 20;
const NEUTRAL = "oklch(0.65 0 0 / 0.45)";
const DATE = /^\d{4}-\d\d-\d\d/;

/**
 * @typedef {object} Scale
 * @property {string[]} colours Later ones are drawn over earlier ones. The first is for what has no value.
 * @property {(value: unknown) => number} indexOf
 * @property {{value: unknown, label: string, size: string, index: number}[]} [entries] The legend of categories.
 * @property {[string, string]} [ends] The legend of a ramp.
 */

/** Make the scale of these categories. @param {{value: unknown, label: string, size: string}[]} listed @returns {Scale} */
export function categories(listed) {
  const entries = listed.map((entry, at) => ({ ...entry, index: at + 1 }));
  const indices = new Map(entries.map(({ value, index }) => [value, index]));
  // Steps of the golden angle keep any run of hues far apart.
  const colours = entries.map((_, at) => `oklch(${[0.62, 0.74, 0.55][at % 3]} 0.15 ${(265 + 137.5 * at) % 360})`);
  return { colours: [NEUTRAL, ...colours], indexOf: (value) => indices.get(value) ?? 0, entries };
}

/** Make the scale from 0 to 1. */
export const probabilities = () => ramp([0, 0, 1, 1], Number, percent, false);

/** Choose a scale for the values of a sample. @param {unknown[]} values @param {boolean} areScores @returns {Scale} */
export function scaleFor(values, areScores) {
  const present = values.filter((value) => value !== null);
  /** @type {Map<unknown, number>} */
  const sizes = new Map();
  for (const value of present) sizes.set(value, (sizes.get(value) ?? 0) + 1);
  if (areScores || sizes.size > MOST_VALUES / 2) {
    if (present.every((value) => typeof value === "number"))
      return ramp(present, Number, (number) => figure(Number(number.toPrecision(3))), areScores);
    if (present.every((value) => DATE.test(asText(value)) && Date.parse(asText(value))))
      return ramp(present, Date.parse, (time) => new Date(time).toISOString().slice(0, 10), false);
  }
  const common = [...sizes].sort((a, b) => b[1] - a[1]).slice(0, MOST_VALUES);
  // Shares, as a sample's counts are not the collection's.
  const share = (/** @type {number} */ size) => `${Number(((100 * size) / values.length).toPrecision(2))}%`;
  return categories(common.map(([value, size]) => ({ value, label: visibly(value), size: share(size) })));
}

/**
 * Make a ramp that stray values do not stretch. That of scores spends its colours on the upper half, up to the best.
 * @param {unknown[]} values @param {(text: string) => number} parse @param {(number: number) => string} format
 * @param {boolean} areScores @returns {Scale}
 */
function ramp(values, parse, format, areScores) {
  const sorted = Float64Array.from(values, (value) => parse(String(value))).sort();
  const quantile = (/** @type {number} */ share) => sorted[Math.floor(share * (sorted.length - 1))] ?? 0;
  const [low, high] = (areScores ? [0.5, 0.999] : [0.02, 0.98]).map(quantile);
  const colours = Array.from({ length: STEPS }, (_, at) => {
    const share = at / (STEPS - 1);
    return `oklch(${0.62 + 0.1 * share} ${0.05 + 0.15 * Math.sqrt(share)} ${250 + 160 * share})`;
  });
  /** @param {unknown} value */
  function indexOf(value) {
    const share = (parse(String(value)) - low) / (high - low || 1e-9);
    return Number.isNaN(share) ? 0 : 1 + Math.round((STEPS - 1) * Math.min(1, Math.max(0, share)));
  }
  return { colours: [NEUTRAL, ...colours], indexOf, ends: [format(low), format(high)] };
}

/**
 * Make a scale's legend.
 * @param {Scale} scale @param {{highlight: (index: number | null) => void, choose: (value: unknown) => unknown}} on
 */
export function legend({ colours, entries = [], ends }, { highlight, choose }) {
  if (ends) {
    const bar = h("span", { "--colours": colours.slice(1).join() });
    return h("p.ramp", {}, bar, h("span", {}, ends[0]), h("span", {}, ends[1]));
  }
  const rows = entries.map(({ value, label, size, index }) => {
    const [on, off] = [() => highlight(index), () => highlight(null)];
    const events = { onpointerenter: on, onfocus: on, onpointerleave: off, onblur: off, onclick: () => choose(value) };
    const parts = [h("i", { "--colour": colours[index] }), h("span", {}, label), " ", h("span.muted", {}, size)];
    return h("li", {}, h("button", { type: "button", title: label, ...events }, parts));
  });
  return rows.length ? h("ul.legend", {}, rows) : h("p.hint", {}, "None of these images has a value.");
}
