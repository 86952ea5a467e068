// A search's query, as the panel, the search bar and the viewer show it.

import { enterViewer, leaveViewer } from "../../base/browser/address.js";
import { h } from "../../base/browser/dom.js";
import { startSearch, uploadedFiles } from "../../base/search/query.js";
import { download, searchPath } from "../../base/service/api.js";
import { hasPictures } from "../../base/service/session.js";
import { reporting } from "../../base/service/store.js";
import { field, select } from "../common/controls.js";
import { picture, thumbnail } from "../gallery/thumbnail.js";
import { openUpload } from "../viewer/stage.js";
import { openViewer } from "../viewer/viewer.js";
import { steeringForm, steeringOf } from "./steering.js";

/** A tag that starts from a selection has up to 1,000 examples. */
const MOST_SHOWN = 16;

/** Of each uploaded file, by page, the address of the service's copy that is not cropped. @type {WeakMap<Blob, string[]>} */
const wholeCopies = new WeakMap();

/** @param {CollectionInfo} collection @param {SearchInfo} search */
export function describeQuery(collection, search) {
  const { like, unlike, text, keywords, search_id: id } = search;
  const [words, steering] = [text ?? keywords, steeringOf(search)];
  const { crop, match, uploaded: isUpload, page, pages = 1 } = search.options;
  const src = `${searchPath(collection, id)}/picture`;
  const small = () => (search.has_picture ? picture(src, id) : thumbnail(collection, like[0]));
  const hasPicture = search.has_picture || like.length > 0;
  const uploaded = uploadedFiles.get(id);
  const copies = (uploaded && wholeCopies.get(uploaded)) || [];
  if (uploaded && !crop) wholeCopies.set(uploaded, Object.assign(copies, { [page ?? 1]: src }));

  /** After a reload there is only the service's small copy of an upload, which is cropped already. @returns {Promise<Query>} */
  async function pictureQuery() {
    const own = isUpload && !uploaded ? { file: await download(src) } : { crop, file: uploaded, page };
    return { like, unlike, match, ...own, ...steering };
  }
  /** @param {AbortSignal} signal */
  async function open(signal) {
    if (!hasPicture) return leaveViewer();
    const { file, ...query } = await pictureQuery();
    if (signal.aborted) return;
    if (file) openUpload(collection, file, { ...query, text, keywords }, signal, copies[page ?? 1]);
    else openViewer(collection, like[0], signal, { query: { text, keywords, crop, match, ...steering } });
  }
  /** @param {string} title @param {string[]} ids */
  const others = (title, ids) =>
    ids.length > 0 && [
      h("p.caption", {}, title),
      h(
        "ul.minis",
        {},
        ids.slice(0, MOST_SHOWN).map((each) => h("li", {}, thumbnail(collection, each, each))),
      ),
      ids.length > MOST_SHOWN && h("p.hint", {}, `And ${ids.length - MOST_SHOWN} more`),
    ];
  const invitation = hasPictures(collection) ? `${crop ? "Change the" : "Choose a"} region` : "Details";
  const onclick = () => enterViewer({ query: true });
  /** The query, to start it anew. None if it has neither a picture nor words that the model reads. */
  const again = (hasPicture || text) && (async () => ({ ...(await pictureQuery()), text, keywords }));
  function pagePicker() {
    if (!uploaded || !again) return h("p.caption", {}, `Page ${page} of ${pages}`);
    const numbers = Array.from({ length: pages }, (_, at) => String(at + 1));
    const picker = select({}, numbers, String(page));
    const turned = async () => ({ ...(await again()), crop: null, page: Number(picker.value) });
    picker.onchange = reporting(() => startSearch(collection, turned()));
    return field(`Page of the file (1 to ${pages})`, picker);
  }
  const summary = [
    hasPicture && h("button.query", { type: "button", onclick }, small(), h("span.invitation", {}, invitation)),
    pages > 1 && pagePicker(),
    words && h("p.words", {}, words),
    keywords && keywords !== words && h("p.words", {}, keywords),
    !hasPicture && !words && h("p.muted", {}, "A vector, or an image that has been deleted."),
    others("Also like", like.slice(isUpload ? 0 : 1)),
    others("Unlike", unlike),
    again && steeringForm(collection, search, hasPicture, again),
  ];
  return {
    summary,
    open,
    again,
    forBar: {
      text: words,
      steering,
      match: hasPicture ? null : match,
      ...(hasPicture && { thumbnail: small(), picture: pictureQuery }),
    },
  };
}
