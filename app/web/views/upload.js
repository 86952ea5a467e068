// Adding pictures from this computer.

import { link } from "../base/browser/address.js";
import { saveCsv } from "../base/browser/csv.js";
import { fill, h, keyedList } from "../base/browser/dom.js";
import { count, figure } from "../base/browser/format.js";
import { lookUp } from "../base/service/images.js";
import { Problem } from "../base/service/problems.js";
import { hasPictures, may } from "../base/service/session.js";
import { announce, follow, latest, state, subscribe, watch } from "../base/service/store.js";
import { enqueue, isUnfinished, PICTURE_TYPES, retry, revise, stop, uploadsTo } from "../base/service/uploading.js";
import { button, heading, pickFiles, progress, table } from "../components/common/controls.js";
import { notice } from "../components/common/notices.js";
import { thumbnail } from "../components/gallery/thumbnail.js";

/** @import { Upload } from "../base/service/uploading.js" */

const PICTURED = 24;
const LISTED_AT_FIRST = 200;

/** @param {Visit} visit @returns {Promise<View>} */
export async function uploadView({ collection, signal }) {
  if (!hasPictures(collection))
    throw new Problem("This collection holds vectors. Add them through the API or the Python client.");
  if (!may("write")) throw new Problem("Uploading needs a key with the role `write`. Ask an admin for one.");
  const add = (/** @type {File[]} */ files) =>
    enqueue(
      collection,
      files.map((file) => [file, file.webkitRelativePath || file.name]),
    );
  const zone = notice(
    "upload",
    "Drop pictures or folders here",
    "Each can be searched as soon as it is stored. For a large folder on the server, `likelens import` is quicker and copies nothing.",
    button("Choose pictures", () => pickFiles({ multiple: true, accept: PICTURE_TYPES }, add), {
      kind: "primary",
    }),
    button("Choose a folder", () => pickFiles({ webkitdirectory: true }, add)),
  );
  zone.classList.add("zone");

  const isBusy = () => uploadsTo(collection).some(isUnfinished);
  await follow(
    signal,
    () => [latest(collection).change, isBusy()],
    async () => {
      const stored = inState(collection, "stored", "known").slice(isBusy() ? -PICTURED : 0);
      const found = await lookUp(
        collection,
        stored.map(({ id }) => id ?? ""),
      );
      revise(
        stored.filter(({ id }) => !found.has(id ?? "")),
        { state: "deleted" },
      );
    },
  );
  return {
    element: h(
      ".page",
      {},
      heading("Upload", `To ${collection.name}`),
      h(".stack", {}, zone, status(collection, signal)),
    ),
  };
}

/** @param {CollectionInfo} collection @param {Upload["state"][]} states */
const inState = (collection, ...states) => uploadsTo(collection).filter((upload) => states.includes(upload.state));

/** @param {CollectionInfo} collection @param {AbortSignal} signal */
function status(collection, signal) {
  const [title, notes, bar, recent] = [
    h("h2", { "aria-live": "polite" }),
    h("p.muted"),
    progress(0, "Upload"),
    h("ul.minis.large"),
  ];
  const stopButton = button("Stop", () => stop(collection));
  const retryButton = button("Try the failed ones again", () => retry(inState(collection, "failed")));
  const browse = h("a.button.plain", { href: link({ view: "browse", collection: collection.name }) }, "Browse");
  const top = h(".heading", {}, h("div", {}, title, notes), h(".actions", {}, stopButton, retryButton, browse));
  const element = h("section.card.stack", {}, top, bar, recent, refusals(collection, signal));
  const showRecent = keyedList(recent, (/** @type {string[]} */ [id, path]) =>
    h("li", {}, thumbnail(collection, id, path)),
  );

  function update() {
    const [own, stored] = [uploadsTo(collection), inState(collection, "stored", "known")];
    const [known, deleted] = [inState(collection, "known").length, inState(collection, "deleted").length];
    const isBusy = own.some(isUnfinished);
    element.hidden = !own.length;
    [stopButton.hidden, bar.hidden] = [!isBusy, !isBusy];
    retryButton.hidden = isBusy || !inState(collection, "failed").length;
    // Sending is half of a file's way; the service then has to read it.
    bar.value = own.reduce((sum, upload) => sum + (isUnfinished(upload) ? upload.sent / 2 : 1), 0) / (own.length || 1);
    const text = `${isBusy ? `${state.outage ? "Waiting" : "Uploading"}: ` : ""}${figure(stored.length)} of ${count(own.length, "file")} stored`;
    if (title.textContent !== text) fill(title, text);
    const pages = stored.reduce((sum, upload) => sum + (upload.pages ?? 0), 0);
    fill(
      notes,
      pages > 0 && `${count(pages, "page")} among them, each an image. `,
      known > 0 && `${figure(known)} already there. `,
      deleted > 0 && `${figure(deleted)} deleted since.`,
    );
    showRecent([...new Map(stored.slice(-PICTURED).map(({ id, path }) => [id ?? "", path]))]);
  }
  subscribe(signal, update);
  update();
  return element;
}

/** The files that were not stored, each with the reason. @param {CollectionInfo} collection @param {AbortSignal} signal */
function refusals(collection, signal) {
  const element = h(".stack");
  const rows = () => inState(collection, "failed").map(({ path, error }) => [path, error]);
  let listed = LISTED_AT_FIRST;
  function showAll() {
    listed = Infinity;
    announce();
  }
  const save = button(
    "Save the list",
    () => saveCsv(`${collection.name}-not-stored.csv`, [["path", "reason"], ...rows()]),
    { symbol: "download" },
  );
  watch(
    signal,
    () => [rows().length, rows().slice(0, listed)],
    () => {
      const all = rows();
      const more = all.length > listed && button(`Show all ${figure(all.length)}`, showAll);
      fill(
        element,
        all.length > 0 && [table(["Not stored", "Why"], all.slice(0, listed)), h(".actions", {}, more, save)],
      );
    },
  );
  return element;
}
