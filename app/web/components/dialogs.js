// Modal dialogs. The browser keeps the focus inside, closes them on Escape and hands the focus back.

import { fill, h, prose } from "../base/dom.js";
import { button, facts } from "./controls.js";

export function openDialog(kind, label, ...children) {
  const dialog = h(`dialog.${kind}`, { "aria-label": label, onclose: () => dialog.remove() }, children);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/** A form that stays open, and shows the error, if `submit(FormData)` fails. */
export function ask({ title, text, fields, action, isDangerous = false, submit }) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = button(action, null, { kind: isDangerous ? "danger" : "primary", type: "submit" });
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit(new FormData(event.target));
      dialog.close();
    } catch (error) {
      fill(problem, prose(error.message));
      confirm.disabled = false;
    }
  }
  const actions = h(
    ".actions",
    {},
    button("Cancel", () => dialog.close()),
    confirm,
  );
  const words = [h("h2", {}, title), text && h("p.muted", {}, prose(text))];
  const dialog = openDialog("sheet", title, h("form.stack", { onsubmit }, words, fields, problem, actions));
}

export function tell(title, ...content) {
  const done = h(
    ".actions",
    {},
    button("Done", () => dialog.close(), { kind: "primary" }),
  );
  const dialog = openDialog("sheet", title, h(".stack", {}, h("h2", {}, title), content, done));
}

export function showShortcuts() {
  const keys = [
    ["Move between pictures", "← ↑ ↓ →"],
    ["Open, and see why it matched", "Enter"],
    ["Mark as relevant", "Y"],
    ["Mark as irrelevant", "N"],
    ["Undo the last mark", "Z"],
    ["Search by this picture", "S"],
    ["Go to the search field", "/"],
    ["Show this list", "?"],
  ];
  tell(
    "Keyboard shortcuts",
    facts(keys, (names) => names.split(" ").map((name) => h("kbd", {}, name))),
  );
}
