// A collection's lenses: their versions with held-out figures, retraining and rollback.

import { h, keyedList } from "../base/browser/dom.js";
import { count, figure, when } from "../base/browser/format.js";
import { adminPath, collectionPath, post } from "../base/service/api.js";
import { readFacets } from "../base/service/images.js";
import { may } from "../base/service/session.js";
import { isOver, lastJob, latest, lensesOf, refresh, say, watch, write } from "../base/service/store.js";
import { badge, button, field, heading, iconButton, live, select, table } from "../components/common/controls.js";
import { ask, textOf } from "../components/common/dialogs.js";
import { nameField, nameIn } from "./collections.js";
import { isInDoubt, outcome } from "./jobs.js";

const SCORE =
  "The score is the average precision on searches that were held out of training: 1 means that every relevant picture came before every irrelevant one. The arrow leads from the version that was live before.";

/** @param {CollectionInfo} collection @param {string | null} name */
const lensNamed = (collection, name) => lensesOf(collection).find((lens) => lens.name === name);

/** @param {Visit} visit @returns {View} */
export function lensesView({ collection, signal }) {
  const content = h(".stack");
  const cardOf = (/** @type {LensInfo} */ lens) => card(collection, lens);
  const show = keyedList(content, cardOf, (lens) => [lens, latest(collection).space]);
  watch(
    signal,
    () => [lensesOf(collection), latest(collection).space],
    () => show(lensesOf(collection)),
  );

  /** The last retraining, as long as its lens is as it left it. */
  function news() {
    const job = lastJob(collection, "retrain");
    const lens = job && lensNamed(collection, job.target);
    const isOvertaken = job?.result?.version !== undefined && job.result.version !== lens?.live;
    return job && lens && !isOvertaken && { job, isUnknown: isInDoubt(job) };
  }
  const callout = live(signal, news, (now) => {
    if (!now) return null;
    const { job } = now;
    const title = `${isOver(job) ? "Last retraining," : "Retraining"} of ${job.target}`;
    const text = job.result?.went_live ? `Version ${job.result.version} is live. ${job.result.reason}` : outcome(job);
    return h(".callout", {}, h("strong", {}, title), h("div", {}, text));
  });
  const add = may("admin") && button("New lens", () => askToRetrain(collection), { kind: "primary", symbol: "plus" });
  const about = `A lens learns from the marks of many searches, so that new searches in ${collection.name} start out better.`;
  return { element: h(".page", {}, heading("Lenses", about, add), h("div", { role: "status" }, callout), content) };
}

/** @param {Partial<LensSources>} sources */
function inWords({ marks, searches, pairs, field: name, images }) {
  const parts = [
    marks && `${count(marks, "mark")}${searches ? ` in ${count(searches, "search", "searches")}` : ""}`,
    pairs && count(pairs, "labelled pair"),
    name && `the field ${name}${images ? ` of ${count(images, "image")}` : ""}`,
  ];
  return parts.filter(Boolean).join(" and ");
}

/** @param {CollectionInfo} collection @param {LensInfo} lens */
function card(collection, lens) {
  const { name, versions } = lens;
  /** @param {number} version */
  async function putLive(version) {
    await write("POST", `${adminPath(collection)}/lenses/${name}/rollback`, { version });
    say(version ? `Put version ${version} of ${name} live.` : `The lens ${name} is untrained again.`);
  }
  /** @param {{version: number, space: string}} trained */
  function standing({ version, space }) {
    if (version === lens.live) return badge("live", "good");
    if (space !== latest(collection).space) return badge("other features");
    const label = version < lens.live ? "Roll back" : "Put live";
    return (
      may("admin") && button(label, () => putLive(version), { "aria-label": `${label}: version ${version} of ${name}` })
    );
  }
  const rows = versions.toReversed().map((each) => {
    const { learned_from: sources, held_out: figures } = each.report;
    return [
      each.version,
      when(each.created),
      sources ? inWords(sources) : "Not recorded",
      heldOut(figures),
      h(".actions", {}, standing(each)),
    ];
  });
  rows.push(["Untrained", "", "", "", h(".actions", {}, standing({ version: 0, space: latest(collection).space }))]);
  const marks = `${collectionPath(collection)}/marks.csv?lens=${name}`;
  const actions = may("admin") && [
    lens.marks > 0 && h("a.button.plain", { href: marks, download: `${name}-marks.csv` }, "Export marks"),
    button("Retrain", () => askToRetrain(collection, lens), { "aria-label": `Retrain ${name}` }),
    name !== "default" && iconButton("trash", `Delete ${name}`, () => askToDelete(collection, name)),
  ];
  const title = h(
    "div",
    {},
    h("h2", {}, name),
    h("p.muted", {}, inWords(lens) ? `Learns from ${inWords(lens)}` : "No marks yet"),
  );
  const body = versions.length
    ? [table(["Version", "Trained", "Learned from", "Score", ""], rows), h("p.hint.remark", {}, SCORE)]
    : h(
        "p.muted.remark",
        {},
        "Not trained yet. Mark a page of results in 10 to 30 searches through this lens, then retrain it.",
      );
  return h("section.card.flush", { "data-lens": name }, h(".heading", {}, title, h(".actions", {}, actions)), body);
}

/** @param {LensVersion["report"]["held_out"]} figures */
function heldOut({ live: before, new: after, searches }) {
  const figures = h("div", {}, h("span.muted", {}, `${before.toFixed(3)} → `), h("strong", {}, after.toFixed(3)));
  const track = h("span.track.gain", {}, h("span", { "--share": after }), h("span", { "--share": before }));
  return h(
    ".held-out",
    {},
    figures,
    track,
    h("p.hint", {}, `on ${count(searches, "held-out search", "held-out searches")}`),
  );
}

/** @param {CollectionInfo} collection @param {string} name */
async function askToDelete(collection, name) {
  await refresh();
  ask({
    title: `Delete the lens ${name}?`,
    text: () =>
      `Its versions, its searches and their ${count(lensNamed(collection, name)?.marks ?? 0, "mark")} go for good.`,
    action: "Delete",
    isDangerous: true,
    applies: () => lensNamed(collection, name) !== undefined,
    submit: () => write("DELETE", `${adminPath(collection)}/lenses/${name}`),
  });
}

/** Offer the collection's fields. One that can teach nothing says why. @param {Facet[]} facets @param {string | null} present */
function fieldChoice(facets, present) {
  const choices = facets.map(({ name, count: size, distinct, values }) => {
    const flaw = distinct === 1 ? "the same for all" : values[0]?.count === 1 && "different for each image";
    return [name, `${name}: ${flaw || `${figure(distinct)} values in ${count(size, "image")}`}`];
  });
  if (present && !facets.some(({ name }) => name === present))
    choices.unshift([present, `${present}: no image has it`]);
  return select({ name: "field" }, [["", "No field"], ...choices], present ?? "");
}

/** @param {CollectionInfo} collection @param {LensInfo} [lens] Without one, it makes a new one. */
async function askToRetrain(collection, lens) {
  const { fields: facets } = await readFacets(collection, {}, { limit: 1 });
  /** @param {FormData} form */
  async function submit(form) {
    const wanted = { lens: lens?.name ?? nameIn(form), field: textOf(form, "field"), new: !lens };
    const file = form.get("file");
    const path = `${adminPath(collection)}/retrain`;
    if (!(file instanceof File && file.name)) return write("POST", path, wanted);
    // A form cannot tell an empty field from a missing one.
    if (lens?.field && !wanted.field) await post(path, wanted);
    const body = new FormData();
    for (const [name, value] of Object.entries({ ...wanted, file }))
      if (value) body.append(name, value === true ? "true" : value);
    await write("POST", `${path}/pairs`, body);
  }
  ask({
    title: lens ? `Retrain ${lens.name}` : "New lens",
    text: lens
      ? "The new version goes live only if it ranks held-out searches better than the live one."
      : "Keep one lens for each meaning of “similar”, and choose it beside the search field.",
    fields: () => [
      !lens && nameField(),
      field(
        "Also learn from a field",
        fieldChoice(facets, lens?.field ?? null),
        "Images with the same value of it count as alike.",
      ),
      field(
        "And from labelled pairs (optional)",
        h("input", { name: "file", type: "file", accept: ".csv" }),
        "A CSV file with the columns `first`, `second` and `similar`.",
      ),
    ],
    action: lens ? "Retrain" : "Create",
    applies: () => !lens || lensNamed(collection, lens.name) !== undefined,
    submit,
  });
}
