// Beside a search's results: its query, its marks, and what has been learned from them.

import { fill, h } from "../base/dom.js";
import { count, pathOf } from "../base/format.js";
import { button, iconButton } from "./controls.js";
import { icon } from "./icons.js";
import { thumbnail } from "./thumbnail.js";
import { openViewer } from "./viewer.js";
import { learnedBars } from "./why.js";

const KINDS = { relevant: "Relevant", irrelevant: "Irrelevant" };

const coach = () => [
  h("h2", {}, "Show it what you mean"),
  h("p.muted", {}, "Mark a few results. The search learns from each mark, and ranks again at once."),
  h("p.coach.relevant", {}, icon("yes"), "More like this", h("kbd", {}, "Y")),
  h("p.coach", {}, icon("no"), "Less like this", h("kbd", {}, "N")),
];

export class Panel {
  #learned = h("section.learned");
  #suggested = h("section");
  #marks = h("section.marked");
  #tally = h("span.tally");
  #undo = button("Undo", () => this.marking.undo(), { symbol: "undo" });
  #toggle = button([this.#tally, icon("forward")], () => this.#expand(), { kind: "toggle", "aria-expanded": "false" });
  #chips = new Map();

  constructor(collection, marking, query, bestFirst) {
    Object.assign(this, { collection, marking });
    const body = h(
      ".panel-body",
      {},
      h("section", {}, h("h2", {}, "Query"), query),
      this.#suggested,
      this.#learned,
      this.#marks,
    );
    const tidy = button("Best first", bestFirst, {
      symbol: "sort",
      title: "Hide what is marked, and start from the top",
    });
    const bar = h(".panel-bar", {}, this.#toggle, this.#undo, tidy);
    this.element = h("aside.panel", { "aria-label": "This search" }, bar, body);
  }

  update() {
    const { marks, learned, canUndo } = this.marking;
    const idsOf = (kind) => [...marks.keys()].filter((id) => marks.get(id) === kind);
    const hadFocus = this.#marks.contains(document.activeElement);
    this.#undo.ariaDisabled = !canUndo;
    fill(this.#tally, marks.size ? count(marks.size, "mark") : "No marks yet");
    fill(
      this.#learned,
      learned && [h("h2", {}, marks.size ? "What it has learned" : "What counts so far"), learnedBars(learned)],
    );
    const lists = Object.entries(KINDS).filter(([kind]) => idsOf(kind).length);
    fill(
      this.#marks,
      lists.map(([kind, title]) => [
        h("h2", {}, title, h("span.muted", {}, idsOf(kind).length)),
        h(
          `ul.minis.${kind}`,
          {},
          idsOf(kind).map((id) => this.#chip(id)),
        ),
      ]),
      marks.size ? button("Clear all marks", () => this.marking.clear(), { kind: "link" }) : coach(),
    );
    if (hadFocus) this.#undo.focus();
    this.#suggest();
  }

  #suggest() {
    const { marks, suggestions } = this.marking;
    const controls = () => [...this.#suggested.querySelectorAll("button")];
    const focused = controls().indexOf(document.activeElement);
    const card = (image) => {
      const verdict = (symbol, kind) =>
        iconButton(symbol, KINDS[kind], () => this.marking.toggle(image.id, kind), {
          "aria-label": `Suggestion ${pathOf(image)} is ${kind}`,
          "aria-pressed": String(marks.get(image.id) === kind),
        });
      const onclick = () => openViewer(this.collection, image, { marking: this.marking });
      const named = { type: "button", "aria-label": `Look at the suggestion ${pathOf(image)}`, onclick };
      const picture = h("button.open", named, thumbnail(this.collection, image.id));
      return h("li", {}, picture, verdict("yes", "relevant"), verdict("no", "irrelevant"));
    };
    const title = h("h2", {}, "And these?", h("span.hint", {}, "They would teach it most"));
    fill(this.#suggested, suggestions.length > 0 && [title, h("ul.suggestions", {}, suggestions.map(card))]);
    controls()[focused]?.focus();
  }

  #chip(id) {
    if (!this.#chips.has(id)) {
      const onclick = () => this.marking.toggle(id, this.marking.marks.get(id));
      const named = {
        type: "button",
        "aria-label": `Take back the mark on ${id}`,
        title: "Take this mark back",
        onclick,
      };
      this.#chips.set(id, h("li", {}, h("button", named, thumbnail(this.collection, id), icon("no"))));
    }
    return this.#chips.get(id);
  }

  /** On a phone the panel is a sheet at the bottom, which is closed at first. */
  #expand() {
    this.#toggle.ariaExpanded = this.element.classList.toggle("expanded");
  }
}
