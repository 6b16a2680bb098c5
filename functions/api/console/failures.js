// Failed writes, and replaying or dismissing them.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { address, ago, clip, count, number } from "./format.js";
import { card, cursorPager, documentLink, empty, reasons } from "./parts.js";

/** The most failures that one request replays. */
const MAX_REPLAYED = 5000;
const REPLAY_WAIT_SECONDS = 5;

export const failures = {
  title: "Failures",
  live: true,
  load: ({ index, query }) =>
    get(`indexes/${index.id}/failures`, { limit: 25, cursor: query.cursor }),
  render(page, data) {
    const { index } = page;
    const all = index.failures > MAX_REPLAYED ? "Replay the oldest" : "Replay all";
    const aside = data.failures.length > 0 && [
      h("p.faint.reading", "A replay sends the same write again, so mend its cause first"),
      h("button.button.primary", { "data-action": "replay" }, all),
    ];
    const list = h(
      "ul.rows",
      data.failures.map((failure) => row(index, failure, { withPayload: true })),
    );
    return [
      card(
        "Failures",
        aside,
        data.failures.length > 0 ? list : empty("There are no failed writes."),
      ),
      cursorPager(page, data.next, ["First page", "Next page"]),
    ];
  },
};

export function latestFailures(index, list) {
  const all = h("a", { href: address(index, "failures") }, `All ${number(index.failures)}`);
  return (
    list.length > 0 &&
    card(
      "Failures",
      all,
      h(
        "ul.rows",
        list.map((failure) => row(index, failure)),
      ),
    )
  );
}

function row(index, failure, { withPayload = false } = {}) {
  const { id, documentId, errors, payload, replayable, failedAt } = failure;
  const button = { "data-action": "replay", value: id, "aria-label": `Replay ${documentId}` };
  return h(
    "li.failure",
    { "data-key": id },
    h(
      "div",
      h("p", documentLink(index, documentId), h("span.faint", " · ", ago(failedAt))),
      reasons(errors),
      withPayload &&
        payload &&
        h(
          "details",
          h("summary", "As it was sent"),
          h("pre", { tabindex: 0 }, clip(payload, 20_000)),
        ),
    ),
    h(
      "div.buttons",
      replayable && h("button.button", button, "Replay"),
      // A rejection has no payload, and lasts as long as its document's state does.
      withPayload &&
        (payload || !replayable) &&
        h("button.button", { "data-action": "dismiss", value: id }, "Dismiss"),
    ),
  );
}

/** Replays one failure, or without an id the oldest. Returns what to tell the user. */
export async function replay(index, id) {
  const accepted = await post(`indexes/${index.id}/failures:replay`, id ? { ids: [id] } : {});
  const { counts } = await get(`jobs/${accepted.jobId}`, { wait: REPLAY_WAIT_SECONDS });
  if (counts.total === 0) return "There was nothing that could be replayed";
  const labels = { complete: "went through", failed: "failed again", pending: "still pending" };
  const nonZero = Object.entries(labels).filter(([name]) => counts[name] > 0);
  const parts = nonZero.map(([name, words]) => `${number(counts[name])} ${words}`);
  return `Replayed ${count(counts.total, "write")}: ${parts.join(", ")}`;
}

export async function dismiss(index, id) {
  if (!window.confirm("Drop this failure, with what was sent?")) return;
  await post(`indexes/${index.id}/failures:dismiss`, { ids: [id] });
}
