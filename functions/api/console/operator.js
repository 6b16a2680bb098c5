// The operator's page: clusters, moves, and the organizations with the most load.

import { get, post, remove } from "./api.js";
import { h } from "./dom.js";
import { ago, bytes, count, duration, number, sentence, short } from "./format.js";
import { bar, card, empty, figure, lagTone, notice, pill, table } from "./parts.js";

const ORGANIZATIONS_SHOWN = 20;
const MOVES_SHOWN = 10;
/** The figures that organizations are ranked by, as the API names them. */
const RANKINGS = ["backlog", "lag", "failures", "documents", "writes"];

export const operator = {
  live: true,
  // A ranking reads the counts of every index.
  refreshSeconds: 5,
  async load({ query }) {
    const by = RANKINGS.includes(query.by) ? query.by : RANKINGS[0];
    const [{ clusters }, { moves }, { organizations }, backlog] = await Promise.all([
      get("operator/clusters"),
      get("operator/moves"),
      get("operator/ranking", { by, limit: ORGANIZATIONS_SHOWN }),
      get("operator/backlog"),
    ]);
    return { clusters, moves, organizations, backlog, by };
  },
  head: () => h("header.title", h("h1", "Operator")),
  render: (_, { clusters, moves, organizations, backlog, by }) => [
    clusters.filter((cluster) => cluster.errors.length > 0).map(clusterNotice),
    totals(clusters, backlog),
    card("Clusters", null, clusterTable(clusters)),
    moves.length > 0 && movesCard(moves),
    card("Organizations", rankingLinks(by), organizationTable(organizations, by)),
  ],
};

/** Carries out a button's task, once it is confirmed. Returns what to tell the user, if anything. */
export async function runTask({ path, method, question, done }) {
  if (question && !window.confirm(question)) return null;
  const call = method === "DELETE" ? remove : post;
  return call(`operator/${path}`).then(
    () => done,
    (error) => sentence(error.message),
  );
}

function taskButton(text, name, { path, method, question, done }) {
  const task = { "data-path": path, "data-method": method, "data-question": question };
  const attributes = { "data-action": "task", "data-done": done, "aria-label": `${text} ${name}` };
  return h("button.button", { ...attributes, ...task }, text);
}

function pauseButton(path, { name, paused }) {
  if (paused) return taskButton("Resume", name, { path: `${path}/resume`, done: "Writes go on" });
  const question = `Pause “${name}”? Its writes are accepted, and wait until you resume it.`;
  return taskButton("Pause", name, { path: `${path}/pause`, question, done: "Writes wait" });
}

function totals(clusters, backlog) {
  const sum = (name) => clusters.reduce((total, cluster) => total + cluster[name], 0);
  const indexes = `in ${count(sum("indexes"), "index", "indexes")} awake`;
  const lag = backlog.lagSeconds;
  return h(
    "dl.figures",
    figure("Tenants", number(sum("organizations")), `on ${count(clusters.length, "cluster")}`),
    figure("Documents", short(sum("documents")), indexes),
    figure("Backlog", number(backlog.backlog), "writes not yet searchable"),
    figure("Lag", duration(lag), "age of the oldest such write", lagTone(lag)),
  );
}

function clusterNotice({ name, errors }) {
  return notice("bad", `The cluster ${name} needs attention`, errors.map(sentence).join(". "));
}

function clusterState(cluster) {
  const { mismatched, healthy, errors, paused, drainingTo, open } = cluster;
  const failure = mismatched ? "Wrong Typesense" : errors.length > 0 && "Failing";
  return h(
    "div.tags",
    healthy ? pill("good", "Healthy") : pill(failure ? "bad" : "plain", failure || "Unchecked"),
    paused && pill("warn", "Paused"),
    drainingTo ? pill("busy", `Draining to ${drainingTo}`) : !open && pill("plain", "Closed"),
  );
}

function memory({ name, usedBytes: used, capacityBytes: capacity }) {
  if (used === null || capacity === null) return h("span.faint", "Unknown");
  const tone = used >= 0.85 * capacity ? "bad" : used >= 0.7 * capacity ? "warn" : "busy";
  return h(
    "div.advance",
    bar(tone, used, capacity, `Memory of ${name}`),
    h("span", bytes(used), h("span.faint", ` of ${bytes(capacity)}`)),
  );
}

function clusterTable(clusters) {
  const name = (cluster) => [
    h("span.name", { title: cluster.urls?.join(", ") ?? "TYPESENSE_URL" }, cluster.name),
    h("p.faint.detail", cluster.version ?? "Version unknown"),
  ];
  return table(clusters, (cluster) => cluster.name, [
    ["Cluster", name],
    ["State", clusterState],
    ["Memory", memory, ".wide"],
    ["Organizations", (cluster) => number(cluster.organizations), ".number.wide"],
    ["Documents", (cluster) => number(cluster.documents), ".number.wide"],
    ["Checked", (cluster) => ago(cluster.checkedAt), ".number.faint.wide"],
    ["Action", (cluster) => pauseButton(`clusters/${cluster.name}`, cluster), ".number"],
  ]);
}

function moveProgress(move) {
  const { state, documents, documentsCopied: copied, organizationName: name } = move;
  if (state === "complete") return pill("good", "Moved");
  if (state === "cancelled") return pill("plain", "Cancelled");
  if (state === "failed") return [pill("bad", "Failed"), h("p.bad.detail", move.error)];
  const text = state === "switching" ? "Switching" : `${number(copied)} of ${number(documents)}`;
  return [
    h("div.advance", bar("busy", copied, documents, `Move of ${name}`), h("span.faint", text)),
    move.waitingFor && h("p.warn.detail", `Waiting: ${move.waitingFor}`),
  ];
}

function cancelButton({ state, organizationId, organizationName: name }) {
  if (state !== "copying") return null;
  return taskButton("Cancel", name, {
    path: `organizations/${organizationId}/move`,
    method: "DELETE",
    question: `Cancel the move of “${name}”? It stays where it is.`,
    done: "The move is cancelled",
  });
}

function movesCard(moves) {
  const countOf = (...states) => number(moves.filter((move) => states.includes(move.state)).length);
  const ended = `${countOf("complete")} moved and ${countOf("failed")} failed in the last day`;
  // A failure is shown even while a long drain fills the list.
  const failed = moves.filter((move) => move.state === "failed").slice(0, MOVES_SHOWN);
  const shown = [...new Set([...moves.slice(0, MOVES_SHOWN), ...failed])];
  const name = (move) => [
    h("bdi.name", move.organizationName),
    h("p.faint.detail", `${move.from} → ${move.to}`),
  ];
  return card(
    "Moves",
    h("span.faint", `${countOf("copying", "switching")} under way · ${ended}`),
    table(shown, (move) => move.id, [
      ["Organization", name],
      ["Progress", moveProgress],
      ["Started", (move) => ago(move.createdAt), ".number.faint.wide"],
      ["Action", cancelButton, ".number"],
    ]),
  );
}

function rankingLinks(by) {
  const link = (name) =>
    h("a", { href: `#/?by=${name}`, "aria-current": name === by && "true" }, sentence(name));
  return h("nav.choices", { "aria-label": "Rank by" }, RANKINGS.map(link));
}

function organizationTable(organizations, by) {
  if (organizations.length === 0) return empty("There are no organizations yet.");
  const name = ({ id, name, paused, cluster, plan }) => [
    h("bdi.name", name),
    paused && [" ", pill("warn", "Paused")],
    h("p.faint.detail", cluster, plan !== null && [" · ", h("bdi", plan)]),
    h("p.faint.id.wide", id),
  ];
  const cells = {
    backlog: ({ backlog }) => number(backlog),
    lag: ({ lagSeconds }) => h(`span.${lagTone(lagSeconds)}`, duration(lagSeconds)),
    failures: ({ failures }) => h(failures > 0 ? "span.bad" : "span", number(failures)),
    documents: ({ documents }) => number(documents),
    writes: ({ writes }) => number(writes),
  };
  // A phone has room only for the figure that they are ranked by.
  const column = (figure) => [
    figure === "writes" ? "Month's writes" : sentence(figure),
    cells[figure],
    figure === by ? ".number" : ".number.wide",
  ];
  return table(organizations, ({ id }) => id, [
    ["Organization", name],
    ...RANKINGS.map(column),
    ["Action", (one) => pauseButton(`organizations/${one.id}`, one), ".number"],
  ]);
}
