// The queue of uploads. It carries on while the user looks at other views.

import { collectionPath, send } from "./api.js";

const FILES_A_CALL = 8;
const BYTES_A_CALL = 16e6;

/** Each is {collection, file, path, state: waiting | sending | stored | failed, sent, id, error}. */
export const uploads = [];

let running = false;
const changed = () => dispatchEvent(new Event("uploads"));

export const isUnfinished = (upload) => upload.state === "waiting" || upload.state === "sending";

/** `files` are [file, path] pairs. Hidden files, such as .DS_Store, are left out. */
export function enqueue(collection, files) {
  for (const [file, path] of files) {
    if (!file.name.startsWith(".")) uploads.push({ collection, file, path, state: "waiting", sent: 0 });
  }
  run();
}

export function retry(failed) {
  for (const upload of failed) Object.assign(upload, { state: "waiting", sent: 0 });
  run();
}

export function stop() {
  for (const upload of uploads) {
    if (upload.state === "waiting") Object.assign(upload, { state: "failed", error: "Stopped before it was sent." });
  }
  changed();
}

async function run() {
  changed();
  if (running) return;
  running = true;
  const warn = (event) => event.preventDefault();
  addEventListener("beforeunload", warn);
  for (let batch; (batch = nextBatch()).length; changed()) await sendBatch(batch);
  removeEventListener("beforeunload", warn);
  running = false;
}

function nextBatch() {
  const waiting = uploads.filter((upload) => upload.state === "waiting");
  const next = waiting.filter((upload) => upload.collection === waiting[0].collection).slice(0, FILES_A_CALL);
  let size = 0;
  return next.filter((upload, at) => (size += upload.file.size) <= BYTES_A_CALL || at === 0);
}

async function sendBatch(batch) {
  const form = new FormData();
  for (const upload of batch) {
    // With an id chosen here, sending a file again after a lost answer cannot store it twice.
    upload.id ??= [...crypto.getRandomValues(new Uint32Array(3))].map((part) => part.toString(16)).join("");
    upload.state = "sending";
    form.append("files", upload.file);
  }
  form.append("items", JSON.stringify(batch.map(({ id, path }) => ({ id, metadata: { path } }))));
  const outcomes = await send(`${collectionPath(batch[0].collection)}/images/batch`, form, (share) => {
    for (const upload of batch) upload.sent = share;
    changed();
  }).then(
    (answer) => answer.results,
    (error) => batch.map(() => ({ error: error.message })),
  );
  outcomes.forEach(({ error }, at) => Object.assign(batch[at], { state: error ? "failed" : "stored", error }));
}

/** The [file, path] pairs of a drop, with all that is inside its folders. */
export async function droppedFiles(transfer) {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  const files = entries.length ? [] : [...transfer.files].map((file) => [file, file.name]);
  for (const entry of entries) {
    if (entry.isFile) {
      files.push([await new Promise((...ends) => entry.file(...ends)), entry.fullPath.slice(1)]);
    } else if (!entry.name.startsWith(".")) {
      const reader = entry.createReader();
      for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
        entries.push(...some);
      }
    }
  }
  return files;
}
