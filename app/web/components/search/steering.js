// Steering a search by words: what to stay away from, and how much its words count beside its picture.

import { h } from "../../base/browser/dom.js";
import { startSearch } from "../../base/search/query.js";
import { reporting } from "../../base/service/store.js";
import { field } from "../common/controls.js";

/** The control that started the search which is about to be shown, so that it keeps the focus. */
let used = "";

/** @param {SearchInfo} search @returns {Query} */
export const steeringOf = ({ options }) => ({ unlike_text: options.unlike_text, text_weight: options.text_weight });

/**
 * Make the controls. Using one starts a new search.
 * @param {CollectionInfo} collection @param {SearchInfo} search @param {boolean} hasPicture
 * @param {() => Promise<Query>} query Gives the search's present query.
 */
export function steeringForm(collection, search, hasPicture, query) {
  const { unlike_text: unlike = "", text_weight: weight = 0.5, measure, method } = search.options;
  if (!collection.reads_text || measure || method === "paper") return null;
  const away = h("input", { name: "away", value: unlike, placeholder: "Words, then Enter", autocomplete: "off" });
  const slider = h("input", { name: "weight", type: "range", min: 0, max: 1, step: 0.1, value: String(weight) });
  const apply = reporting(async (/** @type {Event} */ event) => {
    event.preventDefault();
    used = event.target === slider ? slider.name : away.name;
    const changes = { unlike_text: away.value.trim(), text_weight: slider.valueAsNumber };
    await startSearch(
      collection,
      query().then((present) => ({ ...present, ...changes })),
    );
  });
  slider.onchange = apply;
  const focused = [away, slider].find(({ name }) => name === used);
  setTimeout(() => {
    if (!focused?.isConnected) return; // a view describes its query several times, and shows it once
    used = "";
    if (!document.activeElement?.matches("input")) focused.focus({ preventScroll: true });
  });
  const ends = h("p.hint.ends", { "aria-hidden": "true" }, h("span", {}, "Picture"), h("span", {}, "Words"));
  return h(
    "form.stack",
    { onsubmit: apply },
    hasPicture && Boolean(search.text || unlike) && field("Weight of the words", slider, ends),
    field("Steer away from", away),
  );
}
