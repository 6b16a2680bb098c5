// A document's changes, and erasing the document.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { address, ago, clip, sentence } from "./format.js";
import { card, json, pager, pill } from "./parts.js";

const PAGE_SIZE = 10;
const TONES = { created: "good", updated: "busy", deleted: "bad" };

export async function loadHistory(index, id, cursor) {
  try {
    return await get(`indexes/${index.id}/documents:history`, { id, cursor, limit: PAGE_SIZE });
  } catch (error) {
    if (error.problem?.code === "document_not_found") return { changes: [], next: null };
    throw error;
  }
}

export function historyCard({ index, query: { id, cursor } }, { changes, next }) {
  if (changes.length === 0) return null;
  const rows = changes.map((change) => row(index, change));
  return [
    card("History", h("span.faint", "Newest first"), h("ul.rows", rows)),
    pager(
      cursor && ["Newest", address(index, "lookup", { id })],
      next && ["Older", address(index, "lookup", { id, cursor: next })],
    ),
  ];
}

function row(index, change) {
  const { at, action, jobId, jobKind, keyId, keyName, document, diff, diffIsPartial } = change;
  const author = keyName === null ? keyId && " by a revoked key" : [" by ", h("bdi.name", keyName)];
  const job = h("a", { href: address(index, "jobs", { job: jobId }) }, sentence(jobKind ?? ""));
  const line = (tone, sign, field, value) =>
    value !== null && h(`p.${tone}`, `${sign} ${field}: ${clip(value, 400)}`);
  const lines = diff.map(({ field, before, after }) => [
    line("bad", "−", field, before),
    line("good", "+", field, after),
  ]);
  return h(
    "li",
    { "data-key": at },
    h("p", pill(TONES[action] ?? "plain", sentence(action)), " ", ago(at), author, jobKind && [" · ", job]),
    diff.length > 0 && h("div.diff", lines, diffIsPartial && h("p.faint", "… and more")),
    document && h("details", h("summary", "The document after this"), json(document)),
  );
}

/** Erases a document once the user has confirmed that, and returns its job. */
export async function erase(index, id) {
  const question = `Erase every trace of “${clip(id, 80)}”? No undo or restore can bring it back.`;
  return window.confirm(question) && post(`indexes/${index.id}/documents:erase`, { ids: [id] });
}
