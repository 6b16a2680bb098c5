// Pinning a search's hit for its query, and undoing that.

import { allPages, post } from "./api.js";
import { h } from "./dom.js";
import { hasEffect, normalized } from "./pins.js";
import { addRule, deleteRule, putRule } from "./rules.js";

/** Renders the button that pins or unpins a hit. A search for everything has none. */
export function pinButton(q, { document: { id }, curated }) {
  const query = normalized(q);
  if (query === "" || query === "*") return null;
  const [action, text] = curated ? ["unpin", "Unpin"] : ["pin", "Pin to top"];
  const label = `${text}: ${id}, for “${query}”`;
  const button = { "data-action": action, "data-query": query, value: id, "aria-label": label };
  return h("button.button", button, text);
}

/** Fetches the curations that apply now to every search for exactly this query. */
async function curationsFor(index, query) {
  const now = Date.now() / 1000;
  const applies = ({ rule, effective_from_ts: from = 0, effective_to_ts: to = Infinity }) =>
    rule.match === "exact" &&
    normalized(rule.query) === query &&
    !rule.filter_by &&
    !rule.tags &&
    from <= now &&
    now <= to;
  return (await allPages(`indexes/${index.id}/curations`, "curations")).filter(applies);
}

/** Puts a document first. It joins the query's curation, as Typesense would skip a second. */
export async function pin(index, query, id) {
  const [curation] = await curationsFor(index, query);
  const first = { id, position: 1 };
  if (!curation) {
    // Without `stop_processing: false` it would turn off any broader curation with a later id.
    const made = { rule: { query, match: "exact" }, includes: [first], stop_processing: false };
    return addRule(index, "curations", made, query);
  }
  const others = (list = []) => list.filter((one) => one.id !== id);
  const includes = [first];
  for (const one of others(curation.includes).sort((a, b) => a.position - b.position))
    includes.push({ ...one, position: Math.max(one.position, includes.at(-1).position + 1) });
  const excludes = others(curation.excludes);
  const rule = { ...curation.rule, query };
  return putRule(index, "curations", { ...curation, rule, includes, excludes });
}

/** Returns why a document that has been pinned is not the first hit, or null if it is. */
export async function whyNotFirst(index, query, id) {
  const search = { q: query, per_page: 1, include_fields: "id" };
  const { hits } = await post(`indexes/${index.id}/search`, search);
  return hits[0]?.document.id === id ? null : "it is not first: another pin may come before it";
}

/** Takes a document out of the query's curation, and deletes that if nothing else is left in it. */
export async function unpin(index, query, id) {
  const curations = await curationsFor(index, query);
  const curation = curations.find(({ includes }) => includes?.some((one) => one.id === id));
  if (!curation) throw new Error("a pin for more than this query put it there: edit that in Pins");
  const rest = { ...curation, includes: curation.includes.filter((one) => one.id !== id) };
  return hasEffect(rest)
    ? putRule(index, "curations", rest)
    : deleteRule(index, "curations", curation.id);
}
