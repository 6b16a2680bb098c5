// The page of an organization's webhooks, and the deliveries of one.

import { get, post, queryString, remove } from "./api.js";
import { h } from "./dom.js";
import { ago, clip, number, sentence } from "./format.js";
import { card, empty, json, notice, pager, pill, status } from "./parts.js";

/** No index can have this as its slug. */
export const WEBHOOKS_PATH = "_webhooks";
const EVENTS = [
  "job.completed",
  "job.failed",
  "index.behind",
  "index.lost",
  "sync.held",
  "connector.silent",
  "quota.nearly_spent",
];

/** The webhook that has just been added. Only that answer has its secret. */
let added = null;

const place = (parameters = {}) => `#/${WEBHOOKS_PATH}${queryString(parameters)}`;

export const webhooks = {
  live: true,
  async load({ query: { id, cursor } }) {
    const path = id && `webhooks/${encodeURIComponent(id)}/deliveries`;
    const [all, log] = await Promise.all([get("webhooks"), path && get(path, { cursor, limit: 25 })]);
    return { ...all, log };
  },
  head: () => h("header.title", h("h1", "Webhooks")),
  render({ query }, { webhooks: all, log }) {
    const isShown = all.some((webhook) => webhook.id === added?.id);
    const list = all.length > 0 ? h("ul.rows", all.map(row)) : empty("There are no webhooks.");
    return [
      isShown && notice("good", "Copy its secret now. It is not shown again", h("code", added.secret)),
      card("Endpoints", h("span.faint", "Calls are signed as Standard Webhooks"), list),
      log ? deliveries(query, log) : card("Add a webhook", null, form()),
    ];
  },
};

function row({ id, url, events, lastError }) {
  const button = (action, text) => h("button.button", { "data-action": action, value: id }, text);
  return h(
    "li.stacked",
    { "data-key": id },
    h("p", h("bdi.name", clip(url, 200))),
    h("div.tags", events.map((event) => pill("plain", event))),
    lastError && h("p.bad", sentence(lastError)),
    h(
      "div.buttons",
      h("a.button", { href: place({ id }) }, "Deliveries"),
      button("testWebhook", "Test"),
      button("deleteWebhook", "Delete"),
    ),
  );
}

function form() {
  const box = (event) => {
    const input = { type: "checkbox", name: "events", value: event };
    return h("label", h("input", { ...input, checked: event !== "job.completed" }), ` ${event}`);
  };
  return h(
    "form.ask.inset",
    { "data-key": "webhook", "data-submit": "addWebhook" },
    h("input", { name: "url", type: "url", required: true, placeholder: "https://", "aria-label": "URL" }),
    h("button.button.primary", "Add"),
    h("div.tags.boxes", EVENTS.map(box)),
  );
}

function deliveries({ id, cursor }, { deliveries: list, next }) {
  const item = (delivery) =>
    h(
      "li",
      { "data-key": delivery.id },
      h(
        "p",
        status(delivery.status),
        ` ${delivery.event.type}`,
        h("span.faint", " · ", ago(delivery.event.timestamp), ` · attempts: ${number(delivery.attempts)}`),
      ),
      delivery.error && h("p.bad", sentence(delivery.error)),
      h("details", h("summary", "The event"), json(delivery.event)),
    );
  return [
    card(
      "Deliveries",
      h("code.faint", id),
      list.length > 0 ? h("ul.rows", list.map(item)) : empty("There are no recent events."),
    ),
    pager(
      ["Add a webhook", place()],
      cursor && ["Newest", place({ id })],
      next && ["Older", place({ id, cursor: next })],
    ),
  ];
}

export function forgetSecret() {
  added = null;
}

export async function addWebhook(form) {
  const values = new FormData(form);
  added = await post("webhooks", { url: values.get("url"), events: values.getAll("events") });
  form.reset();
}

/** Asks for a test call. Returns the address of the page on which it will show. */
export const testWebhook = (id) => post(`webhooks/${id}/test`).then(() => place({ id }));

export async function deleteWebhook(id) {
  if (!window.confirm("Delete this webhook and its pending events?")) return null;
  await remove(`webhooks/${id}`);
  return place();
}
