// Making, filling and deleting collections.

import { go, link } from "../base/browser/address.js";
import { h } from "../base/browser/dom.js";
import { count, figure, splitList, when } from "../base/browser/format.js";
import { collectionPath, get } from "../base/service/api.js";
import { Problem } from "../base/service/problems.js";
import { hasPictures, may, nounOf } from "../base/service/session.js";
import { exists, latest, refresh, say, state, write } from "../base/service/store.js";
import {
  askForFeatures,
  featureFields,
  featuresOf,
  offerDetails,
  offerWords,
  startJob,
} from "../components/collection/features.js";
import { badge, button, field, heading, iconButton, live, liveTable } from "../components/common/controls.js";
import { ask, tell, textOf } from "../components/common/dialogs.js";
import { notice } from "../components/common/notices.js";

const NAME_RULE =
  "Up to 64 of the letters A to Z, digits, dots, dashes and underscores, starting with a letter or a digit. No spaces.";

/** Make the field for the name of a collection or a lens. */
export const nameField = () =>
  field("Name", h("input", { name: "name", required: true, autocomplete: "off" }), NAME_RULE);

/** @param {FormData} form */
export function nameIn(form) {
  const name = textOf(form, "name").trim();
  if (!/^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$/.test(name)) throw new Problem(`“${name}” cannot be a name. ${NAME_RULE}`);
  return name;
}

/** @param {AbortSignal} signal @returns {View} */
export function collectionsView(signal) {
  if (!may("admin")) throw new Problem("Managing collections needs a key with the role `admin`.");
  /** @param {CollectionInfo} collection */
  function cells(collection) {
    const { name, features, reads_text: readsText } = collection;
    const words = () =>
      button("Turn on words", () => offerWords(collection), { kind: "link", "aria-label": `Turn on words in ${name}` });
    const details = () =>
      button("Add details", () => offerDetails(collection), { kind: "link", "aria-label": `Add details to ${name}` });
    const actions = hasPictures(collection) && [
      button("Import", () => askToImport(collection), { "aria-label": `Import into ${name}` }),
      button("Features", () => askForFeatures(collection), { "aria-label": `Features of ${name}` }),
    ];
    return [
      h("a", { href: link({ view: "browse", collection: name }) }, name),
      live(signal, () => latest(collection).count, figure),
      [
        features,
        " ",
        readsText ? badge("reads text", "good") : features === "dinov2" && words(),
        " ",
        collection.details ? badge("details", "good") : collection.can_have_details && details(),
      ],
      when(collection.created),
      h(
        ".actions",
        {},
        actions,
        iconButton("trash", `Delete ${name}`, () => askToDelete(collection)),
      ),
    ];
  }
  const content = liveTable(signal, {
    titles: ["Name", "Images", "Features", "Created", ""],
    items: () => state.collections,
    cells,
    keyOf: ({ uid, features, details }) => [uid, features, details],
    empty: notice("stack", "No collections yet", "Make one, then upload pictures or import a folder."),
  });
  const about = "The images of a collection share one kind of features.";
  return { element: h(".page", {}, heading("Collections", about, newCollectionButton()), content) };
}

export function newCollectionButton() {
  /** @param {FormData} form */
  async function submit(form) {
    const [name, dimensions] = [nameIn(form), form.has("dimensions") ? Number(form.get("dimensions")) : null];
    await write("POST", "v1/collections", { name, features: featuresOf(form), dimensions });
    await go({ view: "browse", collection: name });
  }
  const open = () =>
    ask({ title: "New collection", action: "Create", fields: () => [nameField(), featureFields()], submit });
  return button("New collection", open, { kind: "primary", symbol: "plus" });
}

/** @param {CollectionInfo} collection */
async function askToImport(collection) {
  const title = `Import into ${collection.name}`;
  /** @type {Items<ImportRoot>} */
  const { items: roots } = await get("v1/admin/import-roots");
  if (!roots.length) {
    const how = [
      "Name them in ",
      h("code", {}, "LIKELENS_IMPORT_ROOTS"),
      ", or run ",
      h("code", {}, "likelens import"),
      " on the server.",
    ];
    return tell(title, h("p.muted", {}, "No folders may be imported from here. ", how));
  }
  const folder = h("input", { name: "folder", required: true, autocomplete: "off" });
  /** @param {string} label @param {string} path */
  const choice = (label, path) =>
    button(h("span", {}, label), () => Object.assign(folder, { value: path }).focus(), { kind: "choice", title: path });
  const allowed = roots.map(({ path, folders }) =>
    h(
      ".choices",
      {},
      choice(path, path),
      folders.map((name) => choice(name, `${path.replace(/\/$/, "")}/${name}`)),
    ),
  );
  /** @param {string} name @param {string} label */
  const option = (name, label) => h("label.option", {}, h("input", { type: "checkbox", name }), label);
  /** @param {string} name @param {string} label @param {string} hint */
  const text = (name, label, hint) => field(label, h("input", { name, autocomplete: "off" }), hint);
  ask({
    title,
    text: "The files are read where they are, and never changed.",
    fields: () => [
      field(
        "Folder on the server",
        folder,
        h(".field", {}, h("p.hint", {}, "These are allowed, and any folder below them:"), allowed),
      ),
      h(
        "details.more",
        {},
        h("summary", {}, "Add labels from a table"),
        text("labels", "File on the server", "CSV or .xlsx, with a row for each picture. Its columns become fields."),
        text("path_column", "Column of paths", "Unless it is called path, file or image."),
        text("list_columns", "Columns that hold lists", "With commas between them. Keywords and tags always do."),
        text("encoding", "Encoding", "For Excel’s plain CSV, such as windows-1252."),
      ),
      option("prune", "Prune: delete the images of missing files, with their marks"),
      option("retry", "Retry: open files again that were skipped or deleted before"),
    ],
    action: "Import",
    applies: () => exists(collection),
    submit: (form) =>
      startJob(collection, "import", {
        folder: form.get("folder"),
        ...Object.fromEntries(
          ["labels", "path_column", "encoding"].map((name) => [name, textOf(form, name).trim() || null]),
        ),
        list_columns: splitList(textOf(form, "list_columns")),
        prune: form.has("prune"),
        retry: form.has("retry"),
      }),
  });
}

/** @param {CollectionInfo} collection */
async function askToDelete(collection) {
  const { name } = collection;
  await refresh();
  ask({
    title: `Delete ${name}?`,
    text: () =>
      `Its ${count(latest(collection).count, nounOf(collection))}, marks and lenses go for good. Uploaded files are erased; imported ones stay in their folders.`,
    fields: () => field("Type its name to confirm", h("input", { name: "name", required: true, autocomplete: "off" })),
    action: "Delete",
    isDangerous: true,
    applies: () => exists(collection),
    async submit(form) {
      if (textOf(form, "name").trim() !== name) throw new Problem(`That is not its name, \`${name}\`.`);
      await refresh();
      if (!exists(collection)) return;
      await write("DELETE", collectionPath(collection));
      say(`Deleted ${name}.`);
    },
  });
}
