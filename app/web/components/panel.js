// Beside a search's results: its query, its marks, and what has been learned from them.

import { fill, h, prose } from "../base/dom.js";
import { count } from "../base/format.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";
import { thumbnail } from "./thumbnail.js";
import { learnedBars } from "./why.js";

const KINDS = { relevant: "Relevant", irrelevant: "Irrelevant" };

export class Panel {
  #learned = h("section.learned");
  #marks = h("section.marked");
  #tally = h("span.tally");
  #undo = button("Undo", () => this.marking.undo(), { symbol: "undo" });
  #toggle = button([this.#tally, icon("forward")], () => this.#expand(), { kind: "toggle", "aria-expanded": "false" });
  #chips = new Map();

  constructor(collection, marking, query) {
    Object.assign(this, { collection, marking });
    const body = h(".panel-body", {}, h("section", {}, h("h2", {}, "Query"), query), this.#learned, this.#marks);
    this.element = h("aside.panel", { "aria-label": "This search" }, h(".panel-bar", {}, this.#toggle, this.#undo), body);
  }

  update() {
    const { marks, learned, canUndo } = this.marking;
    const idsOf = (kind) => [...marks.keys()].filter((id) => marks.get(id) === kind);
    const hadFocus = this.#marks.contains(document.activeElement);
    this.#undo.ariaDisabled = !canUndo;
    fill(this.#tally, marks.size ? count(marks.size, "mark") : "No marks yet");
    fill(
      this.#learned,
      learned && [
        h("h2", {}, marks.size ? "What it has learned" : "What counts so far"),
        learnedBars(learned),
        marks.size > 0 && h("p.hint", { role: "status" }, `Your marks point to ${learned.text.replace("embedding", "content")}.`),
      ],
    );
    const lists = Object.entries(KINDS).filter(([kind]) => idsOf(kind).length);
    fill(
      this.#marks,
      lists.map(([kind, title]) => [
        h("h2", {}, title, h("span.muted", {}, idsOf(kind).length)),
        h(`ul.minis.${kind}`, {}, idsOf(kind).map((id) => this.#chip(id))),
      ]),
      marks.size
        ? button("Clear all marks", () => this.marking.clear(), { kind: "link" })
        : h("p.coach", {}, prose("Mark a few results as relevant (`Y`) or irrelevant (`N`). The search learns what you mean, and ranks again at once.")),
    );
    if (hadFocus) this.#undo.focus();
  }

  #chip(id) {
    if (!this.#chips.has(id)) {
      const onclick = () => this.marking.toggle(id, this.marking.marks.get(id));
      const named = { type: "button", "aria-label": `Take back the mark on ${id}`, title: "Take this mark back", onclick };
      this.#chips.set(id, h("li", {}, h("button", named, thumbnail(this.collection, id), icon("no"))));
    }
    return this.#chips.get(id);
  }

  /** On a phone the panel is a sheet at the bottom, which is closed at first. */
  #expand() {
    this.#toggle.ariaExpanded = this.element.classList.toggle("expanded");
  }
}
