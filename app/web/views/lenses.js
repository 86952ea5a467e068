// A collection's lenses: their versions with held-out figures, retraining and rollback.

import { redraw } from "../base/address.js";
import { adminPath, collectionPath, get, post, remove } from "../base/api.js";
import { fill, h } from "../base/dom.js";
import { count, when } from "../base/format.js";
import { may } from "../base/session.js";
import { badge, button, field, heading, iconButton, table } from "../components/controls.js";
import { ask } from "../components/dialogs.js";
import { reporting, toast } from "../components/notices.js";
import { nameField } from "./collections.js";
import { isOver, outcome, watchJobs } from "./jobs.js";

export async function lensesView({ collection, signal }) {
  const [content, latest] = [h(".stack"), h("div", { role: "status" })];
  let shown;
  async function load() {
    const { items } = await get(`${collectionPath(collection.name)}/lenses`);
    if (JSON.stringify(items) !== shown)
      fill(
        content,
        items.map((lens) => card(collection, lens)),
      );
    shown = JSON.stringify(items);
  }
  function showJobs(jobs) {
    const job = jobs.find((each) => each.kind === "retrain" && each.collection === collection.name);
    const title =
      job && (isOver(job) ? `Last retraining${job.result.lens ? `, of ${job.result.lens}` : ""}` : "Retraining");
    fill(latest, job && h(".callout", {}, h("strong", {}, title), h("div", {}, outcome(job))));
    return load();
  }
  await (may("admin") ? watchJobs(signal, showJobs) : load());
  const add = may("admin") && button("New lens", () => askToRetrain(collection), { kind: "primary", symbol: "plus" });
  const about = `A lens learns from the marks of many searches, so that new searches in ${collection.name} start out better.`;
  return h(".page", {}, heading("Lenses", about, add), latest, content);
}

function card(collection, lens) {
  const path = `${adminPath(collection.name)}/lenses/${lens.name}`;
  const putLive = reporting(async (version) => {
    await post(`${path}/rollback`, { version });
    toast(version ? `Version ${version} of ${lens.name} is live.` : `The lens ${lens.name} is untrained again.`);
    redraw();
  });
  function state({ version, space }) {
    if (version === lens.live) return badge("live", "good");
    if (space !== collection.space) return badge("other features");
    const label = version < lens.live ? "Roll back" : "Put live";
    return (
      may("admin") &&
      button(label, () => putLive(version), { "aria-label": `${label}: version ${version} of ${lens.name}` })
    );
  }
  const rows = lens.versions
    .toReversed()
    .map((each) => [
      each.version,
      when(each.created),
      `${count(each.report.marks, "mark")} in ${count(each.report.searches, "search", "searches")}`,
      heldOut(each.report.held_out),
      h(".actions", {}, state(each)),
    ]);
  rows.push(["Untrained", "", "", "", h(".actions", {}, state({ version: 0, space: collection.space }))]);
  const askToDelete = () =>
    ask({
      title: `Delete the lens ${lens.name}?`,
      text: `Its versions, its searches and their ${count(lens.marks, "mark")} go for good.`,
      action: "Delete",
      isDangerous: true,
      submit: () => remove(path).then(redraw),
    });
  const sources = [
    lens.marks > 0 && count(lens.marks, "mark"),
    lens.pairs > 0 && count(lens.pairs, "labelled pair"),
    lens.field && `the field ${lens.field}`,
  ];
  const known = sources.filter(Boolean).join(" and ");
  const marks = `${collectionPath(collection.name)}/marks.csv?lens=${lens.name}`;
  const actions = may("admin") && [
    lens.marks > 0 && h("a.button.plain", { href: marks, download: `${lens.name}-marks.csv` }, "Export marks"),
    button("Retrain", () => askToRetrain(collection, lens), { "aria-label": `Retrain ${lens.name}` }),
    lens.name !== "default" && iconButton("trash", `Delete ${lens.name}`, askToDelete),
  ];
  const title = h("div", {}, h("h2", {}, lens.name), h("p.muted", {}, known ? `Learns from ${known}` : "No marks yet"));
  return h(
    "section.card.flush",
    {},
    h(".heading", {}, title, h(".actions", {}, actions)),
    lens.versions.length
      ? table(["Version", "Trained", "From", "Average precision, held out", ""], rows)
      : h(
          "p.muted.remark",
          {},
          "Not trained yet. Mark a page of results in 10 to 30 searches through this lens, then retrain it.",
        ),
  );
}

function heldOut({ live, new: learned, searches }) {
  const figures = h("div", {}, h("span.muted", {}, `${live.toFixed(3)} → `), h("strong", {}, learned.toFixed(3)));
  const track = h("span.track.gain", {}, h("span", { "--share": learned }), h("span", { "--share": live }));
  return h(".held-out", {}, figures, track, h("p.hint", {}, `on ${count(searches, "search", "searches")}`));
}

/** Without `lens`, it makes a new one. */
function askToRetrain(collection, lens) {
  async function submit(form) {
    const wanted = { lens: lens?.name ?? form.get("name"), field: form.get("field") || null };
    const path = `${adminPath(collection.name)}/retrain`;
    if (form.get("file").name) {
      if (wanted.field) throw new Error("Give a field or a file of pairs now, and the other at the next retraining.");
      for (const name of ["name", "field"]) form.delete(name);
      form.set("lens", wanted.lens);
      await post(`${path}/pairs`, form);
    } else await post(path, wanted);
    redraw();
  }
  ask({
    title: lens ? `Retrain ${lens.name}` : "New lens",
    text: lens
      ? "The new version goes live only if it ranks held-out searches better than the live one."
      : "Keep one lens for each meaning of “similar”, and choose it beside the search field.",
    fields: [
      !lens && nameField("Name"),
      field(
        "Also learn from a field (optional)",
        h("input", { name: "field", placeholder: lens?.field }),
        "Images with the same value of it count as alike.",
      ),
      field(
        "Or from labelled pairs (optional)",
        h("input", { name: "file", type: "file", accept: ".csv" }),
        "A CSV file with the columns `first`, `second` and `similar`.",
      ),
    ],
    action: lens ? "Retrain" : "Create",
    submit,
  });
}
