// A search's button to save it as a tag, and then that tag's figures.

import { link } from "../../base/browser/address.js";
import { fill, h } from "../../base/browser/dom.js";
import { get } from "../../base/service/api.js";
import { may } from "../../base/service/session.js";
import { keepLoading, latest } from "../../base/service/store.js";
import { foundInWords, leftInWords, tagPath } from "../../base/service/tags.js";
import { button, live } from "../common/controls.js";
import { askToSaveSearch, reviewOf } from "./forms.js";

/** @param {import("../../base/search/marks.js").Marks} marks @param {AbortSignal} signal */
export function tagOfSearch(marks, signal) {
  const { collection } = marks;
  const save = () => askToSaveSearch(collection, marks.search);
  const canSave = () => may("write") && !marks.search.tags.length && marks.search.options.match !== "detail";
  const figures = h("div", { role: "status" });
  keepLoading(
    signal,
    () => [marks.search, latest(collection).change],
    async () => {
      const [name] = marks.search.tags;
      /** @type {TagInfo | null} */
      const tag = name ? await get(tagPath(collection, name)) : null;
      if (!tag || tag.album) return fill(figures);
      const sharpen = h("a", { href: link(reviewOf(collection, [name], "sample")) }, "Sharpen");
      const left = h("strong", {}, `Tag ${name}: ${leftInWords(tag).toLowerCase()}`);
      fill(figures, h(".callout", {}, left, h("div", {}, foundInWords(tag), ". ", sharpen)));
    },
  );
  return { save: live(signal, canSave, (can) => can && button("Save as tag", save, { symbol: "tag" })), figures };
}
