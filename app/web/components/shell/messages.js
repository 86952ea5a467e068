// What the page says over every view and dialog: an outage, unsaved marks, and the latest message.

import { h, prose } from "../../base/browser/dom.js";
import { count } from "../../base/browser/format.js";
import { overdueMarks } from "../../base/search/marks.js";
import { say, state, watch } from "../../base/service/store.js";
import { iconButton, live } from "../common/controls.js";
import { icon } from "../common/icons.js";

const MESSAGE_MS = 5000;

/** @param {string} kind @param {Child} text */
const banner = (kind, text) => h(`.banner.${kind}`, {}, icon("alert"), h("p", {}, text));

/** An error stays until the user closes it or moves on. @param {NonNullable<typeof state.message>} message */
function toast(message) {
  const { text, isError } = message;
  if (!isError) setTimeout(() => state.message?.text === text && say(null), MESSAGE_MS);
  const close = iconButton("no", "Close this message", () => say(null));
  return h(isError ? ".toast.error" : ".toast", {}, icon(isError ? "alert" : "yes"), h("p", {}, prose(text)), close);
}

export function showMessages() {
  const element = h(
    ".messages",
    { popover: "manual", role: "status" },
    live(
      undefined,
      () => state.message,
      (message) => message && toast(message),
    ),
    live(undefined, overdueMarks, (overdue) => {
      const why = state.outage ? "" : (overdue?.obstacle ?? "");
      return overdue && banner("unsaved", [`${count(overdue.number, "mark")} not saved yet. `, prose(why)]);
    }),
    live(
      undefined,
      () => state.outage,
      (reason) => reason && banner("outage", [prose(reason), " The page will carry on when it is back."]),
    ),
  );
  document.body.append(element);
  // Whatever is shown last lies on top, so this follows each dialog.
  watch(
    undefined,
    () => document.querySelectorAll("dialog[open]").length,
    () => {
      element.togglePopover(false);
      element.togglePopover(true);
    },
  );
}
