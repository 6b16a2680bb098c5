// What the tabs of synonyms and pins share: a list of rules, and a form to add or edit one.

import { get } from "./api.js";
import { h } from "./dom.js";
import { address, clip } from "./format.js";
import { card, cursorPager, empty, notice } from "./parts.js";
import { addRule, deleteRule, putRule, ruleOrNull } from "./rules.js";

const PAGE_SIZE = 25;

/**
 * Makes the tab for one `kind` of rule. With `?add=1` or `?edit=ID` it shows the form. `type` has:
 * - `summary(index, rule)`, which renders a rule for the list;
 * - `controls(rule, draft)`, which renders the form's controls;
 * - `read(form, rule)`, which returns the rule with what the form says in place of what it had;
 * - `words(rule)`, from which a new rule's id is made.
 */
export function ruleTab(type) {
  const { title, kind, noun, blank } = type;
  return {
    title,
    async load({ index, query: { add, edit, cursor } }) {
      try {
        if (edit) {
          const rule = await ruleOrNull(index, kind, edit);
          return rule ? { draft: { rule } } : { missing: edit };
        }
        // The form for a new rule fetches it too, so that a lesser key is told before it types.
        const page = await get(`indexes/${index.id}/${kind}`, { limit: PAGE_SIZE, cursor });
        return add ? { draft: { rule: blank } } : page;
      } catch (error) {
        if (error.status === 403) return { forbidden: true };
        throw error;
      }
    },
    render(page, data) {
      if (data.forbidden)
        return [notice("warn", `${title} need an admin key`, "Sign out, and sign in with one.")];
      if (data.missing) return [empty(`There is no ${noun} with the id “${data.missing}”.`)];
      return data.draft ? [editor(type, page, data.draft)] : list(type, page, data);
    },
    async save(index, { rule: { id } }, form) {
      if (!id) {
        const rule = { ...type.read(form, blank), id: entered(form.elements.ruleId) };
        return addRule(index, kind, rule, type.words(rule));
      }
      // The keys that the form does not show may have changed since it was opened.
      const stored = await ruleOrNull(index, kind, id);
      if (!stored) throw new Error(`this ${noun} has been deleted since you opened it`);
      return putRule(index, kind, type.read(form, stored));
    },
    remove: (index, id) => deleteRule(index, kind, id),
  };
}

/** Returns the address of the page of the list that the user is on, or came from. */
export const listAddress = ({ index, tab, query }, parameters = {}) =>
  address(index, tab, { cursor: query.cursor, ...parameters });

function list({ title, kind, noun, note, summary }, page, data) {
  const row = (rule) => {
    const { id } = rule;
    const edit = { href: listAddress(page, { edit: id }), "aria-label": `Edit ${id}` };
    const remove = { "data-action": "deleteRule", value: id, "aria-label": `Delete ${id}` };
    return h(
      "li.rule",
      { "data-key": id },
      h("div.id.faint", clip(id, 80)),
      h("div", summary(page.index, rule)),
      h("div.buttons", h("a.button", edit, "Edit"), h("button.button", remove, "Delete")),
    );
  };
  const aside = [
    h("p.faint.reading", note),
    h("a.button.primary", { href: listAddress(page, { add: 1 }) }, `Add a ${noun}`),
  ];
  const none = empty(`There are no ${page.query.cursor ? "more " : ""}${noun}s.`);
  return [
    card(title, aside, data[kind].length > 0 ? h("ul.rows", data[kind].map(row)) : none),
    cursorPager(page, data.next, ["First page", "Next page"]),
  ];
}

function editor({ noun, controls }, page, draft) {
  const { rule, problem } = draft;
  return card(
    `${rule.id ? "Edit" : "Add"} a ${noun}`,
    rule.id && h("code.faint", rule.id),
    h(
      "form.editor.inset",
      { "data-key": rule.id, "data-rule": true },
      controls(rule, draft),
      !rule.id && control("input", "ruleId", "Id", "Optional. It cannot be changed later."),
      h("p.bad", { role: "alert", "data-key": "problem" }, problem && `${problem}.`),
      h(
        "div.buttons",
        h("button.button.primary", "Save"),
        h("a.button", { href: listAddress(page) }, "Cancel"),
      ),
    ),
  );
}

/** Renders a control with its label and a hint. */
export function control(tag, name, label, hint, attributes = {}, ...children) {
  const [id, hintId] = [`rule-${name}`, `rule-${name}-hint`];
  const common = { id, name, autocomplete: "off", "aria-describedby": hint && hintId };
  return h(
    "div.control",
    { "data-key": name },
    h("label", { for: id }, label),
    h(tag, { ...common, autocapitalize: "off", ...attributes }, children),
    hint && h("p.faint", { id: hintId }, hint),
  );
}

/** Returns what was typed, trimmed. An untouched value keeps its spaces and line breaks. */
export function entered({ value, defaultValue }) {
  return value === defaultValue.replace(/[\r\n]/g, "") ? defaultValue : value.trim();
}

/** Renders the keys of a rule that the form has no control for. */
export function otherKeys(keys) {
  const tag = ([name, value]) =>
    h("code.pill.plain", clip(`${name}: ${JSON.stringify(value)}`, 120));
  return Object.keys(keys).length > 0 && h("div.tags", Object.entries(keys).map(tag));
}

export function keptKeys(keys) {
  const tags = otherKeys(keys);
  return tags && h("div.control", h("p.faint", "Saving keeps these as they are"), tags);
}
