// The frame around every page: the sidebar, or the sign-in form in its place.

import { session } from "./api.js";
import { h } from "./dom.js";
import { address, sentence, short } from "./format.js";
import { health } from "./parts.js";
import { WEBHOOKS_PATH } from "./webhooks.js";

const THEME_STORAGE_NAME = "penstock-theme";
const root = document.documentElement;

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem(THEME_STORAGE_NAME) ?? "";
}

/** Toggles the theme. If that makes it the system's, the page follows the system again. */
export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(THEME_STORAGE_NAME, next === system ? "" : next);
  restoreTheme();
}

export const homeTitle = () => (session.isOperator() ? "Operator" : "Overview");

const brand = () => h("div.brand", h("img", { src: "console/icon.svg", alt: "" }), "Penstock");

export function signIn(message) {
  const key = {
    id: "key",
    name: "key",
    type: "password",
    required: true,
    autocomplete: "current-password",
  };
  return h(
    "main.gate",
    h(
      "form.card",
      { "data-key": "sign-in" },
      brand(),
      h("h1", "Sign in"),
      h("label", { for: "key" }, "Admin key"),
      h("input", { ...key, placeholder: "ss_admin_…" }),
      h("p.bad", { role: "alert" }, message && `${sentence(message)}.`),
      h("button.button.primary", "Sign in"),
      h("p.faint", "The operator's key opens a page of all clusters and organizations."),
      h("p.faint", "The key is kept in this tab only, and is sent only to this server."),
    ),
  );
}

export function frame(indexes, slug, content) {
  const link = (index) => {
    const [tone, words] = health(index);
    return h(
      "a",
      { href: address(index), "data-key": index.id, "aria-current": index.slug === slug && "page" },
      h(`span.dot.${tone}`, { role: "img", "aria-label": words, title: words }),
      h("span.label", index.name),
      h("span.faint", short(index.documents)),
    );
  };
  const isOnWebhooks = slug === WEBHOOKS_PATH;
  const webhooksLink = { href: `#/${WEBHOOKS_PATH}`, "aria-current": isOnWebhooks && "page" };
  return [
    h("button.button.skip", { "data-action": "skip" }, "Skip to the content"),
    h(
      "aside",
      brand(),
      h(
        "nav",
        { "aria-label": "Indexes" },
        h("a", { href: "#/", "aria-current": !slug && "page" }, homeTitle()),
        !session.isOperator() && h("a", webhooksLink, "Webhooks"),
        indexes.length > 0 && h("p.heading", "Indexes"),
        indexes.map(link),
      ),
      h(
        "footer",
        h("a.wide", { href: "openapi.json" }, "OpenAPI"),
        h("button", { "data-action": "theme", title: "Switch between light and dark" }, "Theme"),
        h("button", { "data-action": "signOut" }, "Sign out"),
      ),
    ),
    h("main", { tabindex: -1, "data-key": "content" }, content),
  ];
}
