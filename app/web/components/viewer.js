// One picture, large: a region to search by, why it matched, and its metadata.

import { get, imagePath, remove } from "../base/api.js";
import { fill, h, shortcut } from "../base/dom.js";
import { asText, bytes, fieldsOf, nameOf } from "../base/format.js";
import { startSearch } from "../base/query.js";
import { hasPictures, may } from "../base/session.js";
import { button, facts, iconButton } from "./controls.js";
import { ask, openDialog } from "./dialogs.js";
import { addCondition } from "./filters.js";
import { icon } from "./icons.js";
import { Region } from "./region.js";
import { thumbnail } from "./thumbnail.js";
import { explanationBars } from "./why.js";

const SHOWN_BY_BROWSERS = ["JPEG", "MPO", "PNG", "WEBP", "GIF", "BMP", "AVIF"];

/** A dialog with a stage for a picture, and a side whose first buttons search by it or by a region of it. */
class Stage {
  side = h(".side");
  problem = h("p.problem", { role: "alert" });
  region = null;
  #stage = h(".stage");
  #tools = h(".stack.tools");

  constructor(collection) {
    this.collection = collection;
    this.close = iconButton("no", "Close", () => this.dialog.close(), { autofocus: true });
    this.dialog = openDialog("viewer", "Picture", this.close, this.#stage, this.side);
  }

  /** `picture` is an img, or a stand-in. Gives the buttons. */
  set(picture, query) {
    this.query = query;
    const handlers = { onChange: () => this.#showTools(), onSubmit: () => this.search() };
    this.region = picture instanceof HTMLImageElement ? new Region(picture, handlers) : null;
    fill(this.#stage, this.region?.element ?? picture);
    fill(this.problem);
    this.#showTools();
    return [this.#tools, this.problem];
  }

  search() {
    const query = { ...this.query, crop: this.region?.crop };
    startSearch(this.collection, query).catch((error) => fill(this.problem, error.message));
  }

  #showTools() {
    const { region } = this;
    const search = button(region?.crop ? "Search this region" : "Find similar", () => this.search(), {
      kind: "primary",
      symbol: "search",
    });
    const other = region?.crop
      ? button("Clear", () => (region.set(null), this.close.focus()), { symbol: "no" })
      : region && button("Region", () => region.begin(), { symbol: "crop" });
    fill(
      this.#tools,
      h(".actions", {}, search, other),
      region && h("p.hint", {}, "Drag a box on the picture to search by that part."),
    );
  }
}

/** For the uploaded picture of a query. */
export function openUpload(collection, file, query, crop) {
  const stage = new Stage(collection);
  const src = URL.createObjectURL(file);
  const onerror = () => fill(stage.problem, "This browser cannot show the file. Save it as a JPEG to choose a region.");
  stage.dialog.addEventListener("close", () => URL.revokeObjectURL(src));
  const tools = stage.set(h("img", { src, alt: "Your picture", draggable: "false", onerror }), { ...query, file });
  fill(stage.side, h("h2", {}, "Your picture"), tools);
  if (crop) stage.region.set(crop);
}

/** For a stored image. `context` may have grid, marking, filter, onDelete, and a query's text and crop. */
export function openViewer(collection, first, context = {}) {
  const { grid, marking } = context;
  const stage = new Stage(collection);
  const [details, why] = [h("section"), h("section")];
  const markButton = (kind, label, symbol) =>
    button(label, () => marking.toggle(image.id, kind), { kind: `plain.${symbol}`, symbol });
  const marks = marking && {
    relevant: markButton("relevant", "Relevant", "yes"),
    irrelevant: markButton("irrelevant", "Irrelevant", "no"),
  };
  let image;

  function show(next) {
    image = next;
    grid?.view(image.id);
    const path = imagePath(collection.name, image.id);
    const title = h("h2", {}, nameOf(image));
    const picture = hasPictures(collection)
      ? h("img", { src: `${path}/thumbnail`, alt: nameOf(image), draggable: "false" })
      : thumbnail(collection, image.id, image.id);
    const tools = stage.set(picture, { like: [image.id], text: context.text });
    fill(stage.side, title, marks && h(".actions.marks", {}, Object.values(marks)), tools, why, fill(details));
    showRanking();
    if (!stage.dialog.contains(document.activeElement)) stage.close.focus();
    get(path).then(
      (found) => {
        if (found.id !== image.id) return;
        fill(title, nameOf(found));
        fill(
          details,
          describe(collection, found, context, () => stage.dialog.close()),
        );
        if (!SHOWN_BY_BROWSERS.includes(found.file?.format)) return;
        const original = h("img", { src: `${path}/original`, onload: () => (picture.src = original.src) });
      },
      (error) => fill(stage.problem, error.message),
    );
  }

  function showRanking() {
    for (const [kind, control] of Object.entries(marks ?? {}))
      control.ariaPressed = marking.marks.get(image.id) === kind;
    const { explanation, score } = grid?.images.find(({ id }) => id === image.id) ?? {};
    const title = explanation && h("h3", {}, "Why it matched", h("span.muted", {}, `score ${score.toFixed(2)}`));
    fill(why, explanation && [title, explanationBars(collection, explanation)]);
  }

  async function step(by) {
    const neighbour = () => grid.images[grid.images.findIndex(({ id }) => id === image.id) + by];
    if (by > 0 && !neighbour()) await grid.loadMore(true);
    if (neighbour()) show(neighbour());
  }

  if (grid)
    stage.dialog.append(
      iconButton("back", "Previous", () => step(-1)),
      iconButton("forward", "Next", () => step(1)),
    );
  addEventListener("ranking", showRanking);
  stage.dialog.addEventListener("close", () => (removeEventListener("ranking", showRanking), grid?.view(null)));
  stage.dialog.addEventListener("keydown", (event) => {
    const key = shortcut(event);
    if (grid && (key === "arrowleft" || key === "arrowright")) step(key === "arrowleft" ? -1 : 1);
    if (marks && (key === "y" || key === "n")) marking.toggle(image.id, key === "y" ? "relevant" : "irrelevant");
    if (key === "s") stage.search();
  });
  show(first);
  if (context.crop) stage.region.set(context.crop);
}

function describe(collection, image, { filter, onDelete }, close) {
  const { file } = image;
  const path = imagePath(collection.name, image.id);
  const filterable = (value, name) =>
    filter === undefined || (value !== null && typeof value === "object")
      ? asText(value)
      : button(asText(value) || "(empty)", () => addCondition(filter, name, "in", [value]), {
          kind: "link",
          title: `Show only this ${name}`,
        });
  const isInSize = ([name, value]) =>
    ["width", "height", "format", "file_size"].includes(name) && value === file?.[name];
  const fields = Object.entries(fieldsOf(image)).filter((field) => !isInSize(field));
  const size = file && ["size", `${file.width} × ${file.height}, ${file.format}, ${bytes(file.file_size)}`];
  const confirmDelete = () =>
    ask({
      title: `Delete ${nameOf(image)}?`,
      text: "Its marks go with it. An uploaded file is erased; an imported one stays in its folder.",
      action: "Delete",
      isDangerous: true,
      submit: () => remove(path).then(() => (close(), onDelete(image.id))),
    });
  return [
    h("h3", {}, "Details"),
    fields.length > 0 && facts(fields, filterable),
    facts([size, ["id", image.id]].filter(Boolean)),
    h(
      ".actions",
      {},
      file && h("a.button.plain", { href: `${path}/original`, download: nameOf(image) }, icon("download"), "Original"),
      onDelete && may("write") && button("Delete", confirmDelete, { symbol: "trash" }),
    ),
  ];
}
