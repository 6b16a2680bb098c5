// Calls to the API. The key is kept for this tab only.

const STORED = "penstock-key";
const PATIENCE_MS = 30_000;

export const session = {
  key: () => sessionStorage.getItem(STORED),
  start: (key) => sessionStorage.setItem(STORED, key),
  end: () => sessionStorage.removeItem(STORED),
};

export class Refused extends Error {
  constructor(status, problem, retryAfter = 0) {
    super(problem?.detail ?? `the server answered ${status}`);
    Object.assign(this, { status, problem, retryAfter });
  }
}

/** An integer past 2^53 keeps its digits, where the browser allows. */
function exact(_, value, context) {
  const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return rounded && context?.source ? JSON.rawJSON(context.source) : value;
}

export function queryString(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

async function call(path, options, key = session.key()) {
  let response, text;
  try {
    response = await fetch(`v1/${path}`, {
      ...options,
      headers: { authorization: `Bearer ${key}` },
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    text = await response.text();
  } catch {
    throw new Refused(0, { detail: "Penstock cannot be reached" });
  }
  // A gateway's own error page is not JSON.
  const body = response.headers.get("content-type")?.includes("json")
    ? JSON.parse(text, exact)
    : null;
  if (response.ok) return body;
  throw new Refused(response.status, body, Number(response.headers.get("retry-after")) || 0);
}

export const get = (path, parameters = {}) => call(path + queryString(parameters));

export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

/** Throws unless this is an admin key for a whole organization. */
export const check = (key) => call("usage", {}, key);

export async function allIndexes() {
  const indexes = [];
  let cursor;
  do {
    const page = await get("indexes", { cursor, limit: 1000 });
    indexes.push(...page.indexes);
    cursor = page.next;
  } while (cursor);
  return indexes;
}

/** A job, or null once it has expired. */
export async function jobIfKept(id) {
  try {
    return id ? await get(`jobs/${id}`) : null;
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}
