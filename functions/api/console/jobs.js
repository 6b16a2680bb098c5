// An index's jobs, and the receipts of one.

import { get } from "./api.js";
import { h } from "./dom.js";
import { address, ago, count, number, sentence } from "./format.js";
import {
  bar,
  card,
  cursorPager,
  documentLink,
  empty,
  pager,
  pill,
  reasons,
  status,
  table,
} from "./parts.js";
import { restoreCard, revertCard, undoButtons } from "./revert.js";

const PAGE_SIZE = 25;
const ERASED = [
  ["documents", "Documents"],
  ["history", "Earlier states"],
  ["failures", "Failures"],
  ["receipts", "Ids in receipts"],
  ["curations", "Curations"],
  ["texts", "Texts"],
  ["vectors", "Vectors"],
];
const STAGES = new Map([
  ["types", "Finding the fields' types"],
  ["copy", "Copying documents"],
  ["compare", "Comparing"],
  ["rules", "Comparing synonyms and pins"],
  ["sweep", "Looking for strays"],
  ["switch", "Switching over"],
  ["standby", "Waiting for the other indexes"],
  ["mark", "Going to sleep"],
  ["drop", "Freeing its memory"],
  ["prune", "Deleting what was not sent"],
  ["queued", "Waiting for an earlier job"],
  ["late_imports", "Watching for a late import"],
  ["wait", "Finishing"],
]);

export const stage = (progress) => STAGES.get(progress.stage) ?? sentence(progress.stage);

export const jobs = {
  title: "Jobs",
  live: true,
  async load({ index, query: { job: id, cursor } }) {
    if (!id) return get(`indexes/${index.id}/jobs`, { limit: PAGE_SIZE, cursor });
    const job = await get(`jobs/${encodeURIComponent(id)}`);
    // If any write failed, list only those. They would be hard to find among thousands of others.
    const statusFilter = job.counts.failed > 0 ? "failed" : null;
    const parameters = { limit: PAGE_SIZE, cursor, status: statusFilter };
    return { job, statusFilter, ...(await get(`jobs/${job.jobId}/receipts`, parameters)) };
  },
  render(page, data) {
    if (data.job) return jobDetails(page, data);
    return [
      card(
        "Jobs",
        h("span.faint", "One for each request, newest first"),
        jobTable(page.index, data.jobs),
      ),
      cursorPager(page, data.next, ["Newest", "Older"]),
      restoreCard(page.index),
    ];
  },
};

export function jobLink(index, job) {
  return h("a.name", { href: address(index, "jobs", { job: job.jobId }) }, sentence(job.kind));
}

function jobStatus(job) {
  const partly = job.status === "failed" && !job.error && job.counts.complete > 0;
  return partly ? pill("warn", "Partly failed") : status(job.status);
}

function outcome(job) {
  const { total, pending, failed } = job.counts;
  if (job.kind === "rule" && !job.error) return "A change to a synonym or a pin";
  if (job.kind === "sleep" && !job.error) return "It leaves Typesense's memory";
  if (job.status === "pending") {
    const [done, all] = job.progress
      ? [job.progress.done, job.progress.total]
      : [total - pending, total];
    const text = h("span.faint", `${number(done)} of ${number(all)}`);
    return h(
      "div.advance",
      bar("busy", done, all, job.progress ? stage(job.progress) : "Writes"),
      text,
    );
  }
  if (job.error) return h("span.bad", sentence(job.error.message));
  if (job.dryRun && failed === 0) return "A dry run, which changed nothing";
  const { missing, outdated, stray, skipped } = job.progress ?? {};
  const counts = Object.entries({ ...job.results, missing, outdated, stray, skipped }).filter(
    ([, n]) => n > 0,
  );
  const parts = counts.map(([name, n]) => `${number(n)} ${name}`);
  if (parts.length === 0 && failed === 0) parts.push(count(total, "document"));
  if (failed > 0) parts.push(h("span.bad", `${number(failed)} failed`));
  return parts.map((part, position) => [position > 0 && ", ", part]);
}

export function jobTable(index, list) {
  if (list.length === 0) return empty("There are no recent jobs.");
  return table(list, (job) => job.jobId, [
    ["Job", (job) => jobLink(index, job), ".tight"],
    ["Status", jobStatus, ".tight"],
    ["Writes", outcome],
    ["Accepted", (job) => ago(job.createdAt), ".number.faint.wide"],
  ]);
}

function erasedCard({ erased }) {
  const pairs = ERASED.map(([name, label]) => [h("dt", label), h("dd", number(erased[name]))]);
  const left = erased.failuresWithoutId;
  const note = `${count(left, "failure")} with no id may hold the same data`;
  return card("Erased", left > 0 && h("span.warn", note), h("dl.pairs.inset", pairs));
}

function jobDetails(page, { job, statusFilter, receipts, next }) {
  const { index } = page;
  const result = (receipt) =>
    receipt.errors.length > 0 ? reasons(receipt.errors) : receipt.result;
  const columns = [
    ["Document", (receipt) => documentLink(index, receipt.documentId)],
    ["Status", (receipt) => status(receipt.status), ".wide"],
    ["Result", result],
  ];
  return [
    card(
      "Job",
      [h("code.faint.reading", job.jobId), h("div.buttons", undoButtons(job))],
      jobTable(index, [job]),
    ),
    ["undo", "restore"].includes(job.kind) && revertCard(page, job),
    job.erased && erasedCard(job),
    receipts.length > 0 &&
      card(
        statusFilter ? "Failed receipts" : "Receipts",
        null,
        table(receipts, (receipt) => receipt.id, columns),
      ),
    pager(
      ["All jobs", address(index, "jobs")],
      next && ["More receipts", address(index, "jobs", { job: job.jobId, cursor: next })],
    ),
  ];
}
