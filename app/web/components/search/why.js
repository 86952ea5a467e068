// Bars for what a search has learned, and for what made one result's score.

import { h } from "../../base/browser/dom.js";
import { matchesOf, percent } from "../../base/browser/format.js";
import { facts } from "../common/controls.js";
import { thumbnail } from "../gallery/thumbnail.js";

/** Users think of colour, not of four ways to measure it, so feature groups are shown by family. @type {[RegExp, string][]} */
const FAMILIES = [
  [/neighbours/, "Clusters"],
  [/embedding/, "Content"],
  [/colour/, "Colour"],
  [/pattern|gradients|wavelet|edges/, "Texture"],
];
/** @type {Record<string, string>} */
const EXAMPLES = {
  query: "Your query",
  relevant: "Marked relevant",
  irrelevant: "Marked irrelevant",
  direction: "Your words",
  neighbours: "The best matches",
  keywords: "Your keywords",
  verified: "The very same thing",
  background: "Typical images",
};

/** Sum values by family, the largest first. @param {[string, number][]} values Each with its group. */
function byFamily(values) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const [group, value] of values) {
    const own = group[0].toUpperCase() + group.slice(1).replaceAll("_", " ");
    const family = FAMILIES.find(([pattern]) => pattern.test(group))?.[1] ?? own;
    sums.set(family, (sums.get(family) ?? 0) + value);
  }
  return [...sums].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
}

/** @param {[Child, number][]} rows @param {(value: number) => string} show @param {number} full A whole bar. */
function bars(rows, show, full = Math.max(...rows.map(([, value]) => Math.abs(value)))) {
  const bar = (/** @type {[Child, number]} */ [label, value]) =>
    h(
      value < 0 ? "li.against" : "li",
      {},
      h("span.what", {}, label),
      h("span.track", {}, h("span", { "--share": Math.abs(value) / (full || 1) })),
      h("span.value", {}, show(value)),
    );
  return h("ul.bars", {}, rows.map(bar));
}

/** @param {NonNullable<Page["learned"]>} learned */
export function learnedBars({ groups }) {
  return bars(
    byFamily(Object.entries(groups)).filter(([, share]) => share >= 0.005),
    percent,
    1,
  );
}

/** What the outline of a detail search means. @param {Shown} result */
export const foundPart = ({ box, verified }) =>
  box &&
  h(
    "p.muted",
    {},
    verified
      ? "The outlined part is verified as the very same thing."
      : "The outlined part is the most alike. It is not verified as the very same thing.",
  );

/** The fields in which a result has the keywords. @param {Shown} result */
export const matchedFields = (result) => result.matched && facts(matchesOf(result));

/** @param {CollectionInfo} collection @param {Explanation} explanation */
export function explanationBars(collection, { groups, examples }) {
  /** @param {Explanation["examples"][number]} example */
  const label = ({ kind, id }) => [id !== null && thumbnail(collection, id), EXAMPLES[kind] ?? kind];
  const signed = (/** @type {number} */ part) => `${part < 0 ? "−" : "+"}${Math.abs(part).toFixed(2)}`;
  return [
    h("p.caption", {}, "By feature"),
    bars(byFamily(groups.map(({ group, part }) => [group, part])), signed),
    h("p.caption", {}, "By example"),
    bars(
      examples.slice(0, 5).map((example) => [label(example), example.part]),
      signed,
    ),
  ];
}
