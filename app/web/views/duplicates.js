// Groups of copies, to keep one of each or to dismiss.

import { enterViewer } from "../base/browser/address.js";
import { fill, h, keyedList } from "../base/browser/dom.js";
import { bytes, count, pathOf, withPage } from "../base/browser/format.js";
import { collectionPath, get } from "../base/service/api.js";
import { may } from "../base/service/session.js";
import { announce, follow, say, state, write } from "../base/service/store.js";
import { badge, button, heading } from "../components/common/controls.js";
import { ask } from "../components/common/dialogs.js";
import { notice } from "../components/common/notices.js";
import { thumbnail } from "../components/gallery/thumbnail.js";
import { openViewer } from "../components/viewer/viewer.js";

const PAGE = 30;
const MOST_A_CALL = 2000;
const SHOWN_OF_A_GROUP = 24;

/** @param {Visit} visit @returns {Promise<View>} */
export async function duplicatesView({ collection, signal }) {
  const [list, tally] = [h("ul.groups"), h("span")];
  const none = notice(
    "copies",
    "No duplicates",
    "Exact copies would be listed here, and resized, recompressed, rotated or mirrored ones.",
  );
  const show = keyedList(list, (/** @type {DuplicateGroup} */ group) => card(collection, group));
  const dismissedList = h("ul.groups");
  const dismissed = h("details", {}, h("summary", {}, "Dismissed"), dismissedList);
  const showDismissed = keyedList(dismissedList, (/** @type {Dismissal} */ each) => dismissalCard(collection, each));
  let limit = PAGE;
  const more = button("Show more", () => {
    limit = Math.min(limit + PAGE, MOST_A_CALL);
    announce();
  });

  // A dismissal has no change number, so the list is read again with the state.
  await follow(
    signal,
    () => [state.round, limit],
    async () => {
      /** @type {DuplicateList} */
      const { groups, total } = await get(`${collectionPath(collection)}/duplicates`, { limit });
      /** @type {{items: Dismissal[], next_cursor: string | null}} */
      const dismissals = await get(`${collectionPath(collection)}/duplicates/dismissals`, { limit });
      showDismissed(dismissals.items);
      dismissed.hidden = !dismissals.items.length;
      const settledAt = [...list.children].findIndex((element) => element.matches("[data-settled]"));
      show(groups);
      if (document.activeElement === document.body)
        list.children[settledAt]?.querySelector("button")?.focus({ preventScroll: true });
      fill(tally, total ? `${count(total, "group")} of copies in ${collection.name}` : collection.name);
      [none.hidden, more.hidden] = [total > 0, total === groups.length && !dismissals.next_cursor];
      announce();
    },
  );
  return {
    element: h(".page.wide", {}, heading("Duplicates", tally), none, list, dismissed, h(".grid-end", {}, more)),
    openViewer: ({ image }, wanted) => image && openViewer(collection, image, wanted),
  };
}

/** @param {CollectionInfo} collection @param {Dismissal} dismissal */
function dismissalCard(collection, { id, images }) {
  const undo = () => write("DELETE", `${collectionPath(collection)}/duplicates/dismissals/${encodeURIComponent(id)}`);
  const names = images.slice(0, SHOWN_OF_A_GROUP).map(pathOf).join(", ");
  return h("li.card.stack", {}, h("p", {}, names), h(".actions", {}, may("write") && button("Undo", undo)));
}

/** @param {CollectionInfo} collection @param {DuplicateGroup} group */
function card(collection, { exact, images }) {
  const ids = images.map(({ id }) => id);
  const kept = new Set([ids[0]]);
  const doomed = () => ids.filter((id) => !kept.has(id));

  /** The card takes no more clicks while it waits to be removed. @param {string} message */
  function settled(message) {
    Object.assign(element, { inert: true }).toggleAttribute("data-settled");
    say(message);
  }
  async function dismiss() {
    await write("POST", `${collectionPath(collection)}/duplicates/dismiss`, { ids });
    settled("Dismissed. You can undo it under Dismissed.");
  }
  async function settle() {
    const [keep, copies] = [ids.find((id) => kept.has(id)), doomed()];
    for (let at = 0; at < copies.length; at += MOST_A_CALL) {
      const body = { keep, delete: copies.slice(at, at + MOST_A_CALL) };
      await write("POST", `${collectionPath(collection)}/duplicates/settle`, body);
    }
    settled(`Deleted ${count(copies.length, "copy", "copies")}.`);
  }
  const confirmDelete = () =>
    ask({
      title: `Delete ${count(doomed().length, "copy", "copies")}?`,
      text: "The first kept image gets their metadata and marks. Uploads are erased; imported files stay where they are.",
      action: "Delete",
      isDangerous: true,
      applies: () => element.isConnected,
      submit: settle,
    });
  const prune = button("", confirmDelete, { kind: "primary" });
  function showChoice() {
    fill(prune, `Keep ${kept.size}, delete ${doomed().length}`).disabled = !kept.size || !doomed().length;
  }
  showChoice();

  /** @param {ImageInfo} image */
  function copy(image) {
    const { id, file } = image;
    const box = h("input", {
      type: "checkbox",
      checked: kept.has(id),
      "aria-label": `Keep ${withPage(pathOf(image), image)}`,
    });
    box.onchange = () => {
      kept[box.checked ? "add" : "delete"](id);
      showChoice();
    };
    const open = { type: "button", "aria-label": `Open ${pathOf(image)}`, onclick: () => enterViewer({ image: id }) };
    return h(
      "li.copy",
      { "data-id": id },
      h("button.open", open, thumbnail(collection, image)),
      may("write") && h("label.keep", {}, box, "Keep"),
      h("p.path", { title: image.source ?? pathOf(image) }, withPage(pathOf(image), image)),
      h("p.hint", {}, originOf(image)),
      file && h("p.hint", {}, `${file.width} × ${file.height} · ${bytes(file.file_size)}`),
    );
  }
  const copies = h("ul.copies-of", {}, images.slice(0, SHOWN_OF_A_GROUP).map(copy));
  const rest = images.slice(SHOWN_OF_A_GROUP);
  const showRest = button(`Show ${rest.length} more`, () => {
    copies.append(...rest.map(copy));
    showRest.remove();
  });
  /** @type {HTMLElement} */
  const element = h(
    "li.card.stack",
    {},
    h("h2", {}, count(images.length, "image"), exact ? badge("Identical files", "good") : badge("Near copies")),
    copies,
    h(".actions", {}, may("write") && [prune, button("Not duplicates", dismiss)], rest.length > 0 && showRest),
  );
  return element;
}

/** Name the folder that an image was imported from. Only an admin is told. @param {ImageInfo} image */
function originOf(image) {
  if (!image.source) return may("admin") && "Uploaded";
  const [source, path] = [image.source.normalize(), `/${pathOf(image)}`];
  return `In\u00a0${source.endsWith(path) ? source.slice(0, -path.length) || "/" : source}`;
}
