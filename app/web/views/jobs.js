// The latest jobs, kept up to date.

import { get } from "../base/api.js";
import { fill, h, prose, repeat } from "../base/dom.js";
import { count, percent, when } from "../base/format.js";
import { badge, button, heading, progress, table } from "../components/controls.js";
import { tell } from "../components/dialogs.js";
import { notice } from "../components/notices.js";

const KINDS = { retrain: "Retraining", import: "Import", features: "Change of features" };
const TONES = { queued: "neutral", running: "busy", done: "good", failed: "bad" };

export const isOver = (job) => job.state === "done" || job.state === "failed";

/** Calls `show` with the jobs now, and again whenever they change. */
export async function watchJobs(signal, show) {
  let shown;
  async function look() {
    const { items } = await get("v1/jobs");
    if (JSON.stringify(items) === shown) return;
    await show(items);
    shown = JSON.stringify(items);
  }
  await look();
  repeat(1000, signal, look);
}

export async function jobsView({ signal }) {
  const content = h("div");
  await watchJobs(signal, (jobs) => {
    const rows = jobs.map((job) => [
      KINDS[job.kind] ?? job.kind,
      job.collection,
      when(job.created),
      badge(job.state, TONES[job.state]),
      outcome(job),
    ]);
    const none = notice(
      "clock",
      "No jobs yet",
      "Retraining a lens, importing a folder from this page and changing features all run as jobs.",
    );
    fill(
      content,
      rows.length ? h(".card.flush", {}, table(["Job", "Collection", "Started", "State", "Outcome"], rows)) : none,
    );
  });
  return h(".page", {}, heading("Jobs", "Work that runs in the background, newest first."), content);
}

export function outcome({ kind, state, progress: share, result }) {
  if (state === "queued") return "Waiting for a worker.";
  if (state === "running") return h(".meter", {}, progress(share, "Progress"), percent(share));
  if (state === "failed") return prose(result.error);
  if (kind === "retrain")
    return `${result.went_live ? `Version ${result.version} is live. ` : "Nothing changed. "}${result.reason}`;
  if (kind === "features") return `Now on ${result.features} features.`;
  const counts = ["added", "updated", "moved", "removed", "missing", "unchanged"].filter(
    (name) => result[name] || name === "added",
  );
  const list = () =>
    tell(
      "Skipped files",
      table(
        ["File", "Why"],
        result.skipped.map(({ path, reason }) => [path, reason]),
      ),
    );
  return [
    `${counts.map((name) => `${result[name].toLocaleString("en")} ${name}`).join(", ")}. `,
    result.skipped_count > 0 && button(`${count(result.skipped_count, "file")} skipped`, list, { kind: "link" }),
  ];
}
