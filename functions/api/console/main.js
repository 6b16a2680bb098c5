// The state, the refresh loop and every event. Views only load data and render it.

import { allIndexes, roleOf, session } from "./api.js";
import { selectBarAtPointer, setRange, selectBarByKey } from "./chart.js";
import { h, patch } from "./dom.js";
import { listAddress } from "./editor.js";
import { dismiss, replay } from "./failures.js";
import { address, sentence } from "./format.js";
import { frame, homeTitle, restoreTheme, signIn, switchTheme } from "./frame.js";
import { erase } from "./history.js";
import { TABS, indexHeader } from "./index.js";
import { operator, runTask } from "./operator.js";
import { overview } from "./overview.js";
import { empty, notice } from "./parts.js";
import { pin, unpin, whyNotFirst } from "./pinning.js";
import { startRevert } from "./revert.js";
import { whyNotApplied } from "./rules.js";
import {
  WEBHOOKS_PATH,
  addWebhook,
  deleteWebhook,
  forgetSecret,
  testWebhook,
  webhooks,
} from "./webhooks.js";

const REFRESH_SECONDS = 3;
const TYPING_DELAY_MS = 150;
const TOAST_MS = 8000;

const initialState = () => ({ indexes: null, loaded: null, error: null });
let state = initialState();
/** Counts refreshes, so that a slow answer never replaces a newer one. */
let latestRefresh = 0;
let replaying = false;
let storingRule = false;
let acting = false;
const timers = {};

/** Runs `work` after a delay, in place of any that is waiting under the same name. */
function schedule(name, milliseconds, work) {
  clearTimeout(timers[name]);
  timers[name] = setTimeout(work, milliseconds);
}

/** Returns the page that the address names: `#/SLUG/TAB?QUERY`. */
function currentPage() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const parameters = Object.fromEntries(new URLSearchParams(query));
  if (session.isOperator()) return { slug: "", query: parameters, indexes: [], view: operator };
  const [slug, named] = path.split("/");
  const tab = TABS.has(named) ? named : "activity";
  const indexes = state.indexes ?? [];
  const index = indexes.find((one) => one.slug === slug);
  const ofOrganization = slug === WEBHOOKS_PATH ? webhooks : !slug && overview;
  const view = ofOrganization || (index && TABS.get(tab));
  return { slug, tab, query: parameters, indexes, index, view };
}

function content(page) {
  const { view, index, slug } = page;
  const error = state.error && h("div", { role: "alert" }, notice("bad", sentence(state.error)));
  if (!state.indexes) return error ?? empty("Loading…");
  if (!view) return [error, empty(`There is no index named “${slug}”.`)];
  // A view's last data stays on screen until new data arrives, so that a search does not flicker.
  const { loaded } = state;
  const usable = loaded?.view === view && loaded.slug === slug;
  return [
    index ? indexHeader(page) : view.head(page),
    view.form && h("div", { "data-key": slug }, view.form(page)),
    error,
    usable ? view.render(page, loaded.data) : !error && empty("Loading…"),
  ];
}

function render() {
  const page = currentPage();
  const app = document.getElementById("app");
  if (!session.key()) {
    document.title = "Penstock";
    patch(app, [signIn(state.error)]);
    app.querySelector("input").focus();
    return;
  }
  document.title = `${page.index?.slug ?? homeTitle()} · Penstock`;
  patch(app, frame(page.indexes, page.slug, content(page)));
}

async function refresh() {
  if (!session.key()) return;
  const thisRefresh = ++latestRefresh;
  const { hash } = location;
  const isLatest = () => thisRefresh === latestRefresh;
  const listing = (session.isOperator() ? Promise.resolve([]) : allIndexes()).then(
    (indexes) => isLatest() && Object.assign(state, { indexes }),
  );
  const loading = async () => {
    if (!currentPage().view) await listing;
    const page = currentPage();
    if (!page.view || (!page.view.live && state.loaded?.hash === hash)) return;
    const data = await page.view.load(page);
    if (isLatest()) state.loaded = { view: page.view, slug: page.slug, hash, data };
  };
  const results = await Promise.allSettled([listing, loading()]);
  if (!isLatest()) return;
  const error = results.find((result) => result.status === "rejected")?.reason;
  if (error?.status === 401) return signOut(error.message);
  if (error && state.loaded?.hash !== hash) state.loaded = null;
  state.error = error?.message ?? null;
  const usual = currentPage().view?.refreshSeconds ?? REFRESH_SECONDS;
  const pause = Math.max(usual, error?.retryAfter ?? 0);
  schedule("refresh", pause * 1000, () => document.hidden || refresh());
  render();
}

function signOut(error = null) {
  latestRefresh++;
  session.end();
  forgetSecret();
  state = { ...initialState(), error };
  render();
}

function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  schedule("toast", TOAST_MS, () => element.replaceChildren());
}

function navigate() {
  if (state.loaded) state.loaded.hash = null;
  if (session.key()) state.error = null;
  render();
  return refresh();
}

async function submit(form, { addToHistory }) {
  const values = Object.fromEntries(new FormData(form));
  if (session.key()) {
    const { index, tab } = currentPage();
    const to = address(index, tab, values);
    history[addToHistory && to !== location.hash ? "pushState" : "replaceState"](null, "", to);
    return navigate();
  }
  const key = values.key.trim();
  // Only printable ASCII can go in a header.
  if (!/^[!-~]+$/.test(key)) return signOut("that is not a key");
  try {
    session.start(key, await roleOf(key));
  } catch (error) {
    const forbidden = error.status === 403;
    return signOut(
      forbidden ? "the console needs an admin key that is not bound to an index" : error.message,
    );
  }
  return navigate();
}

/** Gives the focus to the content if the element that had it has been removed. */
function recoverFocus() {
  if (document.activeElement === document.body)
    document.querySelector("main").focus({ preventScroll: true });
}

/**
 * Stores a change to a rule, and tells the user whether searches see it. Only one is stored at a
 * time, since each reads the rule that it then replaces.
 */
async function changeRule({ verb, store, stored, check, refused = toast }) {
  if (storingRule) return;
  storingRule = true;
  let job;
  try {
    job = await store();
  } catch (error) {
    return refused(sentence(error.message));
  } finally {
    storingRule = false;
  }
  toast(`${verb}. Waiting for searches to see it…`);
  await stored?.();
  const reason = (await whyNotApplied(job)) ?? (await check?.().catch(() => null));
  await (currentPage().tab === "search" ? navigate() : refresh());
  toast(reason ? `${verb}, but ${reason}` : `${verb}, and searches see it`);
  recoverFocus();
}

function saveRule(form) {
  const page = currentPage();
  const { view, data } = state.loaded;
  return changeRule({
    verb: "Saved",
    store: () => view.save(page.index, data.draft, form),
    stored: () => form.isConnected && location.assign(listAddress(page)),
    refused(problem) {
      data.draft.problem = problem;
      render();
    },
  });
}

/**
 * Makes a request for the page at hand, and goes to the address that it returns, if any. A second
 * click meanwhile does nothing.
 */
async function act(request) {
  if (acting) return;
  acting = true;
  try {
    const next = await request(currentPage());
    if (next && next !== location.hash) location.assign(next);
    else await refresh();
  } catch (error) {
    toast(sentence(error.message));
  }
  acting = false;
  recoverFocus();
}

const ACTIONS = {
  tryUndo: ({ value: undo }) => act(({ index }) => startRevert(index, { undo }, { dryRun: true })),
  tryRestore(form) {
    const to = new Date(form.elements.to.value).toISOString();
    return act(({ index }) => startRevert(index, { to }, { dryRun: true }));
  },
  confirmRevert: () => act(({ index, query }) => startRevert(index, query, { dryRun: false })),
  erase: ({ value: id }) =>
    act(async ({ index }) => {
      const job = await erase(index, id);
      return job && address(index, "jobs", { job: job.jobId });
    }),
  dismiss: ({ value: id }) => act(({ index }) => dismiss(index, id)),
  addWebhook: (form) => act(() => addWebhook(form)),
  testWebhook: ({ value: id }) => act(() => testWebhook(id)),
  deleteWebhook: ({ value: id }) => act(() => deleteWebhook(id)),
  signOut: () => signOut(),
  theme: switchTheme,
  skip: () => document.querySelector("main").focus(),
  range(button) {
    setRange(button.value);
    return refresh();
  },
  async replay(button) {
    if (replaying) return;
    replaying = true;
    toast("Replaying…");
    const { index } = currentPage();
    toast(await replay(index, button.value).catch((error) => sentence(error.message)));
    replaying = false;
    await refresh();
    recoverFocus();
  },
  async task(button) {
    const outcome = await runTask(button.dataset);
    if (outcome) toast(outcome);
    await refresh();
    recoverFocus();
  },
  deleteRule({ value: id }) {
    const { index, view } = currentPage();
    if (!window.confirm(`Delete “${id}”?`)) return;
    return changeRule({ verb: "Deleted", store: () => view.remove(index, id), stored: navigate });
  },
  addRow({ form, value: name }) {
    const added = (state.loaded.data.draft.addedRows ??= {});
    added[name] = (added[name] ?? 0) + 1;
    render();
    [...form.querySelectorAll(`input[name=${name}]`)].at(-1).focus();
  },
  pin({ value: id, dataset: { query } }) {
    const { index } = currentPage();
    const store = () => pin(index, query, id);
    return changeRule({ verb: "Pinned", store, check: () => whyNotFirst(index, query, id) });
  },
  unpin({ value: id, dataset: { query } }) {
    const { index } = currentPage();
    return changeRule({ verb: "Unpinned", store: () => unpin(index, query, id) });
  },
};

addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  if (button) ACTIONS[button.dataset.action](button);
});
addEventListener("submit", (event) => {
  event.preventDefault();
  clearTimeout(timers.typing);
  if ("rule" in event.target.dataset) saveRule(event.target);
  else if (event.target.dataset.submit) ACTIONS[event.target.dataset.submit](event.target);
  else submit(event.target, { addToHistory: true });
});
addEventListener("input", ({ target: { form } }) => {
  const submitIfShown = () => form.isConnected && submit(form, { addToHistory: false });
  if ("instant" in form.dataset) schedule("typing", TYPING_DELAY_MS, submitIfShown);
});
addEventListener(
  "pointermove",
  (event) => selectBarAtPointer(event, event.target.closest?.(".chart")) && render(),
);
addEventListener("keydown", (event) => {
  const { target, key } = event;
  const isTyping = target.matches("input, textarea, select");
  if (event.ctrlKey || event.metaKey || event.altKey || isTyping) return;
  const { index } = currentPage();
  if (target.matches(".chart") && selectBarByKey(key)) {
    event.preventDefault();
    render();
  } else if (key === "/" && index) {
    event.preventDefault();
    if (currentPage().tab !== "search") history.pushState(null, "", address(index, "search"));
    navigate();
    document.querySelector("input").focus();
  }
});
addEventListener("hashchange", () => {
  navigate();
  for (const input of document.querySelectorAll(".ask input")) input.value = input.defaultValue;
  forgetSecret();
  scrollTo(0, 0);
});
addEventListener("visibilitychange", () => document.hidden || refresh());

restoreTheme();
navigate();
