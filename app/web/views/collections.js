// Making, changing and deleting collections.

import { go, link, redraw } from "../base/address.js";
import { adminPath, collectionPath, post, remove } from "../base/api.js";
import { h } from "../base/dom.js";
import { count, when } from "../base/format.js";
import { hasPictures, may, session } from "../base/session.js";
import { badge, button, field, heading, iconButton, select, table } from "../components/controls.js";
import { ask } from "../components/dialogs.js";
import { notice, toast } from "../components/notices.js";

const FEATURES = [
  ["dinov2", "dinov2: photos, by example"],
  ["siglip", "siglip: photos, by example or by words"],
  ["classic", "classic: colour and texture, no model"],
  ["shape", "shape: silhouettes"],
  ["onnx", "Your own ONNX model"],
];

export const nameField = (label) =>
  field(
    label,
    h("input", { name: "name", required: true, pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}", autocomplete: "off" }),
    "Letters, digits, dots, dashes and underscores.",
  );

export async function collectionsView() {
  if (!may("admin")) throw new Error("Managing collections needs a key with the role `admin`.");
  const rows = session.collections.map((collection) => [
    h("a", { href: link({ view: "browse", collection: collection.name }) }, collection.name),
    collection.count.toLocaleString("en"),
    [collection.features, " ", collection.reads_text && badge("reads text", "good")],
    when(collection.created),
    h(
      ".actions",
      {},
      hasPictures(collection) && [
        button("Import", () => askToImport(collection), { "aria-label": `Import into ${collection.name}` }),
        button("Features", () => askForFeatures(collection), { "aria-label": `Features of ${collection.name}` }),
      ],
      iconButton("trash", `Delete ${collection.name}`, () => askToDelete(collection)),
    ),
  ]);
  const content = rows.length
    ? h(".card.flush", {}, table(["Name", "Images", "Features", "Created", ""], rows))
    : notice("stack", "No collections yet", "Make one, then upload pictures or import a folder.");
  return h(
    ".page",
    {},
    heading("Collections", "The images of a collection share one kind of features.", newCollectionButton()),
    content,
  );
}

/** The choice of features, with the further field that some of them need. */
function featureFields(choices, chosen) {
  const further = {
    onnx: field(
      "Model",
      h("input", { name: "model", required: true }),
      "The name of `NAME.onnx` in `LIKELENS_MODEL_DIR`.",
    ),
    vectors: field("Dimensions", h("input", { name: "dimensions", type: "number", min: 1, required: true })),
  };
  const slot = h("div");
  const onchange = (event) => slot.replaceChildren(further[event.target.value] ?? "");
  return [
    field(
      "Features",
      select({ name: "features", onchange }, choices, chosen),
      "A model is downloaded when it is first used.",
    ),
    slot,
  ];
}

const featuresOf = (form) => (form.has("model") ? `onnx:${form.get("model")}` : form.get("features"));

export function newCollectionButton() {
  async function submit(form) {
    const dimensions = form.has("dimensions") ? Number(form.get("dimensions")) : null;
    const { name } = await post("v1/collections", { name: form.get("name"), features: featuresOf(form), dimensions });
    go({ view: "browse", collection: name });
  }
  const fields = () => [nameField("Name"), featureFields([...FEATURES, ["vectors", "Your own vectors"]])];
  const open = () => ask({ title: "New collection", action: "Create", fields: fields(), submit });
  return button("New collection", open, { kind: "primary", symbol: "plus" });
}

async function startJob(collection, kind, request) {
  await post(`${adminPath(collection.name)}/${kind}`, request);
  go({ view: "jobs", collection: collection.name });
}

function askToImport(collection) {
  ask({
    title: `Import into ${collection.name}`,
    text: "The files are read where they are, and never changed.",
    fields: field(
      "Folder on the server",
      h("input", { name: "folder", required: true }),
      "It must lie within `LIKELENS_IMPORT_ROOTS`.",
    ),
    action: "Import",
    submit: (form) => startJob(collection, "import", { folder: form.get("folder") }),
  });
}

function askForFeatures(collection) {
  ask({
    title: `Change the features of ${collection.name}`,
    text: "Every picture is read again. Searches go on meanwhile, marks are kept, and the lenses are retrained.",
    fields: featureFields(FEATURES, collection.features),
    action: "Change",
    submit: (form) => startJob(collection, "features", { features: featuresOf(form) }),
  });
}

function askToDelete({ name, count: size }) {
  ask({
    title: `Delete ${name}?`,
    text: `Its ${count(size, "image")}, marks and lenses go for good. Uploaded files are erased; imported ones stay in their folders.`,
    fields: field("Type its name to confirm", h("input", { name: "name", required: true, autocomplete: "off" })),
    action: "Delete",
    isDangerous: true,
    async submit(form) {
      if (form.get("name") !== name) throw new Error(`That is not its name, \`${name}\`.`);
      await remove(collectionPath(name));
      toast(`Deleted ${name}.`);
      redraw();
    },
  });
}
