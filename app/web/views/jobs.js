// The latest jobs.

import { h, prose } from "../base/browser/dom.js";
import { count, figure, percent, when } from "../base/browser/format.js";
import { Problem } from "../base/service/problems.js";
import { may } from "../base/service/session.js";
import { isOver, state } from "../base/service/store.js";
import { badge, button, heading, liveTable, progress, table } from "../components/common/controls.js";
import { tell } from "../components/common/dialogs.js";
import { notice } from "../components/common/notices.js";

/** @type {Record<string, string>} */
const KINDS = {
  retrain: "Retraining of",
  map: "Map through the lens",
  import: "Import of",
  features: "Change of features to",
  details: "Details",
};
const TONES = { queued: "neutral", running: "busy", done: "good", failed: "bad" };
/** @type {ImportCount[]} */
const COUNTS = ["added", "updated", "moved", "described", "removed", "missing", "unchanged"];

/** Tell whether a job's state is unknown, as it was under way when the service went quiet. @param {Job} job */
export const isInDoubt = (job) => state.outage !== null && !isOver(job);

/** @param {AbortSignal} signal @returns {View} */
export function jobsView(signal) {
  if (!may("admin")) throw new Problem("Seeing jobs needs a key with the role `admin`.");
  const content = liveTable(signal, {
    titles: ["Job", "Collection", "Started", "State", "Outcome"],
    items: () => state.jobs.map((job) => ({ job, isUnknown: isInDoubt(job) })),
    cells: ({ job, isUnknown }) => [
      `${KINDS[job.kind] ?? job.kind} ${job.target ?? ""}`,
      job.collection,
      when(job.created),
      isUnknown ? badge("unknown") : badge(job.state, TONES[job.state]),
      outcome(job),
    ],
    empty: notice(
      "clock",
      "No jobs yet",
      "Retraining a lens, importing a folder from this page and changing features all run as jobs.",
    ),
  });
  return { element: h(".page", {}, heading("Jobs", "Work that runs in the background, newest first."), content) };
}

/** Say what a job did, in words that stay true whatever happens later. @param {Job} job @returns {Child} */
export function outcome(job) {
  const { kind, progress: share } = job;
  const result = job.result ?? {};
  if (isInDoubt(job)) return "Waiting for the service to answer.";
  if (job.state === "queued") return "Waiting for a worker.";
  if (job.state === "running") return h(".meter", {}, progress(share, "Progress"), percent(share));
  if (job.state === "failed") return prose(result.error ?? "");
  if (kind === "retrain")
    return prose(
      `${result.went_live ? `Made version ${result.version}.` : result.forgot ? "The lens is untrained now." : "Nothing changed."} ${result.reason}`,
    );
  if (kind === "map") return `Placed ${count(result.images ?? 0, "image")}.`;
  if (kind === "details") return `${result.details ? "Added" : "Removed"} the details.`;
  if (kind === "features") return `Changed to ${result.features} features.`;
  const counts = COUNTS.filter((name) => result[name] || name === "added").map(
    (name) => `${figure(result[name] ?? 0)} ${name}`,
  );
  const skipped = (result.skipped ?? []).map(({ path, reason }) => [path, reason]);
  const list = () => tell("Skipped files", table(["File", "Why"], skipped));
  const kinds = Object.entries(result.ignored_kinds ?? {}).map(([kind, files]) => `${figure(files)} ${kind}`);
  const ignored = (result.ignored_files ?? []).map(({ path, kind }) => [path, kind]);
  const listIgnored = () => tell("Files that are not read", table(["File", "Kind"], ignored));
  const { labels, unread_sidecars: sidecars = [] } = result;
  const remarks = [
    ...sidecars.map(({ path, reason }) => [path, reason]),
    ...(labels?.notes ?? []).map((note) => ["Labels", note]),
    ...(labels?.unmatched ?? []).map(({ line, path, reason }) => [`Labels, line ${line}: ${path}`, reason]),
  ];
  const remark = () => tell("Labels and sidecars", table(["Where", "What"], remarks));
  return [
    `${counts.join(", ")}. `,
    labels && `${count(labels.matched, "row")} of labels matched. `,
    remarks.length > 0 && [button(count(remarks.length, "remark"), remark, { kind: "link" }), " "],
    skipped.length > 0 && button(`${count(result.skipped_count ?? 0, "file")} skipped`, list, { kind: "link" }),
    kinds.length > 0 && [" ", button(`Not read: ${kinds.join(", ")}`, listIgnored, { kind: "link" })],
    (result.notices ?? []).map((text) => h("p", {}, h("strong", {}, prose(text)))),
  ];
}
