// Beside a search's results: its query, its marks, and what has been learned from them.

import { enterViewer } from "../../base/browser/address.js";
import { fill, h, keyedList } from "../../base/browser/dom.js";
import { count, pathOf } from "../../base/browser/format.js";
import { watch } from "../../base/service/store.js";
import { button, iconButton, live } from "../common/controls.js";
import { icon } from "../common/icons.js";
import { showFound } from "../gallery/found.js";
import { thumbnail } from "../gallery/thumbnail.js";
import { learnedBars } from "./why.js";

/** @import { Marks } from "../../base/search/marks.js" */
/** @import { Ranking } from "../../base/search/ranking.js" */

const TITLES = { relevant: "Relevant", irrelevant: "Irrelevant" };

/** @param {Ranking} ranking @param {Child} query @param {() => unknown} bestFirst @param {AbortSignal} signal */
export function panel(ranking, query, bestFirst, signal) {
  const { marks } = ranking;
  const tally = live(
    signal,
    () => marks.all.size,
    (size) => (size ? count(size, "mark") : "No marks yet"),
  );
  // On a phone the panel is a sheet at the bottom, which is closed at first.
  function expand() {
    toggle.ariaExpanded = String(element.classList.toggle("expanded"));
  }
  const toggle = button([tally, icon("forward")], expand, { kind: "toggle", "aria-expanded": "false" });
  const undo = button("Undo", () => marks.undo(), { symbol: "undo", "data-repeats": true });
  watch(
    signal,
    () => marks.canUndo,
    (canUndo) => undo.setAttribute("aria-disabled", String(!canUndo)),
  );
  const tidy = button("Best first", bestFirst, {
    symbol: "sort",
    title: "Hide what is marked, and start from the top",
  });
  const learned = h("section.learned");
  watch(
    signal,
    () => [ranking.learned, marks.all.size > 0],
    () => {
      const title = h("h2", {}, marks.all.size ? "What it has learned" : "What counts so far");
      learned.hidden = !Object.keys(ranking.learned?.groups ?? {}).length;
      fill(learned, ranking.learned && [title, learnedBars(ranking.learned)]);
    },
  );
  const sections = [
    h("section", {}, h("h2", {}, "Query"), query),
    suggested(ranking, signal),
    learned,
    marked(marks, undo, signal),
  ];
  const element = h(
    "aside.panel",
    { "aria-label": "This search" },
    h(".panel-bar", {}, toggle, undo, tidy),
    h(".panel-body", {}, sections),
  );
  return element;
}

/** The suggestions. The one with the pointer or the focus keeps its place. @param {Ranking} ranking @param {AbortSignal} signal */
function suggested(ranking, signal) {
  const { marks } = ranking;
  const list = h("ul.suggestions");
  const section = h("section", {}, h("h2", {}, "And these?", h("span.hint", {}, "They would teach it most")), list);

  /** @param {Result} image */
  function card(image) {
    const { id } = image;
    /** @param {"yes" | "no"} symbol @param {Mark} mark */
    const verdict = (symbol, mark) =>
      iconButton(symbol, TITLES[mark], () => marks.toggle(id, mark), {
        "aria-label": `Suggestion ${pathOf(image)} is ${mark}`,
        value: mark,
      });
    const named = { type: "button", "aria-label": `Look at the suggestion ${pathOf(image)}` };
    const open = h(
      "button.open",
      { ...named, onclick: () => enterViewer({ image: id }) },
      thumbnail(marks.collection, id),
    );
    showFound(open, image);
    return h("li", { "data-suggestion": id }, open, verdict("yes", "relevant"), verdict("no", "irrelevant"));
  }
  const show = keyedList(list, card, (image) => image.id);
  /** @type {Result[]} */
  let shown = [];
  function showMarks() {
    for (const [at, { id }] of shown.entries()) {
      for (const control of list.children[at].querySelectorAll("[value]")) {
        control.ariaPressed = String(marks.all.get(id) === control.getAttribute("value"));
      }
    }
  }
  watch(
    signal,
    () => ranking.suggestions,
    (wanted) => {
      const stays = (/** @type {number} */ at) =>
        marks.all.has(shown[at]?.id) && list.children[at].matches(":hover, :focus-within");
      const free = wanted.filter(({ id }) => !shown.some((image, at) => image.id === id && stays(at)));
      shown = wanted.flatMap((_, at) => (stays(at) ? shown[at] : (free.shift() ?? [])));
      show(shown);
      showMarks();
      section.hidden = !shown.length;
    },
  );
  watch(signal, () => [...marks.all], showMarks);
  return section;
}

/** The marks, each with a button that takes it back. @param {Marks} marks @param {HTMLElement} undo @param {AbortSignal} signal */
function marked(marks, undo, signal) {
  /** @param {Mark} mark */
  function group(mark) {
    /** @param {string} id */
    function chip(id) {
      function onclick() {
        undo.focus();
        marks.toggle(id, mark);
      }
      const named = { type: "button", "aria-label": `Take back the mark on ${id}`, title: "Take this mark back" };
      return h(
        "li",
        { "data-marked": id },
        h("button", { ...named, onclick }, thumbnail(marks.collection, id), icon("no")),
      );
    }
    const [list, size] = [h(`ul.minis.${mark}`), h("span.muted")];
    const title = h("h2", {}, TITLES[mark], size);
    const show = keyedList(list, chip);
    watch(
      signal,
      () => [[...marks.all], [...marks.unsaved]],
      () => {
        const [ids, { unsaved }] = [[...marks.all].flatMap(([id, given]) => (given === mark ? id : [])), marks];
        show(ids);
        for (const [at, id] of ids.entries()) list.children[at].toggleAttribute("data-unsaved", unsaved.has(id));
        fill(size, ids.length);
        title.hidden = !ids.length;
      },
    );
    return [title, list];
  }
  function clear() {
    undo.focus();
    marks.clear();
  }
  const end = live(
    signal,
    () => marks.all.size > 0,
    (some) => (some ? button("Clear all marks", clear, { kind: "link" }) : coach()),
  );
  return h("section.marked", {}, group("relevant"), group("irrelevant"), end);
}

const coach = () => [
  h("h2", {}, "Show it what you mean"),
  h("p.muted", {}, "Mark a few results. The search learns from each mark, and ranks again at once."),
  h("p.coach.relevant", {}, icon("yes"), "More like this", h("kbd", {}, "Y")),
  h("p.coach", {}, icon("no"), "Less like this", h("kbd", {}, "N")),
];
