// Adding pictures from this computer.

import { link } from "../base/address.js";
import { fill, h } from "../base/dom.js";
import { count } from "../base/format.js";
import { hasPictures, may } from "../base/session.js";
import { enqueue, isUnfinished, retry, stop, uploads } from "../base/uploading.js";
import { button, heading, pickFiles, progress, table } from "../components/controls.js";
import { notice } from "../components/notices.js";
import { thumbnail } from "../components/thumbnail.js";

const LISTED = 200;

export async function uploadView({ collection, signal }) {
  if (!hasPictures(collection))
    throw new Error("This collection holds vectors. Add them through the API or the Python client.");
  if (!may("write")) throw new Error("Uploading needs a key with the role `write`. Ask an admin for one.");
  const add = (files) =>
    enqueue(
      collection.name,
      files.map((file) => [file, file.webkitRelativePath || file.name]),
    );
  const zone = notice(
    "upload",
    "Drop pictures or folders here",
    "Each can be searched as soon as it is stored. For a large folder on the server, `likelens import` is quicker and copies nothing.",
    button("Choose pictures", () => pickFiles({ multiple: true, accept: "image/*,.heic,.heif" }, add), {
      kind: "primary",
    }),
    button("Choose a folder", () => pickFiles({ webkitdirectory: true }, add)),
  );
  zone.classList.add("zone");

  let failed = [];
  const [title, bar, recent, failures] = [
    h("h2", { "aria-live": "polite" }),
    progress(0, "Upload"),
    h("ul.minis.large"),
    h("div"),
  ];
  const stopButton = button("Stop", stop);
  const retryButton = button("Try the failed ones again", () => retry(failed));
  const browse = h("a.button.plain", { href: link({ view: "browse", collection: collection.name }) }, "Browse");
  const status = h(
    "section.card.stack",
    {},
    h(".heading", {}, title, h(".actions", {}, stopButton, retryButton, browse)),
    bar,
    recent,
    failures,
  );
  const tiles = new Map();

  function update() {
    const own = uploads.filter((upload) => upload.collection === collection.name);
    const stored = own.filter((upload) => upload.state === "stored");
    const isBusy = own.some(isUnfinished);
    failed = own.filter((upload) => upload.state === "failed");
    status.hidden = !own.length;
    stopButton.hidden = !isBusy;
    bar.hidden = !isBusy;
    retryButton.hidden = isBusy || !failed.length;
    // Sending is half of a file's way; the service then has to read it.
    bar.value = own.reduce((sum, upload) => sum + (isUnfinished(upload) ? upload.sent / 2 : 1), 0) / (own.length || 1);
    fill(
      title,
      `${isBusy ? "Uploading: " : ""}${stored.length.toLocaleString("en")} of ${count(own.length, "file")} stored`,
    );
    for (const { id, path } of stored.slice(-24)) {
      if (!tiles.has(id)) tiles.set(id, h("li", {}, thumbnail(collection, id, path)));
    }
    fill(
      recent,
      stored.slice(-24).map(({ id }) => tiles.get(id)),
    );
    fill(
      failures,
      failed.length > 0 &&
        table(
          ["Not stored", "Why"],
          failed.slice(0, LISTED).map(({ path, error }) => [path, error]),
        ),
    );
  }
  addEventListener("uploads", update, { signal });
  update();
  return h(".page", {}, heading("Upload", `To ${collection.name}`), h(".stack", {}, zone, status));
}
