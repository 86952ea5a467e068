// The tags of the image in the viewer. A key that may write corrects them there.

import { fill, h } from "../../base/browser/dom.js";
import { percent } from "../../base/browser/format.js";
import { get, imagePath } from "../../base/service/api.js";
import { hasStatus } from "../../base/service/problems.js";
import { may } from "../../base/service/session.js";
import { keepLoading, latest } from "../../base/service/store.js";
import { markTag, tagEdits, tagPath } from "../../base/service/tags.js";
import { addCondition } from "../collection/filters.js";
import { button, iconButton } from "../common/controls.js";
import { askToTag } from "./forms.js";

/** A tag that does not apply is offered from this probability on. */
const PLAUSIBLE = 0.1;

/**
 * Make the section for the image that `current` names.
 * @param {CollectionInfo} collection @param {() => string} current @param {AbortSignal} signal
 * @param {import("../gallery/grid.js").Grid} [grid]
 */
export function tagsOnImage(collection, current, signal, grid) {
  const section = h("section.on-image");

  /** @param {string} id @param {TagScore} score */
  function row(id, { name, probability, applies, marked }) {
    /** @param {Mark} mark @param {"yes" | "no"} symbol @param {string} label */
    function verdict(mark, symbol, label) {
      const isGiven = marked && applies === (mark === "relevant");
      const give = async () =>
        markTag(collection, await get(tagPath(collection, name)), { [isGiven ? "unmark" : mark]: [id] });
      return iconButton(symbol, `${label} ${name}`, give, { "aria-pressed": String(isGiven) });
    }
    const narrow = () => addCondition(grid?.source.filter ?? {}, ["$tag", "in", [name]]);
    return h(
      applies ? "li.applies" : "li",
      {},
      grid ? button(name, narrow, { kind: "link", title: "Show only this tag" }) : h("span", {}, name),
      h("span.muted", {}, marked ? (applies ? "yes" : "no") : `${applies ? "" : "maybe, "}${percent(probability)}`),
      may("write") && [verdict("relevant", "yes", "It is"), verdict("irrelevant", "no", "It is not")],
    );
  }
  /** Those that the user has just refused stay, so that they can take that back. @type {Set<string>} */
  let shown = new Set();
  keepLoading(
    signal,
    () => [current(), latest(collection).change, tagEdits(), grid?.marks?.search],
    async () => {
      const id = current();
      if (section.dataset.image !== id) fill(section).dataset.image = id;
      /** @type {{tags: TagScore[]}} */
      const { tags } = await get(`${imagePath(collection, id)}/tags`).catch((error) =>
        hasStatus(error, 404) ? { tags: [] } : Promise.reject(error),
      );
      if (id !== current()) return;
      const listed = tags.filter(({ name, probability }) => probability >= PLAUSIBLE || shown.has(`${id}/${name}`));
      shown = new Set(listed.map(({ name }) => `${id}/${name}`));
      const add = may("write") && button("Add", () => askToTag(collection, [id]), { kind: "link" });
      const rows = listed.map((score) => row(id, score));
      const hadFocus = section.matches(":focus-within");
      fill(section, (add || rows.length > 0) && [h("h3", {}, "Tags", add), h("ul", {}, rows)]);
      if (hadFocus) section.querySelector("button")?.focus();
    },
  );
  return section;
}
