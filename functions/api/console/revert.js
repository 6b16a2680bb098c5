// Undoing a job and restoring an index. Each starts with a dry run, which is its confirmation.
//
// The dry run's page has the request in its address, as `undo=ID` or `to=TIME`, so that it can be confirmed.

import { post } from "./api.js";
import { h } from "./dom.js";
import { address, count, number } from "./format.js";
import { card, documentLink, empty, table } from "./parts.js";

const OUTCOMES = [
  ["created", "Brought back"],
  ["updated", "Changed back"],
  ["deleted", "Deleted"],
  ["skipped", "Left alone: changed since"],
  ["failed", "Left alone: no longer fits the schema"],
];

const changes = ({ results }) => results.created + results.updated + results.deleted;

/** Starts the undo or the restore that `request` names. Returns the address of its job. */
export async function startRevert(index, request, { dryRun }) {
  const { undo = "", to } = request;
  const kind = undo.startsWith("imp_") ? "imports" : "jobs";
  const { jobId } = await (undo
    ? post(`${kind}/${encodeURIComponent(undo)}/undo`, { dryRun })
    : post(`indexes/${index.id}/restore`, { to, dryRun }));
  return address(index, "jobs", { job: jobId, ...(dryRun && { undo, to }) });
}

export function undoButtons(job) {
  if (job.dryRun || job.kind === "erase") return null;
  const button = (id, text) => h("button.button", { "data-action": "tryUndo", value: id }, text);
  // A sync's commit stands for all of the sync, whose pages may have changed documents.
  if (job.kind === "sync") return button(job.jobId, "Undo the whole sync");
  return [
    changes(job) > 0 && button(job.jobId, "Undo"),
    job.importId && button(job.importId, "Undo the whole import"),
  ];
}

export function restoreCard(index) {
  if (index.historySeconds === 0) return card("Restore", null, empty("This index keeps no history."));
  const from = new Date(index.historyFrom).toLocaleString();
  const time = { name: "to", type: "datetime-local", step: 1, required: true, "aria-label": "Time" };
  return card(
    "Restore",
    h("span.faint", `To any time since ${from}`),
    h(
      "form.ask.inset",
      { "data-key": "restore", "data-submit": "tryRestore" },
      h("input", time),
      h("button.button", "See what would change"),
    ),
  );
}

/** Renders what an undo or a restore does to which documents and, for a dry run, its confirmation. */
export function revertCard({ index, query }, job) {
  const totals = { ...job.results, skipped: job.progress.skipped, failed: job.progress.misfits };
  const rows = OUTCOMES.filter(([action]) => totals[action] > 0);
  const samples = ([action]) => {
    const named = (job.samples ?? []).filter((sample) => sample.action === action);
    const links = named.map(({ id }, position) => [position > 0 && ", ", documentLink(index, id)]);
    return [links, totals[action] > named.length && " …"];
  };
  const isPending = job.status === "pending";
  const canGoAhead = job.dryRun && job.status === "complete" && changes(job) > 0;
  const verb = query.undo ? "Undo" : `Restore to ${new Date(query.to).toLocaleString()}`;
  const confirm = `${verb}, changing ${count(changes(job), "document")}`;
  return card(
    job.dryRun ? "What it would change" : "What it changes",
    canGoAhead &&
      (query.undo || query.to) &&
      h("button.button.primary", { "data-action": "confirmRevert" }, confirm),
    rows.length === 0
      ? empty(isPending ? "Looking…" : "There is nothing to change.")
      : table(rows, ([action]) => action, [
          ["Outcome", ([, words]) => words],
          ["Documents", ([action]) => number(totals[action]), ".number"],
          ["Such as", samples],
        ]),
  );
}
