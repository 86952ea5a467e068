// Dropped and pasted files. They are searched by, except in the upload view.

import { here } from "../../base/browser/address.js";
import { Problem } from "../../base/service/problems.js";
import { hasPictures } from "../../base/service/session.js";
import { currentCollection, reporting } from "../../base/service/store.js";
import { droppedFiles, enqueue } from "../../base/service/uploading.js";

/** @param {import("../search/searchbar.js").SearchBar} searchBar */
export function listenForFiles(searchBar) {
  /** @param {Event} event @param {DataTransfer | null} transfer */
  async function receive(event, transfer) {
    const collection = currentCollection();
    delete document.body.dataset.drop;
    if (!collection || !transfer?.files.length) return;
    event.preventDefault();
    if (!hasPictures(collection)) throw new Problem("This collection holds vectors, so it takes no pictures.");
    if (here().view === "upload") enqueue(collection, await droppedFiles(transfer));
    else await searchBar.searchByFile(transfer.files[0]);
  }
  let leaving = 0;
  addEventListener("dragover", (event) => {
    if (!currentCollection() || !event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    document.body.dataset.drop = here().view === "upload" ? "Drop to upload" : "Drop to search by this picture";
    clearTimeout(leaving);
    leaving = setTimeout(() => delete document.body.dataset.drop, 400);
  });
  addEventListener("drop", (event) => reporting(receive)(event, event.dataTransfer));
  addEventListener("paste", (event) => reporting(receive)(event, event.clipboardData));
}
