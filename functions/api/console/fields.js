// The tab that shows an index's schema.

import { h } from "./dom.js";
import { card, json, pill, table } from "./parts.js";

/** The options that are on unless a field turns them off, so that `false` is worth showing. */
const ON_BY_DEFAULT = new Set(["index", "store", "sort"]);

/** Returns the fields that an index declares, and then those that its documents have brought. */
export const allFields = (index) => [...index.fields, ...index.foundFields];

export const fields = {
  title: "Fields",
  load: async () => ({}),
  render({ index }) {
    const isFound = (field) => index.foundFields.includes(field);
    const columns = [
      [
        "Name",
        (field) => [h("span.name", field.name), isFound(field) && [" ", pill("busy", "found")]],
      ],
      ["Type", (field) => h("code", field.type), ".tight"],
      [
        "Options",
        ({ name, type, ...options }) => h("div.tags", Object.entries(options).map(fieldOption)),
      ],
    ];
    const note = h("span.faint", "Other keys are stored and returned, but not indexed");
    return [
      card(
        "Fields",
        note,
        table(allFields(index), (field) => `${isFound(field)} ${field.name}`, columns),
      ),
      indexOptions(index),
    ];
  },
};

function fieldOption([name, value]) {
  if (value === false && !ON_BY_DEFAULT.has(name)) return null;
  if (value === true) return pill("plain", name);
  return pill("plain", `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`);
}

function indexOptions(index) {
  const none = () => h("span.faint", "None");
  const characters = (list) =>
    list?.length > 0 ? list.map((one) => [h("kbd", one), " "]) : none();
  const options = [
    ["Default sorting field", index.defaultSortingField || none()],
    ["Token separators", characters(index.tokenSeparators)],
    ["Symbols to index", characters(index.symbolsToIndex)],
    ["Nested fields", index.enableNestedFields === false && "Off"],
    ["Metadata", index.metadata && json(index.metadata)],
  ];
  const pairs = options
    .filter(([, value]) => value)
    .map(([name, value]) => [h("dt", name), h("dd", value)]);
  return card("Index options", null, h("dl.pairs.inset.roomy", pairs));
}
