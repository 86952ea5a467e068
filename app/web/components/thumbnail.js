// A small picture of an image, or a stand-in where there is none.

import { imagePath } from "../base/api.js";
import { h } from "../base/dom.js";
import { hasPictures } from "../base/session.js";

export function thumbnail(collection, id, alt = "") {
  if (!hasPictures(collection)) return standIn(id, id, alt);
  const onerror = () => image.replaceWith(standIn(id, "No preview", alt));
  const src = `${imagePath(collection.name, id)}/thumbnail`;
  const image = h("img.thumbnail", { loading: "lazy", decoding: "async", draggable: "false", alt, onerror, src });
  return image;
}

function standIn(id, text, alt) {
  const hue = [...id].reduce((sum, letter) => (sum * 137 + letter.codePointAt(0) * 47) % 360, 0);
  const named = alt ? { role: "img", "aria-label": alt } : { "aria-hidden": "true" };
  return h("span.thumbnail.stand-in", { "--hue": hue, ...named }, h("span", {}, text));
}
