// A search's facets, and the values that have been chosen among them.
//
// The address holds the choices in `facets`, as a JSON list of `[field, value]`.

import { h } from "./dom.js";
import { allFields } from "./fields.js";
import { address, clip, number } from "./format.js";
import { card } from "./parts.js";

/** Typesense may cut a facet's value at 255 bytes, and no document equals what is left. */
const MAX_WHOLE_BYTES = 250;
/** A `float` has 32 bits, so any further digits are noise. */
const float = new Intl.NumberFormat("en", { maximumSignificantDigits: 7 });

function choicesOf(query) {
  const isChoice = (one) =>
    Array.isArray(one) && one.length === 2 && one.every((part) => typeof part === "string");
  try {
    return JSON.parse(query.facets).filter(isChoice);
  } catch {
    return [];
  }
}

const isSame = (one, other) => one[0] === other[0] && one[1] === other[1];

const shown = (value) => (value.trim() === "" ? "(empty)" : clip(value, 80));

/** Returns the `filter_by` for the typed filter and every chosen value together. */
export function filterOf(query) {
  const clauses = choicesOf(query).map(
    ([field, value]) => `${field}:=\`${value.replace(/[`\\]/g, "\\$&")}\``,
  );
  if (clauses.length === 0) return query.filter;
  return [query.filter?.trim() && `(${query.filter})`, ...clauses].filter(Boolean).join(" && ");
}

/** Returns the address of the first page of this search, with a choice made or undone. */
function toggled({ index, query }, choice) {
  const choices = choicesOf(query);
  const others = choices.filter((one) => !isSame(one, choice));
  const next = others.length < choices.length ? others : [...choices, choice];
  const facets = next.length > 0 ? JSON.stringify(next) : null;
  return address(index, "search", { ...query, page: null, facets });
}

/** Renders the choices for the search's form, where they can be undone even if the search fails. */
export function chosenValues(page) {
  const undo = (choice) => {
    const text = `${choice[0]}: ${shown(choice[1])}`;
    const link = { href: toggled(page, choice), "aria-label": `Remove the filter ${text}` };
    return h("a.pill.busy", link, h("bdi", text), " ×");
  };
  const choices = choicesOf(page.query);
  return (
    choices.length > 0 &&
    h(
      "div.tags",
      h("input", { type: "hidden", name: "facets", value: page.query.facets }),
      choices.map(undo),
    )
  );
}

export function facetCard(page, facets = []) {
  const types = new Map(allFields(page.index).map((field) => [field.name, field.type]));
  const rows = facets
    .filter((one) => one.counts.length > 0)
    .map((one) => facet(page, one, types.get(one.field_name)?.replace("[]", "")));
  return rows.length > 0 && card("Facets", null, h("ul.rows", rows));
}

function range({ min, max }, type) {
  const format = type === "float" ? float.format : number;
  const [from, to] = [min, max].map((value) => format(value.rawJSON ?? value));
  return from === to ? `Only ${from}` : `From ${from} to ${to}`;
}

function facet(page, { field_name: name, counts, stats }, type) {
  const choices = choicesOf(page.query);
  const row = ({ value, count }) => {
    const parts = [h("bdi", shown(value)), " ", h("span.faint.number", number(count))];
    const isWhole = new TextEncoder().encode(value).length <= MAX_WHOLE_BYTES;
    const link = {
      href: toggled(page, [name, value]),
      "aria-current": choices.some((one) => isSame(one, [name, value])) && "true",
    };
    return h(
      "li",
      { "data-key": value },
      isWhole ? h("a.spread", link, parts) : h("span.spread", parts),
    );
  };
  // Typesense 0.24.1 drops a whole float's last zeros, so that 30 reads 3. Its `stats` are right.
  const hasExactValues = ["string", "bool", "int32", "int64"].includes(type);
  return h(
    "li.facet",
    { "data-key": name },
    h("h3", name),
    stats?.min !== undefined && h("p.faint", range(stats, type)),
    hasExactValues && h("ul", { "aria-label": name }, counts.map(row)),
  );
}
