// The tab that explains why one document is, or is not, in search, and how it has changed.

import { get, jobOrNull, post } from "./api.js";
import { h } from "./dom.js";
import { allFields } from "./fields.js";
import { ago, count, duration } from "./format.js";
import { historyCard, loadHistory } from "./history.js";
import { jobLink } from "./jobs.js";
import { card, empty, json, notice, reasons } from "./parts.js";
import { input } from "./search.js";

export const lookup = {
  title: "Look up",
  live: true,
  async load({ index, query: { id, cursor } }) {
    if (!id) return {};
    const [stored, searched, history] = await Promise.all([
      storedState(index, id),
      searchFor(index, id),
      loadHistory(index, id, cursor),
    ]);
    return { id, stored, searched, history, job: await jobOrNull(stored.jobId) };
  },
  form: ({ query }) =>
    h(
      "form.ask",
      { "data-key": "lookup" },
      input("id", query, "Document id", "A document's id"),
      h("button.button.primary", "Look up"),
    ),
  render(page, { id, stored, searched, history, job }) {
    const { index } = page;
    if (!stored) return [empty("Why is a document not in search? Give its id to find out.")];
    const keys = Object.keys(stored.document ?? {});
    const indexed = allFields(index).filter((field) => field.index !== false);
    const isIndexed = (key) => indexed.some(({ name }) => `${name}.`.startsWith(`${key}.`));
    const unindexed = keys.filter((key) => key !== "id" && !isIndexed(key));
    const lastJob = job ? [jobLink(index, job), ", ", ago(job.createdAt)] : "Expired";
    const facts = [
      ["Stored", stored.document ? ["Yes, changed ", ago(stored.updatedAt)] : "No"],
      ["In search", searched.error ? `Unknown: ${searched.error}` : searched.found ? "Yes" : "No"],
      ["Source version", (stored.version ?? null) !== null && JSON.stringify(stored.version)],
      ["Not indexed", unindexed.join(", ")],
      ["Last error", stored.errors.length > 0 && reasons(stored.errors)],
      ["Last job", stored.jobId && lastJob],
      [
        "Backlog",
        index.backlog > 0 &&
          `${count(index.backlog, "write")}, the oldest ${duration(index.lagSeconds)} old`,
      ],
    ];
    const pairs = facts
      .filter(([, fact]) => fact)
      .map(([name, fact]) => [h("dt", name), h("dd", fact)]);
    const erase = h("button.button", { "data-action": "erase", value: id }, "Erase");
    return [
      notice(...diagnosis(stored, searched)),
      h(
        "div.columns.even",
        card("State", erase, h("dl.pairs.inset", pairs)),
        stored.document && card("Stored document", null, h("div.inset", json(stored.document))),
      ),
      historyCard(page, history),
    ];
  },
};

async function storedState(index, id) {
  try {
    return await get(`indexes/${index.id}/documents:lookup`, { id });
  } catch (error) {
    if (error.problem?.code === "document_not_found") return error.problem;
    throw error;
  }
}

async function searchFor(index, id) {
  if (/[`\\]/.test(id) || id.trim() !== id) return { error: "a filter cannot spell this id" };
  const search = { filter_by: `id:=\`${id}\``, include_fields: "id" };
  return post(`indexes/${index.id}/search`, search).then(
    (answer) => ({ found: answer.found > 0 }),
    (error) => ({ error: error.message }),
  );
}

/** Returns the tone, the title and the text of the notice that sums up a document's state. */
function diagnosis({ document, status: state, errors, jobId }, { found, error }) {
  const advice = "Mend it and send it again.";
  if (!document) {
    if (errors.length > 0) return ["bad", "Its write was refused", advice];
    if (jobId) return ["warn", "It was deleted", "Undo that job, or send it again, to bring it back."];
    return [
      "warn",
      "It is not stored",
      "It was never sent, or was deleted long ago. Ids are case-sensitive.",
    ];
  }
  if (state === "pending")
    return ["busy", "It is on its way", "Its latest write is waiting for the worker."];
  if (state === "failed")
    return ["bad", "It could not be indexed", "Mend it and send it again, or replay it."];
  if (error) return ["warn", "It was indexed", "No search could confirm it."];
  if (!found)
    return [
      "bad",
      "Typesense does not return it",
      "It was indexed. “penstock audit” repairs this.",
    ];
  if (errors.length > 0)
    return ["warn", "An older version is searchable", `Its latest write was refused. ${advice}`];
  return ["good", "It is searchable", "If a search misses it, check the words and the filter."];
}
