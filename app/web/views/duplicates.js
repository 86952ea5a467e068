// Groups of copies, to keep one of each or to dismiss.

import { redraw } from "../base/address.js";
import { collectionPath, get, post } from "../base/api.js";
import { fill, h } from "../base/dom.js";
import { bytes, count, pathOf } from "../base/format.js";
import { may } from "../base/session.js";
import { badge, button, heading } from "../components/controls.js";
import { ask } from "../components/dialogs.js";
import { notice, reporting, toast } from "../components/notices.js";
import { thumbnail } from "../components/thumbnail.js";
import { openViewer } from "../components/viewer.js";

const SHOWN_OF_A_GROUP = 24;

export async function duplicatesView({ collection }) {
  const path = collectionPath(collection.name);
  const [list, tally] = [h("ul.groups"), h("span")];
  const more = button("Show more", reporting(load));
  let [cursor, total] = ["0", 0];

  async function load() {
    more.hidden = true;
    const page = await get(`${path}/duplicates`, { limit: 30, cursor }).finally(() => (more.hidden = false));
    [cursor, total] = [page.next_cursor, page.total];
    list.append(...page.groups.map((group) => card(collection, group, settled)));
    more.hidden = cursor === null;
    showTotal();
  }
  const showTotal = () =>
    fill(tally, total ? `${count(total, "group")} of copies in ${collection.name}` : collection.name);
  function settled(element, message) {
    const next = element.nextSibling ?? element.previousSibling;
    element.remove();
    total -= 1;
    showTotal();
    toast(message);
    if (next)
      setTimeout(() => next.querySelector("button").focus({ preventScroll: true })); // once the dialog is gone
    else redraw();
  }

  await load();
  const none = notice(
    "copies",
    "No duplicates",
    "Exact copies would be listed here, and resized, recompressed, rotated or mirrored ones.",
  );
  return h(".page.wide", {}, heading("Duplicates", tally), total ? [list, h(".grid-end", {}, more)] : none);
}

function card(collection, { exact, images }, settled) {
  const path = collectionPath(collection.name);
  const kept = new Set([images[0].id]);
  const doomed = () => images.map(({ id }) => id).filter((id) => !kept.has(id));

  const dismiss = reporting(async () => {
    await post(`${path}/duplicates/dismiss`, { ids: images.map(({ id }) => id) });
    settled(element, "Dismissed. This group will not be listed again.");
  });
  const confirmDelete = () =>
    ask({
      title: `Delete ${count(doomed().length, "copy", "copies")}?`,
      text: "Their marks go with them. Uploaded files are erased; imported ones stay in their folders.",
      action: "Delete",
      isDangerous: true,
      async submit() {
        const { deleted } = await post(`${path}/images/delete`, { ids: doomed() });
        settled(element, `Deleted ${count(deleted, "copy", "copies")}.`);
      },
    });
  const prune = button("", confirmDelete, { kind: "primary" });
  function showChoice() {
    fill(prune, `Keep ${kept.size}, delete ${doomed().length}`).disabled = !kept.size || !doomed().length;
  }
  showChoice();

  function copy(image) {
    const onchange = (event) => (event.target.checked ? kept.add(image.id) : kept.delete(image.id), showChoice());
    const box = h("input", {
      type: "checkbox",
      checked: kept.has(image.id),
      "aria-label": `Keep ${pathOf(image)}`,
      onchange,
    });
    const open = {
      type: "button",
      "aria-label": `Open ${pathOf(image)}`,
      onclick: () => openViewer(collection, image),
    };
    return h(
      "li.copy",
      {},
      h("button.open", open, thumbnail(collection, image.id)),
      may("write") && h("label.keep", {}, box, "Keep"),
      h("p.path", { title: pathOf(image) }, pathOf(image)),
      h("p.hint", {}, `${image.file.width} × ${image.file.height} · ${bytes(image.file.file_size)}`),
    );
  }
  const copies = h("ul.copies-of", {}, images.slice(0, SHOWN_OF_A_GROUP).map(copy));
  const rest = images.slice(SHOWN_OF_A_GROUP);
  const showRest = button(`Show ${rest.length} more`, () => (copies.append(...rest.map(copy)), showRest.remove()));
  const element = h(
    "li.card.stack",
    {},
    h("h2", {}, count(images.length, "image"), exact ? badge("Identical files", "good") : badge("Near copies")),
    copies,
    h(".actions", {}, may("write") && [prune, button("Not duplicates", dismiss)], rest.length > 0 && showRest),
  );
  return element;
}
