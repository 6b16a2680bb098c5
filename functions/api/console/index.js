// The page of one index: its header and its tabs.

import { get, jobOrNull } from "./api.js";
import { chart, loadThroughput } from "./chart.js";
import { h } from "./dom.js";
import { failures, latestFailures } from "./failures.js";
import { fields } from "./fields.js";
import { address, ago, number, sentence, short } from "./format.js";
import { jobs, jobTable, stage } from "./jobs.js";
import { lookup } from "./lookup.js";
import { bar, card, empty, figures, health, notice, pill } from "./parts.js";
import { pins } from "./pins.js";
import { search } from "./search.js";
import { synonyms } from "./synonyms.js";

const activity = {
  title: "Activity",
  live: true,
  async load({ index }) {
    const [throughput, recent, failed, reindex] = await Promise.all([
      loadThroughput(index),
      get(`indexes/${index.id}/jobs`, { limit: 6 }),
      index.failures > 0 ? get(`indexes/${index.id}/failures`, { limit: 2 }) : { failures: [] },
      jobOrNull(index.reindexJobId),
    ]);
    return { throughput, jobs: recent.jobs, failures: failed.failures, reindex };
  },
  render: ({ index }, data) => [
    data.reindex && reindexCard(data.reindex),
    chart(data.throughput),
    h(
      "div.columns",
      card(
        "Recent jobs",
        h("a", { href: address(index, "jobs") }, "All jobs"),
        jobTable(index, data.jobs),
      ),
      h("div.stack", latestFailures(index, data.failures), connectors(index.connectors)),
    ),
  ],
};

/**
 * The tabs, by their names in an address. A view has `load` and `render`, and may have a `form`.
 * One that is `live` is loaded again at each refresh.
 */
export const TABS = new Map(
  Object.entries({ activity, jobs, failures, search, synonyms, pins, lookup, fields }),
);

export function indexHeader({ index, tab }) {
  const link = ([name, { title }]) =>
    h(
      "a",
      { href: address(index, name), "aria-current": name === tab && "page" },
      title,
      name === "failures" && index.failures > 0 && h("span.badge", short(index.failures)),
    );
  return [
    h(
      "header.title",
      h("h1", index.name),
      pill(...health(index)),
      h("span.faint.end", `Version ${index.version} · `, h("code", index.alias)),
    ),
    index.clusterError && notice("bad", "Tell the operator", sentence(index.clusterError)),
    index.asleep && notice("plain", "This index is asleep", "It takes writes, and a search wakes it."),
    index.paused &&
      notice("warn", "The operator has paused its writes", "They are accepted, and wait."),
    !index.available &&
      notice("bad", "Typesense has lost this index", "It is being rebuilt from PostgreSQL."),
    index.auditHeld &&
      notice(
        "bad",
        "The audit is held",
        "Typesense holds many documents that are not stored. The audit's job has the details.",
      ),
    index.lastError && notice("bad", "The worker will try again", index.lastError),
    index.warnings.length > 0 && warnings(index.warnings),
    figures([index]),
    h("nav.tabs", { "aria-label": "Index" }, [...TABS].map(link)),
  ];
}

function warnings(list) {
  const title = "Not in effect";
  const items = list.map((text) => h("li", sentence(text)));
  return h(
    "div.notice.warn",
    { "data-key": title },
    h("strong", title),
    h("ul", { tabindex: 0, "aria-label": "Warnings" }, items),
  );
}

function reindexCard({ progress, createdAt }) {
  const { done, total, misfits } = progress;
  const note = [`${stage(progress)} · started `, ago(createdAt)];
  if (misfits > 0) note.push(h("span.bad", ` · ${number(misfits)} do not fit`));
  return card(
    "Reindex",
    [h("p.faint.reading", note), h("span", number(done), h("span.faint", ` of ${number(total)}`))],
    h("div.inset", bar("busy", done, total, "Reindex")),
  );
}

function connectors(list) {
  const row = (connector) =>
    h(
      "li",
      { "data-key": connector.keyId },
      h(
        "div.spread",
        h("span", h("bdi.name", connector.name), " ", h("bdi.faint", connector.version)),
        connector.silent
          ? pill("warn", "Silent")
          : connector.lastHeartbeatAt && pill("good", "Alive"),
      ),
      h(
        "p.faint",
        "Last heartbeat: ",
        ago(connector.lastHeartbeatAt),
        " · last sync: ",
        ago(connector.lastSyncAt),
      ),
    );
  const none = empty("No key has sent a heartbeat or finished a full sync.");
  return card("Connectors", null, list.length > 0 ? h("ul.rows", list.map(row)) : none);
}
