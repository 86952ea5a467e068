// The dialog that exports a tag, a search, a filter or a selection.

import { saveFile } from "../../base/browser/csv.js";
import { h } from "../../base/browser/dom.js";
import { collectionPath, download, probe } from "../../base/service/api.js";
import { readFacets } from "../../base/service/images.js";
import { hasPictures } from "../../base/service/session.js";
import { button, field, select } from "../common/controls.js";
import { ask, textOf } from "../common/dialogs.js";

/** A longer address may not get past a proxy. */
const LONGEST_ADDRESS = 4000;

/** @typedef {{tags?: string[], search_id?: string, ids?: string[], filter?: Filter, collapse_copies?: boolean}} Subject */

/** @param {CollectionInfo} collection @param {() => Subject} subject */
export const exportButton = (collection, subject) =>
  button("Export", () => askToExport(collection, subject()), { symbol: "download" });

/** @param {CollectionInfo} collection @param {Subject} subject */
export async function askToExport(collection, subject) {
  const { tags, search_id: search, ids } = subject;
  const kind = tags ? "tag" : search ? "search" : ids ? "selection" : "images";
  const { fields } = hasPictures(collection) ? await readFacets(collection, {}, { limit: 1 }) : { fields: [] };
  const formats = [
    ["csv", "CSV"],
    ["xlsx", "Excel, in which text such as 007 stays text"],
    ["parquet", "Parquet, for a data frame"],
    ...(hasPictures(collection) ? [["tar", "Pictures, in a folder for each class (.tar)"]] : []),
  ];
  const format = select({ name: "format" }, formats);
  const byDefault = tags ? "The tag" : search ? "The marks" : "One class for all";
  const named = fields.filter(({ name }) => name !== "path").map(({ name }) => [name, `The field ${name}`]);
  const hint = "torchvision's `ImageFolder` and FiftyOne read the unpacked folder.";
  const classes = field("Classes", select({ name: "class_by" }, [["", byDefault], ...named]), hint);
  /** @param {string} name @param {string} label */
  const option = (name, label) => h("label.option", {}, h("input", { type: "checkbox", name }), label);
  const vectors = option("vectors", "With the feature vectors");
  const showOptions = () => {
    [classes.hidden, vectors.hidden] = [format.value !== "tar", !["csv", "parquet"].includes(format.value)];
  };
  format.onchange = showOptions;
  showOptions();
  const best = h("input", { type: "number", name: "k", value: 1000, min: 0, required: true });
  ask({
    title: `Export the ${kind}`,
    action: "Download",
    fields: () => [
      field("Format", format),
      search && field("Unmarked results", best, "They follow the search's own pictures and those that you marked."),
      classes,
      tags && option("rest", "Also the images that it does not apply to"),
      vectors,
    ],
    async submit(form) {
      const body = {
        ...subject,
        format: format.value,
        ...(search && { k: Number(textOf(form, "k")) }),
        ...(form.has("rest") && { rest: true }),
        ...(!classes.hidden && { class_by: textOf(form, "class_by") || null }),
        ...(!vectors.hidden && { vectors: form.has("vectors") }),
      };
      const path = `${collectionPath(collection)}/export`;
      const address = `${path}?${new URLSearchParams({ options: JSON.stringify(body) })}`;
      const name = `${collection.name}-${tags?.[0] ?? kind}.${format.value}`;
      if (address.length > LONGEST_ADDRESS) return saveFile(name, await download(path, body));
      // A link streams to the disk, but cannot show why it was refused.
      await probe(address);
      h("a", { href: address, download: name }).click();
    },
  });
}
