// The tab that searches an index.

import { post } from "./api.js";
import { h } from "./dom.js";
import { chosenValues, facetCard, filterOf } from "./facets.js";
import { allFields } from "./fields.js";
import { address, clip, count } from "./format.js";
import { card, documentLink, empty, json, pager, pill } from "./parts.js";
import { pinButton } from "./pinning.js";
import { tidied } from "./pins.js";

const PAGE_SIZE = 10;
const FIELDS_SHOWN = 6;
// A snippet is HTML with only these escapes. Unicode noncharacters serve as its highlight tags, so
// it can be split as text and is never parsed as HTML.
const ESCAPES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'" };
const [OPEN, CLOSE] = ["\uFDD0", "\uFDD1"];

const pageOf = (query) => Number(query.page) || 1;

export const search = {
  title: "Search",
  async load({ index, query }) {
    const answer = await post(`indexes/${index.id}/search`, {
      q: tidied(query.q),
      filter_by: filterOf(query),
      facet_by: "*",
      page: pageOf(query),
      per_page: PAGE_SIZE,
      highlight_start_tag: OPEN,
      highlight_end_tag: CLOSE,
    });
    // Hits stay on screen while the next are fetched, and a pin is for the query that found them.
    return { answer, q: query.q };
  },
  form: (page) =>
    h(
      "form.ask",
      { role: "search", "data-key": "search", "data-instant": true },
      input("q", page.query, "Search", "Search this index"),
      input("filter", page.query, "Filter", "Filter, such as price:<100"),
      h("button.button.primary", "Search"),
      chosenValues(page),
    ),
  render({ index, query }, { answer, q }) {
    const page = pageOf(query);
    const pageAddress = (by) => address(index, "search", { ...query, page: page + by });
    const note = h(
      "span.faint",
      `${count(answer.found, "document")} in ${answer.search_time_ms} ms`,
    );
    const hasMore = page * PAGE_SIZE < answer.found;
    const hits = answer.hits.map((one) => hit(index, q, one));
    const results = h(
      "div.stack",
      card("Results", note, hits.length > 0 ? h("ul.rows", hits) : empty("Nothing matches.")),
      pager(page > 1 && ["Previous", pageAddress(-1)], hasMore && ["Next", pageAddress(1)]),
    );
    return [h("div.faceted", facetCard({ index, query }, answer.facet_counts), results)];
  },
};

export function input(name, query, label, placeholder) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return h("input", { name, value: query[name] ?? "", "aria-label": label, placeholder, ...plain });
}

function highlighted(snippet) {
  const text = snippet.replace(/&(?:amp|lt|gt|quot|#39);/g, (escape) => ESCAPES[escape]);
  const parts = clip(text, 1000).split(new RegExp(`${OPEN}(.*?)${CLOSE}`, "s"));
  return parts.map((part, position) => (position % 2 === 1 ? h("mark", part) : part));
}

function hit(index, q, found) {
  const { document, highlights = [], curated } = found;
  const snippets = new Map(
    highlights.map((one) => [one.field, one.snippet ?? one.snippets?.join(", ")]),
  );
  const indexed = allFields(index)
    .map((field) => field.name)
    .filter((name) => Object.hasOwn(document, name));
  const shown = indexed.filter((name, position) => position < FIELDS_SHOWN || snippets.has(name));
  const text = (value) => clip(typeof value === "string" ? value : JSON.stringify(value), 200);
  const pair = (name) => [
    h("dt", name),
    h("dd", snippets.get(name) ? highlighted(snippets.get(name)) : text(document[name])),
  ];
  return h(
    "li.hit",
    { "data-key": document.id },
    h("div", documentLink(index, document.id), curated && [" ", pill("busy", "Pinned")]),
    h(
      "div",
      h("dl.pairs", shown.map(pair)),
      h("details", h("summary", "Whole document"), json(document)),
    ),
    pinButton(q, found),
  );
}
