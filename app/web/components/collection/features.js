// Choosing a collection's features, and turning on search by words and for details.

import { go } from "../../base/browser/address.js";
import { fill, h } from "../../base/browser/dom.js";
import { count, percent } from "../../base/browser/format.js";
import { adminPath } from "../../base/service/api.js";
import { Problem } from "../../base/service/problems.js";
import { may } from "../../base/service/session.js";
import { exists, isOver, lastJob, latest, write } from "../../base/service/store.js";
import { field, select } from "../common/controls.js";
import { ask, textOf } from "../common/dialogs.js";

const FEATURES = [
  ["siglip2", "siglip2: pictures, words and details (1.5 GB)"],
  ["dinov2", "dinov2: quick and small, no words (88 MB)"],
  ["siglip", "siglip: the older model, English words (815 MB)"],
  ["classic", "classic: colour and texture, no model"],
  ["shape", "shape: silhouettes"],
  ["onnx", "Your own ONNX model"],
];
const WHAT_A_CHANGE_DOES = "Searches go on meanwhile, marks are kept, and the lenses are retrained.";

/** Make the choice of features, with the field that some of them need. @param {string} [present] None for a new collection. */
export function featureFields(present) {
  const [kind, model] = present?.split(/:(.*)/) ?? [];
  /** @type {Record<string, HTMLElement>} */
  const further = {
    onnx: field(
      "Model",
      h("input", { name: "model", required: true, value: model }),
      "The name of `NAME.onnx` in `LIKELENS_MODEL_DIR`.",
    ),
    vectors: field("Dimensions", h("input", { name: "dimensions", type: "number", min: 1, required: true })),
  };
  const choice = select(
    { name: "features" },
    present ? FEATURES : [...FEATURES, ["vectors", "Your own vectors"]],
    kind,
  );
  const slot = h("div", {}, further[choice.value]);
  choice.onchange = () => fill(slot, further[choice.value]);
  return [field("Features", choice, "A model is downloaded when it is first used."), slot];
}

/** @param {FormData} form */
export const featuresOf = (form) =>
  form.has("model") ? `onnx:${textOf(form, "model").trim()}` : textOf(form, "features");

/** Start a job, and go to the list of jobs. @param {CollectionInfo} collection @param {string} kind @param {object} request */
export async function startJob(collection, kind, request) {
  const from = location.hash;
  await write("POST", `${adminPath(collection)}/${kind}`, request);
  if (location.hash === from) await go({ view: "jobs", collection: collection.name });
}

/** @param {CollectionInfo} collection */
export function askForFeatures(collection) {
  ask({
    title: `Change the features of ${collection.name}`,
    text: () => `It has \`${latest(collection).features}\` now. Every picture is read again. ${WHAT_A_CHANGE_DOES}`,
    fields: () => featureFields(latest(collection).features),
    action: "Change",
    applies: () => exists(collection),
    submit: (form) => startJob(collection, "features", { features: featuresOf(form) }),
  });
}

/** Offer to change to features that read words, or say who can. @param {CollectionInfo} collection */
export function offerWords(collection) {
  const lack = `\`${latest(collection).features}\` features cannot be searched by words.`;
  const job = lastJob(collection, "features");
  if (!may("admin")) throw new Problem(`${lack} An admin can turn words on, under Collections.`);
  if (job?.target === "siglip2" && !isOver(job))
    throw new Problem(`Words are being turned on: ${percent(job.progress)} is done.`);
  ask({
    title: `Turn on words in ${collection.name}?`,
    text: () =>
      `${lack} This changes them to \`siglip2\`, which downloads 1.5 GB once and reads ${count(latest(collection).count, "picture")} again. ${WHAT_A_CHANGE_DOES}`,
    action: "Turn on words",
    applies: () => exists(collection),
    submit: () => startJob(collection, "features", { features: "siglip2" }),
  });
}

/** Offer to add details, or say who can. @param {CollectionInfo} collection */
export function offerDetails(collection) {
  const { name, features, can_have_details: canHave } = latest(collection);
  const lack = `\`${name}\` has no details, so only whole pictures are compared.`;
  const job = lastJob(collection, "details");
  if (!may("admin")) throw new Problem(`${lack} An admin can add them, under Collections.`);
  if (job && !isOver(job)) throw new Problem(`Details are being added: ${percent(job.progress)} is done.`);
  const change = ["siglip2", "Change to siglip2: finds kinds of things too, such as logos (1.5 GB)"];
  const keep = ["", `Keep ${features}: finds the very same thing, such as a stamp`];
  const choices = canHave ? (features === "dinov2" ? [change, keep] : []) : [change];
  ask({
    title: `Add details to ${name}?`,
    text: () =>
      `${lack} Adding them reads ${count(latest(collection).count, "picture")} again. Searches go on meanwhile, and marks are kept.`,
    fields: () => choices.length > 0 && field("Features", select({ name: "features" }, choices)),
    action: "Add details",
    applies: () => exists(collection),
    submit: (form) =>
      form.get("features")
        ? startJob(collection, "features", { features: "siglip2" })
        : startJob(collection, "details", {}),
  });
}
