// Making and revoking keys.

import { fill, h } from "../base/browser/dom.js";
import { count, when } from "../base/browser/format.js";
import { get, post } from "../base/service/api.js";
import { announce, follow, refresh, say, state, write } from "../base/service/store.js";
import { badge, button, field, heading, liveTable, select } from "../components/common/controls.js";
import { ask, tell } from "../components/common/dialogs.js";
import { notice } from "../components/common/notices.js";

const KEYS = "v1/admin/keys";
const ROLES = [
  ["search", "search: browse, search and mark"],
  ["write", "write: also add and delete images"],
  ["admin", "admin: everything"],
];

/** @param {AbortSignal} signal @returns {Promise<View>} */
export async function keysView(signal) {
  /** @type {Items<Key>} */
  let keys;
  await follow(
    signal,
    () => state.round,
    async () => {
      keys = await get(KEYS);
      announce();
    },
  );
  const content = liveTable(signal, {
    titles: ["Name", "Starts with", "Role", "Collections", "Created", ""],
    items: () => keys.items,
    cells: (key) => [
      [key.name, " ", key.id === state.key?.id && badge("you")],
      key.prefix && h("code", {}, `${key.prefix}…`),
      key.role === "search" && key.originals ? "search, with originals" : key.role,
      key.collections ? key.collections.join(", ") || "none any more" : "all",
      when(key.created),
      h(
        ".actions",
        {},
        key.revoked
          ? badge("revoked", "bad")
          : button("Revoke", () => askToRevoke(key), { "aria-label": `Revoke ${key.name}` }),
      ),
    ],
    empty: notice(
      "key",
      "No keys yet",
      "Give each person and each program a key of its own, so that you can revoke it alone.",
    ),
  });
  const add = button("New key", askForKey, { kind: "primary", symbol: "plus" });
  return { element: h(".page", {}, heading("Keys", "A key signs in to this page, and opens the API.", add), content) };
}

function askForKey() {
  const boxes = state.collections.map(({ name }) =>
    h("label", {}, h("input", { type: "checkbox", name: "collection", value: name }), name),
  );
  ask({
    title: "New key",
    action: "Create",
    fields: () => [
      field(
        "Name",
        h("input", { name: "name", required: true, autocomplete: "off" }),
        "Whose it is, or what it is for.",
      ),
      field("Role", select({ name: "role" }, ROLES)),
      h(
        "label",
        {},
        h("input", { type: "checkbox", name: "originals" }),
        "Let a search key download originals, with their GPS position",
      ),
      h(
        "fieldset",
        {},
        h("legend", {}, "Only these collections"),
        boxes,
        h("p.hint", {}, "With none ticked, it is for all."),
      ),
    ],
    async submit(form) {
      const collections = form.has("collection") ? form.getAll("collection") : null;
      /** @type {{key: string}} */
      const { key } = await post(KEYS, {
        name: form.get("name"),
        role: form.get("role"),
        collections,
        originals: form.has("originals"),
      });
      setTimeout(() => showKey(key)); // once this dialog is gone
      refresh();
    },
  });
}

/** @param {string} key */
function showKey(key) {
  const shown = h("input.secret", { readonly: true, value: key });
  shown.onfocus = () => shown.select();
  // Browsers offer the clipboard only to HTTPS and to localhost, and may refuse it even then.
  const copy = button("Copy", null, { hidden: !isSecureContext });
  copy.onclick = () =>
    navigator.clipboard.writeText(key).then(
      () => fill(copy, "Copied"),
      () => shown.focus(),
    );
  tell("Copy the key now", field("The new key", shown, "It cannot be shown again."), copy);
}

/** @param {Key} key */
function askToRevoke(key) {
  ask({
    title: `Revoke ${key.name}?`,
    text: `It stops working at once and for good, and signs out whoever used it${key.id === state.key?.id ? ": that is you" : ""}.`,
    action: "Revoke",
    isDangerous: true,
    fields: () => h("label", {}, h("input", { type: "checkbox", name: "marks" }), "Also delete the marks that it gave"),
    async submit(form) {
      /** @type {{marks: number, marks_deleted: boolean}} */
      const done = await write("POST", `${KEYS}/${key.id}/revoke`, { delete_marks: form.has("marks") });
      say(`Revoked ${key.name}. It gave ${count(done.marks, "mark")}${done.marks_deleted ? ", now deleted" : ""}.`);
    },
  });
}
