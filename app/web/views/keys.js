// Making and revoking keys.

import { get, post, remove } from "../base/api.js";
import { fill, h } from "../base/dom.js";
import { when } from "../base/format.js";
import { session } from "../base/session.js";
import { badge, button, field, heading, select, table } from "../components/controls.js";
import { ask, tell } from "../components/dialogs.js";
import { notice } from "../components/notices.js";

const KEYS = "v1/admin/keys";
const ROLES = [
  ["search", "search: browse, search and mark"],
  ["write", "write: also add and delete images"],
  ["admin", "admin: everything"],
];

export async function keysView() {
  const content = h("div");
  async function load() {
    const rows = (await get(KEYS)).items.map((key) => [
      [key.name, " ", key.id === session.key.id && badge("you")],
      key.role,
      key.collections?.join(", ") ?? "all",
      when(key.created),
      h(
        ".actions",
        {},
        key.revoked
          ? badge("revoked", "bad")
          : button("Revoke", () => askToRevoke(key, load), { "aria-label": `Revoke ${key.name}` }),
      ),
    ]);
    const none = notice(
      "key",
      "No keys yet",
      "Give each person and each program a key of its own, so that you can revoke it alone.",
    );
    fill(
      content,
      rows.length ? h(".card.flush", {}, table(["Name", "Role", "Collections", "Created", ""], rows)) : none,
    );
  }
  await load();
  const add = button("New key", () => askForKey(load), { kind: "primary", symbol: "plus" });
  return h(".page", {}, heading("Keys", "A key signs in to this page, and opens the API.", add), content);
}

function askForKey(reload) {
  const boxes = session.collections.map(({ name }) =>
    h("label", {}, h("input", { type: "checkbox", name: "collection", value: name }), name),
  );
  ask({
    title: "New key",
    action: "Create",
    fields: [
      field(
        "Name",
        h("input", { name: "name", required: true, autocomplete: "off" }),
        "Whose it is, or what it is for.",
      ),
      field("Role", select({ name: "role" }, ROLES)),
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
      const { key } = await post(KEYS, { name: form.get("name"), role: form.get("role"), collections });
      setTimeout(() => showKey(key)); // once this dialog is gone
      await reload();
    },
  });
}

function showKey(key) {
  const shown = h("input.secret", { readonly: true, value: key, onfocus: () => shown.select() });
  // Browsers offer the clipboard only to HTTPS and to localhost.
  const copy = button("Copy", () => navigator.clipboard.writeText(key).then(() => fill(copy, "Copied")), {
    hidden: !isSecureContext,
  });
  tell("Copy the key now", field("The new key", shown, "It cannot be shown again."), copy);
}

function askToRevoke(key, reload) {
  ask({
    title: `Revoke ${key.name}?`,
    text: `It stops working at once and for good, and signs out whoever used it${key.id === session.key.id ? ": that is you" : ""}.`,
    action: "Revoke",
    isDangerous: true,
    submit: () => remove(`${KEYS}/${key.id}`).then(reload),
  });
}
