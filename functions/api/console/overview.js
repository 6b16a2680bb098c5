// The first page: every index, throughput and usage.

import { get } from "./api.js";
import { chart, loadThroughput } from "./chart.js";
import { h } from "./dom.js";
import { address, bytes, duration, number } from "./format.js";
import { bar, card, empty, figures, health, pill, table } from "./parts.js";

export const overview = {
  live: true,
  async load() {
    const [usage, throughput] = await Promise.all([get("usage"), loadThroughput()]);
    return { usage, throughput };
  },
  head: ({ indexes }) => [h("header.title", h("h1", "Overview")), figures(indexes)],
  render: ({ indexes }, { usage, throughput }) => [
    chart(throughput),
    h("div.columns", indexTable(indexes), usageCard(usage)),
  ],
};

function indexTable(indexes) {
  if (indexes.length === 0) {
    const command = h("code", "penstock import FILE --index SLUG");
    return card("Indexes", null, empty(["There are no indexes yet. Make one with ", command]));
  }
  const failures = (index) =>
    index.failures > 0
      ? h("a.bad", { href: address(index, "failures") }, number(index.failures))
      : "0";
  const columns = [
    ["Index", (index) => h("a.name", { href: address(index), title: index.slug }, index.name)],
    ["State", (index) => pill(...health(index))],
    ["Documents", (index) => number(index.documents), ".number.wide"],
    ["Backlog", (index) => number(index.backlog), ".number"],
    ["Lag", (index) => duration(index.lagSeconds), ".number.wide"],
    ["Failures", failures, ".number.wide"],
  ];
  return card(
    "Indexes",
    null,
    table(indexes, (index) => index.id, columns),
  );
}

function meter(name, { used, limit }, format = number) {
  const tone = used >= limit ? "bad" : used >= 0.8 * limit ? "warn" : "busy";
  const of = h("span.faint", limit === null ? " · no limit" : ` of ${format(limit)}`);
  return h(
    "li",
    h("div.spread", h("span", name), h("span", format(used), of)),
    limit !== null && bar(tone, used, limit, name),
  );
}

function usageCard(usage) {
  const month = new Date(usage.month).toLocaleString("en", { month: "long", timeZone: "UTC" });
  const line = (name, value) => h("li", h("div.spread", h("span", name), h("span", number(value))));
  return card(
    "Usage",
    h("span.faint", usage.plan === null ? "No plan" : ["Plan: ", usage.plan]),
    h(
      "ul.rows",
      meter(`Writes in ${month}`, usage.writes),
      usage.embeddings.used + (usage.embeddings.limit ?? 0) > 0 &&
        meter(`Embeddings in ${month}`, usage.embeddings),
      meter("Documents", usage.documents),
      meter("Indexes", usage.indexes),
      meter("Backlog", usage.backlog),
      meter("History", usage.historyBytes, bytes),
      usage.overage > 0 && line("Writes paid from the wallet", usage.overage),
      usage.wallet + usage.overage > 0 && line("Writes left in the wallet", usage.wallet),
    ),
  );
}
