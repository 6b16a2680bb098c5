// Reading and changing rules. A rule's `kind` is "synonyms" or "curations", as in the API's paths.

import { get, getOrNull, put, remove } from "./api.js";

const JOB_WAIT_SECONDS = 20;
/** At four bytes each, this leaves room for a number within an id's 200 bytes. */
const MADE_ID_CHARACTERS = 40;

function pathOf(index, kind, id) {
  // A browser resolves these segments even when they are escaped, and would call another route.
  if (id === "." || id === "..") throw new Error(`a browser cannot send the id “${id}”`);
  return `indexes/${index.id}/${kind}/${encodeURIComponent(id)}`;
}

export const ruleOrNull = (index, kind, id) => getOrNull(pathOf(index, kind, id));

export const putRule = (index, kind, rule) => put(pathOf(index, kind, rule.id), rule);

export const deleteRule = (index, kind, id) => remove(pathOf(index, kind, id));

/** Stores a new rule, unless its id is taken. A rule with no id gets one made of `words`. */
export async function addRule(index, kind, rule, words) {
  if (rule.id && (await ruleOrNull(index, kind, rule.id)))
    throw new Error(`the id “${rule.id}” is taken: give another, or edit the one that has it`);
  return putRule(index, kind, { ...rule, id: rule.id || (await freeId(index, kind, words)) });
}

async function freeId(index, kind, words) {
  const joined = words.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu)?.join("-") ?? "rule";
  const stem = [...joined].slice(0, MADE_ID_CHARACTERS).join("");
  let id = stem;
  for (let n = 2; await ruleOrNull(index, kind, id); n++) id = `${stem}-${n}`;
  return id;
}

/** Waits for a change's job. Returns why searches do not see the change, or null if they do. */
export async function whyNotApplied({ jobId }) {
  try {
    const { status, error } = await get(`jobs/${jobId}`, { wait: JOB_WAIT_SECONDS });
    if (status === "complete") return null;
    return status === "failed" ? error.message : "searches do not see it yet";
  } catch (error) {
    return `its job could not be read (${error.message})`;
  }
}
