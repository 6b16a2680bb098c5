// Calls to the API. The key is kept for this tab only.

const KEY_STORAGE_NAME = "penstock-key";
const ROLE_STORAGE_NAME = "penstock-role";
const REQUEST_TIMEOUT_MS = 30_000;

export const session = {
  key: () => sessionStorage.getItem(KEY_STORAGE_NAME),
  isOperator: () => sessionStorage.getItem(ROLE_STORAGE_NAME) === "operator",
  start(key, role) {
    sessionStorage.setItem(KEY_STORAGE_NAME, key);
    sessionStorage.setItem(ROLE_STORAGE_NAME, role);
  },
  end: () => sessionStorage.clear(),
};

/** A failed call. Its `status` is 0 if no answer came. */
export class ApiError extends Error {
  constructor(status, problem, retryAfter = 0) {
    super(problem?.detail ?? `the server answered ${status}`);
    Object.assign(this, { status, problem, retryAfter });
  }
}

/** A JSON reviver that keeps the digits of an integer past 2^53, where the browser allows. */
function keepLargeIntegers(_, value, context) {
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
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, { detail: "Penstock cannot be reached" });
  }
  // A gateway's own error page is not JSON.
  const body = response.headers.get("content-type")?.includes("json")
    ? JSON.parse(text, keepLargeIntegers)
    : null;
  if (response.ok) return body;
  throw new ApiError(response.status, body, Number(response.headers.get("retry-after")) || 0);
}

export const get = (path, parameters = {}) => call(path + queryString(parameters));

export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

export const put = (path, body) => call(path, { method: "PUT", body: JSON.stringify(body) });

export const remove = (path) => call(path, { method: "DELETE" });

/** Returns "admin" for a key to a whole organization, or "operator". Throws for any other key. */
export async function roleOf(key) {
  try {
    await call("usage", {}, key);
    return "admin";
  } catch (error) {
    if (error.status !== 401) throw error;
    await call("operator/plans", {}, key).catch(() => Promise.reject(error));
    return "operator";
  }
}

/** Fetches every page of a list, whose items are under `name`. */
export async function allPages(path, name) {
  const items = [];
  let cursor;
  do {
    const page = await get(path, { cursor, limit: 1000 });
    items.push(...page[name]);
    cursor = page.next;
  } while (cursor);
  return items;
}

export const allIndexes = () => allPages("indexes", "indexes");

export async function getOrNull(path) {
  try {
    return await get(path);
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

/** Fetches a job. The result is null if there is no id, or the job has expired. */
export const jobOrNull = async (id) => (id ? getOrNull(`jobs/${id}`) : null);
