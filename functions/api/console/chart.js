// The throughput chart. The pointer or the arrow keys read out one bar.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count, number, short } from "./format.js";
import { card } from "./parts.js";

const RANGES = new Map([
  [5, "5 min"],
  [15, "15 min"],
  [60, "1 hour"],
]);

let minutes = 15;
let bars = [];
/** The start of the bar that is being read out. */
let chosen = null;

export const loadThroughput = (index) => get("throughput", { index: index?.id, minutes });

export function setRange(value) {
  minutes = Number(value);
}

export function pointAt(event, plot) {
  const box = plot?.querySelector("svg").getBoundingClientRect();
  const at = box && bars[Math.floor(((event.clientX - box.left) / box.width) * bars.length)]?.at;
  const changed = chosen !== (at ?? null);
  chosen = at ?? null;
  return changed;
}

export function stepBy(key) {
  const place = bars.findIndex((bar) => bar.at === chosen);
  const last = bars.length - 1;
  const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: last }[key];
  if (next === undefined) return false;
  chosen = bars[place < 0 && key !== "Home" ? last : Math.min(Math.max(next, 0), last)].at;
  return true;
}

function gather(points, seconds) {
  const start = (point) => Date.parse(point.at) - (Date.parse(point.at) % (seconds * 1000));
  return [...Map.groupBy(points, start)].map(([at, group]) => ({
    at,
    complete: group.reduce((sum, point) => sum + point.complete, 0),
    failed: group.reduce((sum, point) => sum + point.failed, 0),
  }));
}

/** The least round number that is at least `value` and has a whole half. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return [1, 2, 3, 4, 6, 8, 10].map((n) => n * unit).find((top) => top >= value);
}

function clock(time, second) {
  return new Date(time).toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit", second });
}

function describe({ complete, failed }) {
  return `${count(complete, "write")} made searchable${failed ? `, ${number(failed)} rejected` : ""}`;
}

function draw(bar, place, top) {
  // A small count still has to show.
  const [good, bad] = [bar.complete, bar.failed].map((n) => n && Math.max((100 * n) / top, 1.5));
  const rect = (tone, y, height) => h(`rect.${tone}`, { x: place + 0.14, width: 0.72, y, height });
  return h(
    bar.at === chosen ? "g.chosen" : "g",
    rect("lane", 0, 100),
    rect("complete", 100 - good, good),
    rect("failed", 100 - good - bad, bad),
  );
}

export function chart({ stepSeconds, points }) {
  const seconds = points.length > 120 ? 60 : stepSeconds;
  bars = gather(points, seconds);
  const top = ceiling(Math.max(...bars.map((bar) => bar.complete + bar.failed)));
  const sum = (name) => bars.reduce((total, bar) => total + bar[name], 0);
  const total = describe({ complete: sum("complete"), failed: sum("failed") });
  const reading = bars.find((bar) => bar.at === chosen);
  const range = ([value, text]) =>
    h("button", { "data-action": "range", value, "aria-pressed": `${value === minutes}` }, text);
  const ticks = [0, 0.2, 0.4, 0.6, 0.8].map((part) =>
    clock(bars[Math.round(part * bars.length)].at),
  );
  return card(
    "Throughput",
    [
      h(
        "p.faint.reading",
        { "aria-live": reading ? "polite" : "off" },
        reading
          ? `${clock(reading.at, "2-digit")} · ${describe(reading)}`
          : `${total} · ${seconds} s a bar`,
      ),
      h("div.choices", { role: "group", "aria-label": "Period" }, [...RANGES].map(range)),
    ],
    h(
      "div.chart",
      { tabindex: 0, role: "img", "aria-label": `${total}. Arrow keys read each bar.` },
      h(
        "div.scale",
        [top, top / 2, 0].map((value) => h("span", short(value))),
      ),
      h(
        "svg",
        { viewBox: `0 0 ${bars.length} 100`, preserveAspectRatio: "none" },
        h("path", { d: [0, 50, 100].map((y) => `M0 ${y}H${bars.length}`).join("") }),
        bars.map((bar, place) => draw(bar, place, top)),
      ),
      h(
        "div.ticks",
        [...ticks, "now"].map((text) => h("span", text)),
      ),
    ),
  );
}
