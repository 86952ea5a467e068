// A small picture of an image, or a stand-in where there is none.

import { h } from "../../base/browser/dom.js";
import { imagePath } from "../../base/service/api.js";
import { hasPictures } from "../../base/service/session.js";
import { state, watch } from "../../base/service/store.js";

/** A blip that the store did not notice gets this many more attempts. */
const RETRIES = 2;

/** What tries each failed picture again, and tells whether it is done with. @type {Set<() => boolean>} */
const failed = new Set();

watch(
  undefined,
  () => state.round,
  () => {
    for (const retry of failed) if (retry()) failed.delete(retry);
  },
);

/**
 * Make a picture that shows "No preview" if it fails to load, and loads again after an outage.
 * @param {string} src @param {string} id
 */
export function picture(src, id, alt = "") {
  const image = h("img.thumbnail", { loading: "lazy", decoding: "async", draggable: "false", alt, src });
  const substitute = standIn(id, "No preview", alt);
  let attempts = 0;
  image.onload = () => substitute.replaceWith(image);
  image.onerror = () => {
    image.replaceWith(substitute);
    const { recoveries } = state;
    failed.add(() => {
      if (!substitute.isConnected) return true;
      if (attempts >= RETRIES && recoveries === state.recoveries) return false;
      attempts += 1;
      Object.assign(image, { loading: "eager", src: `${src}${src.includes("?") ? "&" : "?"}_retry=${state.round}` });
      return true;
    });
  };
  return image;
}

/**
 * Return the address of an image's picture. An id can get another file, and browsers show a known address from
 * memory, so it holds the file's size where that is known.
 * @param {CollectionInfo} collection @param {ImageInfo | string} image @param {"thumbnail" | "preview" | "original"} kind
 */
export function pictureAddress(collection, image, kind) {
  const { id, file } = typeof image === "string" ? { id: image, file: null } : image;
  return `${imagePath(collection, id)}/${kind}?_=${collection.uid}${file ? `.${file.file_size}` : ""}`;
}

/** @param {CollectionInfo} collection @param {ImageInfo | string} image Or its id. */
export function thumbnail(collection, image, alt = "") {
  const id = typeof image === "string" ? image : image.id;
  return hasPictures(collection)
    ? picture(pictureAddress(collection, image, "thumbnail"), id, alt)
    : standIn(id, id, alt);
}

/** @param {string} id @param {string} text @param {string} alt */
function standIn(id, text, alt) {
  const hue = [...id].reduce((sum, letter) => (sum * 137 + letter.charCodeAt(0) * 47) % 360, 0);
  const named = alt ? { role: "img", "aria-label": alt } : { "aria-hidden": "true" };
  return h("span.thumbnail.stand-in", { "--hue": hue, ...named }, h("span", {}, text));
}
