// Making and revoking keys.

import { fill, h } from "../base/browser/dom.js";
import { count, when } from "../base/browser/format.js";
import { get, post } from "../base/service/api.js";
import { Problem } from "../base/service/problems.js";
import { announce, follow, refresh, say, state, write } from "../base/service/store.js";
import { badge, button, field, heading, liveTable, select } from "../components/common/controls.js";
import { ask, tell } from "../components/common/dialogs.js";
import { notice } from "../components/common/notices.js";

const KEYS = "v1/admin/keys";
const ROLES = [
  ["search", "search: browse, search and mark"],
  ["write", "write: also add and delete images"],
  ["admin", "admin: everything"],
  ["public", "public: only search, from your web site"],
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
      roleOf(key),
      key.collections ? key.collections.join(", ") || "none any more" : "all",
      when(key.created),
      h(
        ".actions",
        {},
        key.role === "public" && !key.revoked && teachingButton(key),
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

/** @param {Key} key */
function roleOf(key) {
  if (key.role !== "public") return key.role === "search" && key.originals ? "search, with originals" : key.role;
  const hasFilter = Object.keys(key.filter ?? {}).length > 0;
  return [
    key.teaches ? "public, teaches" : "public",
    h("p.hint", {}, `Sites: ${key.origins?.join(", ") || "none"}`),
    h("p.hint", {}, `Fields: ${key.fields?.join(", ") || "none"}`),
    h("p.hint", {}, `Images: ${hasFilter ? JSON.stringify(key.filter) : "all"}`),
  ];
}

/** @param {Key} key */
function teachingButton(key) {
  const action = key.teaches ? "Stop teaching" : "Let it teach";
  const question = {
    title: key.teaches ? `Stop ${key.name} from teaching?` : `Let ${key.name} teach?`,
    text: `From their next retraining on, lenses ${key.teaches ? "ignore" : "learn from"} its visitors' marks, the earlier ones too.`,
    action,
    submit: () => write("PATCH", `${KEYS}/${key.id}`, { teaches: !key.teaches }),
  };
  return button(action, () => ask(question), { "aria-label": `${action}: ${key.name}` });
}

/** Make the part of the form that confines a public key. */
function publicFields() {
  /** @param {string} name @param {string} placeholder */
  const input = (name, placeholder) => h("input", { name, placeholder, autocomplete: "off", spellcheck: false });
  return h(
    ".stack",
    { hidden: true },
    field("Sites", input("origins", "https://shop.example"), "Whose pages may use it, with commas between."),
    field("Fields", input("fields", "name, price"), "The only metadata that visitors see, filter and search on."),
    field("Filter", input("filter", '{"published": true}'), "As JSON. With none, anyone can find every image."),
    h("label.option", {}, h("input", { type: "checkbox", name: "teaches" }), "Let visitors' marks teach lenses"),
  );
}

/** @param {FormData} form */
function publicOptions(form) {
  /** @param {string} name */
  const listed = (name) =>
    `${form.get(name)}`
      .split(",")
      .map((each) => each.trim())
      .filter(Boolean);
  const options = { origins: listed("origins"), fields: listed("fields"), teaches: form.has("teaches") };
  try {
    return { ...options, filter: JSON.parse(`${form.get("filter")}`.trim() || "{}") };
  } catch {
    throw new Problem('The filter is not JSON. Write it like `{"published": true}`.');
  }
}

function askForKey() {
  const role = select({ name: "role" }, ROLES);
  const confinement = publicFields();
  const originals = h(
    "label.option",
    {},
    h("input", { type: "checkbox", name: "originals" }),
    "Let a search key download originals, with their GPS position",
  );
  role.onchange = () => {
    originals.hidden = role.value === "public";
    confinement.hidden = !originals.hidden;
  };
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
      field("Role", role),
      originals,
      confinement,
      h(
        "fieldset",
        {},
        h("legend", {}, "Only these collections"),
        boxes,
        h("p.hint", {}, "With none ticked, it is for all; a public key, for all that there are now."),
      ),
    ],
    async submit(form) {
      const collections = form.has("collection") ? form.getAll("collection") : null;
      /** @type {{key: string}} */
      const { key } = await post(KEYS, {
        name: form.get("name"),
        role: form.get("role"),
        collections,
        ...(role.value === "public" ? publicOptions(form) : { originals: form.has("originals") }),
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
