// Selecting many of a grid's pictures, to edit, delete or export them.

import { h } from "../../base/browser/dom.js";
import { figure } from "../../base/browser/format.js";
import { lookUp } from "../../base/service/images.js";
import { may } from "../../base/service/session.js";
import { announce, keepLoading, latest, watch } from "../../base/service/store.js";
import { tagEdits } from "../../base/service/tags.js";
import { askToDelete, askToEditMany } from "../collection/editing.js";
import { exportButton } from "../collection/exporting.js";
import { button } from "../common/controls.js";
import { askToTag } from "../tags/forms.js";

export class Selection {
  isOn = false;
  /** @type {Set<string>} */
  ids = new Set();
  /** Counts the changes. */
  version = 0;
  /** Where a range starts. */
  #anchor = "";

  /** @param {import("./grid.js").Grid} grid @param {AbortSignal} signal */
  constructor(grid, signal) {
    this.grid = grid;
    const { collection } = grid;
    const tally = h("strong", { role: "status" });
    const needSome = [
      ...(may("write") ? [button("Tag", () => askToTag(collection, [...this.ids]), { symbol: "tag" })] : []),
      ...(may("write") ? [button("Edit", () => askToEditMany(collection, [...this.ids]), { symbol: "edit" })] : []),
      ...(may("write") ? [button("Delete", () => askToDelete(collection, [...this.ids]), { symbol: "trash" })] : []),
      exportButton(collection, () => ({ ids: [...this.ids] })),
    ];
    const all = button("Select all", () => this.selectAll());
    const done = button("Done", () => this.end(), { kind: "primary" });
    this.bar = h("section.selection", { "aria-label": "Selection" }, tally, all, needSome, done);
    this.button = button("Select", () => this.#set(!this.isOn, []), { symbol: "select" });
    watch(
      signal,
      () => this.version,
      () => {
        this.bar.hidden = !this.isOn;
        this.button.ariaPressed = String(this.isOn);
        tally.textContent = `${figure(this.ids.size)} selected`;
        for (const control of needSome) control.disabled = !this.ids.size;
      },
    );
    keepLoading(
      signal,
      () => [latest(collection).change, tagEdits()],
      async () => {
        const asked = new Set(this.ids);
        if (!asked.size) return;
        const found = await lookUp(collection, [...asked], grid.source.filter);
        this.#set(
          this.isOn,
          [...this.ids].filter((id) => found.has(id) || !asked.has(id)),
        );
      },
    );
  }

  /** Select an image, or unselect it. With `isRange`, select all from the last one to it. @param {string} id */
  toggle(id, isRange = false) {
    const [shown, ids] = [this.grid.ids, new Set(this.ids)];
    const [from, to] = [shown.indexOf(this.#anchor), shown.indexOf(id)].sort((a, b) => a - b);
    if (isRange && from >= 0) for (const each of shown.slice(from, to + 1)) ids.add(each);
    else if (!ids.delete(id)) ids.add(id);
    this.#anchor = id;
    this.#set(true, ids);
  }

  /** Select all that the grid's source has, unless the selection is ended meanwhile. */
  async selectAll() {
    this.#set(true, this.ids);
    const all = await this.grid.source.allIds();
    this.#set(this.isOn, all);
  }

  end() {
    if (this.isOn) this.#set(false, []);
  }

  /** @param {boolean} isOn @param {Iterable<string>} ids */
  #set(isOn, ids) {
    [this.isOn, this.ids] = [isOn, new Set(isOn ? ids : [])];
    if (!isOn) this.#anchor = "";
    this.version += 1;
    announce();
  }
}
