// What a view shows when it has nothing, is loading, or has failed.

import { h, prose } from "../../base/browser/dom.js";
import { state, subscribe } from "../../base/service/store.js";
import { button } from "./controls.js";
import { icon } from "./icons.js";

/** @param {import("./icons.js").IconName} symbol @param {string} title @param {string} text @param {Child[]} actions */
export function notice(symbol, title, text, ...actions) {
  const words = [h("h2", {}, title), h("p", {}, prose(text))];
  return h(".notice", {}, h(".emblem", {}, icon(symbol)), words, h(".actions", {}, actions));
}

/**
 * Make the notice for a failed load. After a transient problem it calls `retry` unasked, once the service answers.
 * @param {import("../../base/service/problems.js").Problem} problem @param {AbortSignal} signal @param {() => unknown} retry
 * @param {Child[]} actions
 */
export function failure(problem, signal, retry, ...actions) {
  const again = button("Try again", retry, { kind: "primary" });
  const element = notice("alert", "This could not be loaded", problem.message, again, actions);
  element.role = "alert";
  const [{ round }, waiting] = [state, new AbortController()];
  subscribe(AbortSignal.any([signal, waiting.signal]), () => {
    if (state.round === round) return;
    waiting.abort();
    if (problem.isTransient && element.isConnected) retry();
  });
  return element;
}

export const loading = (text = "Loading…") => h("p.loading", { role: "status" }, text);
