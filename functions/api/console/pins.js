// The tab of an index's pins, which the API calls curations.

import { h } from "./dom.js";
import { control, entered, keptKeys, otherKeys, ruleTab } from "./editor.js";
import { clip } from "./format.js";
import { documentLink } from "./parts.js";

const DOCUMENTS_SHOWN = 10;
const MATCHES = { exact: "Is exactly the query", contains: "Contains the query" };

/** Collapses a query's spaces, which Typesense 0.24.1 compares with a rule's as they are. */
export const tidied = (query = "") => query.trim().replace(/\s+/g, " ");

/** Writes a query for a rule. On Typesense 0.24.1, one with a capital never matches. */
export function normalized(query) {
  const keepPlaceholder = (part) => (part.startsWith("{") ? part : part.toLowerCase());
  return tidied(query).replace(/\{[^}]*\}|[^{]+/g, keepPlaceholder);
}

function notInForm({ id, rule: { query, match, ...conditions }, includes, excludes, ...others }) {
  const named = Object.entries(conditions).map(([name, value]) => [`rule.${name}`, value]);
  return { ...Object.fromEntries(named), ...others };
}

export const pins = ruleTab({
  title: "Pins",
  kind: "curations",
  noun: "pin",
  note: "Documents that a query puts in a set place, or hides",
  blank: { rule: {} },
  words: ({ rule }) => rule.query,
  summary(index, curation) {
    const { rule, includes = [], excludes = [] } = curation;
    const documents = [...includes, ...excludes];
    const line = ({ id, position }) =>
      h("li", h("span.faint", position ? `${position}. ` : "Hides "), documentLink(index, id));
    const more = documents.length - DOCUMENTS_SHOWN;
    return [
      rule.query &&
        h(
          "p",
          rule.match === "exact" ? "A search for " : "A search that contains ",
          h("bdi.name", `“${clip(rule.query, 200)}”`),
        ),
      h(
        "ul",
        documents.slice(0, DOCUMENTS_SHOWN).map(line),
        more > 0 && h("li.faint", `and ${more} more`),
      ),
      otherKeys(notInForm(curation)),
    ];
  },
  controls(curation, { addedRows = {} }) {
    const { id, rule, includes = [], excludes = [] } = curation;
    const required = !id || Boolean(rule.query && !rule.filter_by && !rule.tags);
    const option = ([value, text]) => h("option", { value, selected: value === rule.match }, text);
    const lastPosition = Math.max(0, ...includes.map((pin) => pin.position));
    const withBlanks = (list, name) => [
      ...list,
      ...Array.from({ length: 1 + (addedRows[name] ?? 0) }, (_, n) => ({
        position: lastPosition + n + 1,
      })),
    ];
    return [
      control("input", "query", "Query", "It is saved in lower case.", {
        value: rule.query,
        required,
      }),
      control("select", "match", "When a search", null, {}, Object.entries(MATCHES).map(option)),
      documentRows("Pinned documents", "pinned", withBlanks(includes, "pinned").map(pinnedRow)),
      documentRows("Hidden documents", "hidden", withBlanks(excludes, "hidden").map(hiddenRow)),
      keptKeys(notInForm(curation)),
    ];
  },
  read(form, curation) {
    const all = (name) => [...form.querySelectorAll(`input[name=${name}]`)];
    const positions = all("position").map((input) => input.valueAsNumber);
    const includes = all("pinned")
      .map((input, row) => ({ id: entered(input), position: positions[row] }))
      .filter(({ id }) => id);
    const excludes = all("hidden")
      .map((input) => ({ id: entered(input) }))
      .filter(({ id }) => id);
    const query = normalized(form.elements.query.value);
    const needsMatch = query || !(curation.rule.filter_by || curation.rule.tags);
    const match = needsMatch ? form.elements.match.value : undefined;
    const edited = { ...curation, rule: { ...curation.rule, query, match }, includes, excludes };
    if (includes.some(({ position }) => !position))
      throw new Error("give each pinned document a position");
    if (!hasEffect(edited)) throw new Error("give a document to pin or to hide");
    return edited;
  },
});

/** Whether a curation changes anything. The API refuses one that does not. */
export function hasEffect(curation) {
  const keys = ["filter_by", "sort_by", "replace_query", "remove_matched_tokens", "metadata"];
  const { includes = [], excludes = [] } = curation;
  return includes.length + excludes.length > 0 || keys.some((key) => key in curation);
}

function documentRows(legend, name, rows) {
  const add = { type: "button", "data-action": "addRow", value: name };
  return h(
    "fieldset.control",
    { "data-key": name },
    h("legend", legend),
    rows,
    h(
      "div.spread",
      h("p.faint", "Clear an id to drop it."),
      h("button.button", add, name === "pinned" ? "Pin another" : "Hide another"),
    ),
  );
}

function idInput(name, value, label) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("input", { name, value, "aria-label": label, placeholder: "A document's id", ...plain });
}

function pinnedRow({ id, position }, row) {
  const place = { name: "position", type: "number", min: 1, value: position };
  return h(
    "div.entry",
    { "data-key": row },
    idInput("pinned", id, `Pinned document ${row + 1}`),
    h("span.faint", { "aria-hidden": "true" }, "at"),
    h("input", { ...place, "aria-label": `Position of document ${row + 1}` }),
  );
}

const hiddenRow = ({ id }, row) =>
  h("div.entry", { "data-key": row }, idInput("hidden", id, `Hidden document ${row + 1}`));
