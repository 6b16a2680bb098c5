// The tab of an index's synonyms.

import { h } from "./dom.js";
import { control, entered, keptKeys, otherKeys, ruleTab } from "./editor.js";
import { clip } from "./format.js";

const notInForm = ({ id, root, synonyms, ...others }) => others;

export const synonyms = ruleTab({
  title: "Synonyms",
  kind: "synonyms",
  noun: "synonym",
  note: "Words that a search takes for one another",
  blank: { synonyms: [] },
  words: (rule) => rule.root || rule.synonyms.join(" "),
  summary: (_, rule) => [
    h(
      "p",
      rule.root && [h("bdi.name", clip(rule.root, 80)), h("span.faint", " also finds ")],
      h("bdi", clip(rule.synonyms.join(", "), 400)),
    ),
    otherKeys(notInForm(rule)),
  ],
  controls: (rule) => [
    control(
      "textarea",
      "words",
      "Words",
      "One word or phrase on each line. A search for any of them finds them all.",
      { rows: 5, required: true },
      rule.synonyms.join("\n"),
    ),
    control(
      "input",
      "root",
      "Root",
      "Optional. If given, a search for it also finds the words, and not the other way round.",
      { value: rule.root },
    ),
    keptKeys(notInForm(rule)),
  ],
  read({ elements: { words, root } }, rule) {
    const lines = words.value.split("\n").map((line) => line.trim());
    const edited = { ...rule, root: entered(root), synonyms: lines.filter(Boolean) };
    if (!edited.root && edited.synonyms.length < 2)
      throw new Error("give two or more words, each on a line of its own, or give a root");
    return edited;
  },
});
