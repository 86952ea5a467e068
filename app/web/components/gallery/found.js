// The outline of the part of a picture that a detail search found.

import { h } from "../../base/browser/dom.js";

/** Make an outline, placed in fractions of its parent. @param {Shown | undefined} result */
export function outline(result) {
  if (!result?.box) return null;
  const place = Object.fromEntries(Object.entries(result.box).map(([name, share]) => [`--${name}`, `${100 * share}%`]));
  return h(result.verified ? "span.found.verified" : "span.found", place);
}

/**
 * Outline a result's part on the thumbnail in `holder`. That shows only a square of the picture, so it is shifted
 * to where the part is.
 * @param {HTMLElement} holder @param {Shown} result
 */
export function showFound(holder, result) {
  const [image, { box }] = [holder.querySelector("img"), result];
  for (const earlier of holder.querySelectorAll(".uncut, .proof")) earlier.remove();
  holder.classList.toggle("boxed", Boolean(box));
  if (!image || !box) return;
  const shift = (/** @type {number} */ start, /** @type {number} */ size) => (size < 1 ? start / (1 - size) : 0.5);
  holder.style.setProperty("--across", `${100 * shift(box.x, box.width)}%`);
  holder.style.setProperty("--down", `${100 * shift(box.y, box.height)}%`);
  const uncut = h("span.uncut", { hidden: true }, outline(result));
  const fit = () => {
    uncut.style.setProperty("--ratio", `${image.naturalWidth / image.naturalHeight}`);
    uncut.hidden = false;
  };
  if (image.naturalWidth) fit();
  else image.addEventListener("load", fit, { once: true });
  holder.append(uncut, result.verified ? h("span.proof", {}, "Verified") : "");
}
