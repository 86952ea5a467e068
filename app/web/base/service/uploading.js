// The queue of uploads. It carries on while the user looks at other views, and waits out an outage.

import { count } from "../browser/format.js";
import { collectionPath, send } from "./api.js";
import { expected, hasStatus } from "./problems.js";
import { announce, exists, refresh, say, state, watch } from "./store.js";

const FILES_A_CALL = 8;
const BYTES_A_CALL = 16e6;
const MOST_ATTEMPTS = 5;

/** What a file picker offers. The service goes by a file's content. */
export const PICTURE_TYPES = `image/*,.${"3fr arw cr2 cr3 crw dcr dng erf heic heif hif iiq j2k jp2 jpf jpx jxl kdc mos mrw nef nrw orf pdf pef psb psd raf rw2 srw tif tiff x3f".replaceAll(" ", ",.")}`;

/** An application's own previews, which an import leaves out too. */
const PREVIEWS =
  /\.(lrdata|lrcat-data)\/|(^|\/)(captureone\/cache|@__thumb)\/|(iphoto library|\.(photos?|ap|lr)library|\.cocatalog)\/(?!(originals|masters)\/)/i;

/** What an import leaves out too, beside hidden names. */
const SYSTEM_NAMES = [
  "@eadir",
  "#recycle",
  "#snapshot",
  "$recycle.bin",
  "system volume information",
  "__macosx",
  "lost+found",
  "@recycle",
  "@recently-snapshot",
];

/**
 * @typedef {object} Upload
 * @property {CollectionInfo} collection
 * @property {File} file
 * @property {string} path
 * @property {"waiting" | "sending" | "stored" | "known" | "failed" | "deleted"} state `known`: it was stored before.
 * @property {number} sent The share of its bytes.
 * @property {number} attempts
 * @property {string | null} [id]
 * @property {string | null} [error]
 * @property {number} [pages]
 */

/** @type {Upload[]} */
let uploads = [];
let isRunning = false;

/** @param {CollectionInfo} collection */
export const uploadsTo = ({ uid }) => uploads.filter((upload) => upload.collection.uid === uid);

/** @param {Upload} upload */
export const isUnfinished = (upload) => upload.state === "waiting" || upload.state === "sending";

/** @param {string} name */
const isLeftOut = (name) => name.startsWith(".") || SYSTEM_NAMES.includes(name.toLowerCase());

/**
 * Queue files, without hidden ones and those in hidden or system folders. The chosen folder itself may be one.
 * @param {CollectionInfo} collection @param {[File, string][]} files Each with its path.
 */
export function enqueue(collection, files) {
  const wanted = files.filter(
    ([file, path]) => ![file.name, ...path.split("/").slice(1)].some(isLeftOut) && !PREVIEWS.test(path),
  );
  if (!wanted.length)
    return say("There is nothing to upload: hidden and system files are left out.", { isError: true });
  const paths = new Set(wanted.map(([, path]) => path));
  /** @param {Upload} upload */
  const isSuperseded = (upload) =>
    upload.collection.uid === collection.uid && paths.has(upload.path) && !isUnfinished(upload);
  uploads = uploads.filter((upload) => !isSuperseded(upload));
  for (const [file, path] of wanted) uploads.push({ collection, file, path, state: "waiting", sent: 0, attempts: 0 });
  run();
}

/** @param {Upload[]} some @param {Partial<Upload>} changes */
export function revise(some, changes) {
  for (const upload of some) Object.assign(upload, changes);
  announce();
}

/** @param {Upload[]} failed */
export function retry(failed) {
  revise(failed, { state: "waiting", sent: 0, attempts: 0 });
  run();
}

/** @param {CollectionInfo} collection */
export function stop(collection) {
  const waiting = uploadsTo(collection).filter((upload) => upload.state === "waiting");
  revise(waiting, { state: "failed", error: "Stopped before it was sent." });
}

/** Go on after each read of the state, and forget the uploads to collections that are gone. */
export function startUploading() {
  addEventListener("beforeunload", (event) => uploads.some(isUnfinished) && event.preventDefault());
  watch(
    undefined,
    () => state.round,
    () => {
      if (!state.key) return;
      const unsent = uploads.filter((upload) => isUnfinished(upload) && !exists(upload.collection));
      uploads = uploads.filter((upload) => exists(upload.collection));
      if (unsent.length) {
        const lost = `${count(unsent.length, "file")} not uploaded: ${unsent[0].collection.name} has been deleted.`;
        say(lost, { isError: true });
      }
      if (uploads.some(isUnfinished)) run();
    },
  );
}

async function run() {
  if (isRunning) return announce();
  isRunning = true;
  try {
    while (nextBatch().length) if (!(await sendBatch(nextBatch()))) break;
  } finally {
    isRunning = false;
  }
}

function nextBatch() {
  const waiting = uploads.filter((upload) => upload.state === "waiting");
  const next = waiting.filter(({ collection }) => collection.uid === waiting[0].collection.uid);
  // A file that cannot be read any more fails its whole call, so the last attempts go one by one.
  const most = next[0]?.attempts >= 2 ? 1 : FILES_A_CALL;
  let size = 0;
  return next.slice(0, most).filter((upload, at) => {
    size += upload.file.size;
    return size <= BYTES_A_CALL || at === 0;
  });
}

/** Send files, and tell whether the next ones may follow at once. @param {Upload[]} batch */
async function sendBatch(batch) {
  const [{ collection, attempts }] = batch;
  const form = new FormData();
  for (const { file } of batch) form.append("files", file);
  form.append("items", JSON.stringify(batch.map(({ path }) => ({ metadata: { path } }))));
  form.append("skip_stored", "true");
  form.append("uid", collection.uid);
  revise(batch, { state: "sending" });
  try {
    /** @type {{results: FileResult[]}} */
    const { results } = await send(`${collectionPath(collection)}/images/batch`, form, (sent) =>
      revise(batch, { sent }),
    );
    for (const [at, { status, id, error, pages }] of results.entries()) {
      Object.assign(batch[at], {
        id,
        error,
        pages: pages.length,
        state: error ? "failed" : status === 201 ? "stored" : "known",
      });
    }
    announce();
    return true;
  } catch (error) {
    const { isTransient, message } = expected(error);
    await refresh();
    const isOwnFault = !state.outage && !hasStatus(error, 401);
    const waits = isTransient && attempts < MOST_ATTEMPTS;
    revise(
      batch,
      waits
        ? { state: "waiting", sent: 0, attempts: attempts + Number(isOwnFault) }
        : { state: "failed", error: message },
    );
    return !waits;
  }
}

/** List the files of a drop with their paths, and all that is inside its folders. @param {DataTransfer} transfer */
export async function droppedFiles(transfer) {
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  /** @type {[File, string][]} */
  const files = entries.length ? [] : [...transfer.files].map((file) => [file, file.name]);
  for (const entry of entries) {
    if (entry.isFile) {
      /** @type {File} */
      const file = await new Promise((...ends) => /** @type {FileSystemFileEntry} */ (entry).file(...ends));
      files.push([file, entry.fullPath.slice(1)]);
    } else {
      const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
      /** @returns {Promise<FileSystemEntry[]>} */
      const readSome = () => new Promise((...ends) => reader.readEntries(...ends));
      for (let some = await readSome(); some.length; some = await readSome()) {
        entries.push(...some.filter(({ name }) => !isLeftOut(name)));
      }
    }
  }
  return files;
}
