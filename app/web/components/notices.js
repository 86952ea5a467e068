// What the page says when there is nothing to show, something is loading, or something went wrong.

import { h, prose } from "../base/dom.js";
import { button, iconButton } from "./controls.js";
import { icon } from "./icons.js";

export function notice(symbol, title, text, ...actions) {
  const words = [h("h2", {}, title), h("p", {}, prose(text))];
  return h(".notice", {}, h(".emblem", {}, icon(symbol)), words, h(".actions", {}, actions));
}

export function failure(error, retry, ...actions) {
  const again = button("Try again", retry, { kind: "primary" });
  const element = notice("alert", "This could not be loaded", error.message, again, actions);
  element.role = "alert";
  return element;
}

export const loading = (text = "Loading…") => h("p.loading", { role: "status" }, text);

/** A later message takes the place of an earlier one. An error stays until the user closes it or moves on. */
export function toast(text, { isError = false } = {}) {
  const close = iconButton("no", "Close this message", () => element.remove());
  const element = h(
    isError ? ".toast.error" : ".toast",
    {},
    icon(isError ? "alert" : "yes"),
    h("p", {}, prose(text)),
    close,
  );
  const toasts = document.getElementById("toasts");
  toasts.replaceChildren(element);
  if (!isError) setTimeout(() => element.remove(), 5000);
}

export const clearErrors = () => document.querySelector(".toast.error")?.remove();

/** For a handler: what goes wrong in `work` is shown to the user. */
export function reporting(work) {
  return async (...given) => {
    try {
      await work(...given);
    } catch (error) {
      toast(error.message, { isError: true });
    }
  };
}
