// Modal dialogs. The browser keeps the focus inside, closes them on Escape and hands the focus back.

import { fill, h, prose } from "../../base/browser/dom.js";
import { hold } from "../../base/browser/input.js";
import { expected } from "../../base/service/problems.js";
import { announce, state, watch } from "../../base/service/store.js";
import { button, facts, live } from "./controls.js";

/** Open a dialog. `signal` aborts when it has closed. @param {string} kind @param {string} label */
export function openDialog(kind, label) {
  const lifetime = new AbortController();
  const dialog = h(`dialog.${kind}`, { "aria-label": label });
  dialog.onclose = () => {
    lifetime.abort();
    dialog.remove();
    announce();
  };
  /** @param {Child[]} content */
  function show(...content) {
    document.body.append(fill(dialog, content));
    dialog.showModal();
    announce();
  }
  return { dialog, show, signal: lifetime.signal };
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** Make a paragraph for a problem. One that an outage caused goes with the outage. @param {AbortSignal} signal */
export function problemLine(signal) {
  const element = h("p.problem", { role: "alert" });
  let isTransient = false;
  watch(
    signal,
    () => state.recoveries,
    () => isTransient && fill(element),
  );
  /** @param {unknown} error */
  function show(error) {
    const problem = expected(error);
    isTransient = problem.isTransient;
    fill(element, prose(problem.message));
  }
  return { element, show, clear: () => fill(element) };
}

/**
 * Ask with a form, which stays open and shows the problem if `submit` fails.
 * @param {object} question
 * @param {string} question.title
 * @param {string | (() => string)} [question.text] A function keeps up with the state.
 * @param {(signal: AbortSignal) => Child} [question.fields]
 * @param {string} question.action
 * @param {boolean} [question.isDangerous]
 * @param {() => boolean} [question.applies] The dialog closes once this is false, as when its subject is deleted.
 * @param {(form: FormData) => unknown} question.submit
 */
export function ask({ title, text, fields, action, isDangerous = false, applies = () => true, submit }) {
  const { dialog, show, signal } = openDialog("sheet", title);
  const problem = problemLine(signal);
  const confirm = button(action, null, { kind: isDangerous ? "danger" : "primary", type: "submit" });
  const words = text && h("p.muted", {}, typeof text === "string" ? prose(text) : live(signal, text, prose));
  const actions = h(
    ".actions",
    {},
    button("Cancel", () => dialog.close()),
    confirm,
  );
  const form = h("form.stack", {}, h("h2", {}, title), words, fields?.(signal), problem.element, actions);
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    problem.clear();
    try {
      await submit(new FormData(form));
      dialog.close();
    } catch (error) {
      problem.show(error);
    } finally {
      confirm.ariaBusy = null;
    }
  };
  show(form);
  if (isDangerous) hold([confirm]);
  watch(signal, applies, (does) => does || dialog.close());
}

/** @param {FormData} form @param {string} name */
export const textOf = (form, name) => String(form.get(name) ?? "");

/** @param {string} title @param {Child[]} content */
export function tell(title, ...content) {
  const { dialog, show } = openDialog("sheet", title);
  const done = button("Done", () => dialog.close(), { kind: "primary" });
  show(h(".stack", {}, h("h2", {}, title), content, h(".actions", {}, done)));
}

export function showShortcuts() {
  const keys = [
    ["Move between pictures", "← ↑ ↓ →"],
    ["Open, and see why it matched", "Enter"],
    ["Mark as relevant", "Y"],
    ["Mark as irrelevant", "N"],
    ["Undo the last mark", "Z"],
    ["Search by this picture", "S"],
    ["Select this picture", "X"],
    ["Zoom the map, or show all of it", "+ − 0"],
    ["Draw a lasso on the map", "L"],
    ["Go to the search field", "/"],
    ["Show this list", "?"],
  ];
  tell(
    "Keyboard shortcuts",
    facts(keys.map(([does, names]) => [does, names.split(" ").map((name) => h("kbd", {}, name))])),
  );
}
