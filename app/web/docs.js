// The REST API's reference, drawn from /openapi.json.

import { get } from "./base/api.js";
import { fill, h, prose } from "./base/dom.js";
import { applyTheme } from "./base/theme.js";
import { badge, table } from "./components/controls.js";
import { failure } from "./components/notices.js";

const BOUNDS = {
  minimum: "at least",
  maximum: "at most",
  maxItems: "items up to",
  maxLength: "length up to",
  pattern: "pattern",
};
const nameOf = (schema) => schema.$ref.split("/").at(-1);
const alternatives = (schema) => (schema.anyOf ?? [schema]).filter(({ type }) => type !== "null");

function typeOf(schema) {
  if (schema.$ref) return h("a", { href: `#type-${nameOf(schema)}` }, nameOf(schema));
  if (schema.anyOf) return schema.anyOf.flatMap((each) => [" or ", typeOf(each)]).slice(1);
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.items) return ["list of ", typeOf(schema.items)];
  return schema.contentMediaType ? "file" : (schema.type ?? "any");
}

function notes(schema) {
  const [own] = alternatives(schema);
  const bounds = Object.entries(BOUNDS)
    .filter(([name]) => name in own)
    .map(([name, words]) => `${words} \`${own[name]}\``);
  if (schema.default !== undefined) bounds.push(`default \`${JSON.stringify(schema.default)}\``);
  return [prose(schema.description ?? ""), bounds.length > 0 && h("p.hint", {}, prose(bounds.join(", ")))];
}

/** `fields` are [name, schema, is required]. */
function fieldTable(fields) {
  const row = ([name, schema, isRequired]) => [
    [h("code", {}, name), " ", isRequired && badge("required")],
    typeOf(schema),
    notes(schema),
  ];
  return fields.length > 0 && table(["Field", "Type", "Notes"], fields.map(row));
}

const fieldsOf = ({ properties = {}, required = [] }) =>
  Object.entries(properties).map(([name, schema]) => [name, schema, required.includes(name)]);

function operation(api, { method, path, summary, description, parameters = [], requestBody, responses }) {
  const resolved = (schema) => (schema.$ref ? api.components.schemas[nameOf(schema)] : schema);
  const query = parameters
    .filter((each) => each.in === "query")
    .map(({ name, schema, required }) => [name, schema, required]);
  const [mediaType, body] = Object.entries(requestBody?.content ?? {})[0] ?? [];
  const answer = ([status, { content = {} }]) => {
    const [type, { schema } = {}] = Object.entries(content)[0] ?? [];
    return h("p", {}, badge(status, "good"), " ", schema?.$ref ? typeOf(schema) : (type ?? "No body"));
  };
  return h(
    "details.card.flush",
    {},
    h(
      "summary",
      {},
      h(`span.method.${method}`, {}, method.toUpperCase()),
      h("code", {}, path),
      h("span.muted", {}, summary),
    ),
    h(
      ".stack",
      {},
      description && h("p", {}, prose(description)),
      query.length > 0 && [h("h3", {}, "Query"), fieldTable(query)],
      body && [h("h3", {}, `Body, as ${mediaType}`), fieldTable(fieldsOf(resolved(alternatives(body.schema)[0])))],
      h("h3", {}, "Answer"),
      Object.entries(responses)
        .filter(([status]) => Number(status) < 400)
        .map(answer),
    ),
  );
}

function reference(api) {
  const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, details]) => ({ path, method, ...details })),
  );
  const tags = [...new Set(operations.map(({ tags: [tag] }) => tag))];
  const anchor = (tag) => tag.replaceAll(" ", "-");
  const types = Object.entries(api.components.schemas).filter(([name]) => !name.startsWith("Body_"));
  const links = [...tags, "types"].map((tag) => h("a", { href: `#${anchor(tag)}` }, tag));
  const example = `curl -H "Authorization: Bearer $KEY" ${new URL("v1/collections", location.href)}`;
  return [
    h(
      "nav.contents",
      { "aria-label": "Contents" },
      h("a.brand", { href: "./" }, h("img", { src: "web/icon.svg", alt: "", width: 30 }), "likelens"),
      links,
    ),
    h(
      "main.stack",
      {},
      h("h1", {}, "REST API ", badge(api.info.version)),
      h(
        "p",
        {},
        prose(
          "Calls under `/v1` need a key. Errors are `application/problem+json`, whose `detail` says what to do. For tools there is ",
        ),
        h("a", { href: "openapi.json" }, "openapi.json"),
        ".",
      ),
      h("pre", {}, example),
      tags.map((tag) => [
        h("h2", { id: anchor(tag) }, tag),
        operations.filter((each) => each.tags[0] === tag).map((each) => operation(api, each)),
      ]),
      h("h2", { id: "types" }, "types"),
      types.map(([name, schema]) =>
        h(
          "section.card.stack",
          { id: `type-${name}` },
          h("h3", {}, name),
          schema.description && h("p", {}, prose(schema.description)),
          fieldTable(fieldsOf(schema)),
        ),
      ),
    ),
  ];
}

applyTheme();
fill(
  document.body,
  await get("openapi.json").then(reference, (error) =>
    h(
      "main",
      {},
      failure(error, () => location.reload()),
    ),
  ),
);
document.getElementById(location.hash.slice(1))?.scrollIntoView();
