// Bars for what a search has learned, and for what made one result's score.

import { h } from "../base/dom.js";
import { percent } from "../base/format.js";
import { thumbnail } from "./thumbnail.js";

const GROUPS = { embedding: "Content", colour: "Colour", texture: "Texture", lens: "Lens" };
const EXAMPLES = {
  query: "Your query",
  relevant: "Marked relevant",
  irrelevant: "Marked irrelevant",
  direction: "Your words",
  background: "Typical images",
};

const groupName = (name) => GROUPS[name] ?? name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

/** `rows` are [label, value]. Bars are measured against `full`. */
function bars(rows, full, show) {
  const bar = ([label, value]) =>
    h(
      value < 0 ? "li.against" : "li",
      {},
      h("span.what", {}, label),
      h("span.track", {}, h("span", { "--share": Math.abs(value) / (full || 1) })),
      h("span.value", {}, show(value)),
    );
  return h("ul.bars", {}, rows.map(bar));
}

export function learnedBars({ groups }) {
  return bars(Object.entries(groups).map(([name, share]) => [groupName(name), share]), 1, percent);
}

export function explanationBars(collection, { groups, examples }) {
  const byGroup = new Map();
  for (const { group, part } of groups) byGroup.set(groupName(group), (byGroup.get(groupName(group)) ?? 0) + part);
  const byExample = examples
    .slice(0, 5)
    .map(({ kind, id, part }) => [[id !== null && thumbnail(collection, id), EXAMPLES[kind] ?? kind], part]);
  const full = Math.max(...[...byGroup, ...byExample].map(([, part]) => Math.abs(part)));
  const signed = (part) => `${part < 0 ? "−" : "+"}${Math.abs(part).toFixed(2)}`;
  return [
    h("p.caption", {}, "By feature"),
    bars([...byGroup], full, signed),
    h("p.caption", {}, "By example"),
    bars(byExample, full, signed),
  ];
}
