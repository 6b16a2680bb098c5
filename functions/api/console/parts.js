// Pieces that several pages use.

import { h } from "./dom.js";
import { address, clip, count, duration, number, sentence } from "./format.js";

const LAG_WARNING_SECONDS = 60;

export function card(title, aside, ...body) {
  return h("section.card", { "data-key": title }, h("header", h("h2", title), aside), body);
}

export const pill = (tone, text) => h(`span.pill.${tone}`, text);

export const empty = (text) => h("p.empty", text);

export function notice(tone, title, text) {
  return h(
    `div.notice.${tone}`,
    { "data-key": title },
    h("strong", title),
    text && h("span", text),
  );
}

/** Renders a table. A column is `[title, cell, classes]`, and class `wide` hides it on phones. */
export function table(rows, key, columns) {
  const head = columns.map(([title, , classes = ""]) => h(`th${classes}`, { scope: "col" }, title));
  const cells = (row) => columns.map(([, cell, classes = ""]) => h(`td${classes}`, cell(row)));
  const body = rows.map((row) => h("tr", { "data-key": key(row) }, cells(row)));
  return h("table", h("thead", h("tr", head)), h("tbody", body));
}

export function bar(tone, value, max, label) {
  return h(`progress.${tone}`, { value, max: Math.max(max, 1), "aria-label": label });
}

export function json(value) {
  return h("pre", { tabindex: 0 }, clip(JSON.stringify(value, null, 2), 100_000));
}

export function reasons(errors) {
  const reason = ({ code, field, message }) =>
    h("li", h("code.code", code), " ", field && [h("b", field), ": "], message);
  return h("ul.reasons", errors.map(reason));
}

export function documentLink(index, id) {
  if (id === null) return h("span.faint", "no id");
  return h("a.id", { href: address(index, "lookup", { id }) }, clip(id, 80));
}

export function pager(...links) {
  const shown = links.filter(Boolean).map(([text, href]) => h("a.button", { href }, text));
  return shown.length > 0 && h("nav.pager", { "aria-label": "Pages" }, shown);
}

/** Renders links to the start of a list and to its next page. */
export function cursorPager({ index, tab, query }, next, [first, later]) {
  return pager(
    query.cursor && [first, address(index, tab)],
    next && [later, address(index, tab, { cursor: next })],
  );
}

/** Returns the tone (a CSS class) and the label of an index's state. */
export function health(index) {
  if (index.clusterError) return ["bad", "Wrong Typesense"];
  if (!index.available) return ["bad", "Rebuilding"];
  if (index.auditHeld) return ["bad", "Audit held"];
  if (index.asleep) return ["plain", "Asleep"];
  if (index.paused) return ["warn", "Paused"];
  if (index.lastError) return ["bad", "Retrying"];
  if (index.lagSeconds > LAG_WARNING_SECONDS) return ["warn", "Behind"];
  if (index.reindexJobId) return ["busy", "Reindexing"];
  if (index.connectors.some((connector) => connector.silent)) return ["warn", "Connector silent"];
  return index.backlog > 0 ? ["busy", "Indexing"] : ["good", "Up to date"];
}

export function figure(name, value, note, tone = "plain") {
  return h("div.figure", h("dt", name), h(`dd.value.${tone}`, value), h("dd.faint", note));
}

export const lagTone = (seconds) => (seconds > LAG_WARNING_SECONDS ? "warn" : "plain");

/** Renders the headline figures of these indexes together. */
export function figures(indexes) {
  const sum = (name) => indexes.reduce((total, index) => total + index[name], 0);
  const lag = indexes.reduce((most, index) => Math.max(most, index.lagSeconds), 0);
  const stored =
    indexes.length === 1 ? "stored" : `in ${count(indexes.length, "index", "indexes")}`;
  return h(
    "dl.figures",
    figure("Documents", number(sum("documents")), stored),
    figure("Backlog", number(sum("backlog")), "writes not yet searchable"),
    figure("Lag", duration(lag), "age of the oldest such write", lagTone(lag)),
    figure(
      "Failures",
      number(sum("failures")),
      "writes to mend or replay",
      sum("failures") > 0 ? "bad" : "plain",
    ),
  );
}

export function status(value) {
  return pill(
    { pending: "busy", complete: "good", failed: "bad" }[value] ?? "plain",
    sentence(value),
  );
}
