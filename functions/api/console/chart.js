// The throughput chart. The pointer or the arrow keys select a bar, whose counts are then shown.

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
/** The start time of the selected bar, or null. */
let selected = null;

export const loadThroughput = (index) => get("throughput", { index: index?.id, minutes });

export function setRange(value) {
  minutes = Number(value);
}

/** Selects the bar under the pointer. Returns whether the selection changed. */
export function selectBarAtPointer(event, plot) {
  const box = plot?.querySelector("svg").getBoundingClientRect();
  const at = box && bars[Math.floor(((event.clientX - box.left) / box.width) * bars.length)]?.at;
  const changed = selected !== (at ?? null);
  selected = at ?? null;
  return changed;
}

/** Moves the selection for an arrow key, Home or End. Returns whether the key was one of those. */
export function selectBarByKey(key) {
  const position = bars.findIndex((bar) => bar.at === selected);
  const last = bars.length - 1;
  const next = { ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: last }[key];
  if (next === undefined) return false;
  selected = bars[position < 0 && key !== "Home" ? last : Math.min(Math.max(next, 0), last)].at;
  return true;
}

/** Sums the points into bars that each cover this many seconds. */
function toBars(points, seconds) {
  const start = (point) => Date.parse(point.at) - (Date.parse(point.at) % (seconds * 1000));
  return [...Map.groupBy(points, start)].map(([at, group]) => ({
    at,
    complete: group.reduce((sum, point) => sum + point.complete, 0),
    failed: group.reduce((sum, point) => sum + point.failed, 0),
  }));
}

/** Returns the least round number that is at least `value` and has a whole half. */
function axisMaximum(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  return [1, 2, 3, 4, 6, 8, 10].map((n) => n * unit).find((top) => top >= value);
}

function formatTime(time, second) {
  return new Date(time).toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit", second });
}

function describe({ complete, failed }) {
  return `${count(complete, "write")} made searchable${failed ? `, ${number(failed)} rejected` : ""}`;
}

function drawBar(bar, position, top) {
  // A bar has a minimum height, so that a small count is still visible.
  const [good, bad] = [bar.complete, bar.failed].map((n) => n && Math.max((100 * n) / top, 1.5));
  const rect = (tone, y, height) =>
    h(`rect.${tone}`, { x: position + 0.14, width: 0.72, y, height });
  return h(
    bar.at === selected ? "g.chosen" : "g",
    rect("lane", 0, 100),
    rect("complete", 100 - good, good),
    rect("failed", 100 - good - bad, bad),
  );
}

export function chart({ stepSeconds, points }) {
  const seconds = points.length > 120 ? 60 : stepSeconds;
  bars = toBars(points, seconds);
  const top = axisMaximum(Math.max(...bars.map((bar) => bar.complete + bar.failed)));
  const sum = (name) => bars.reduce((total, bar) => total + bar[name], 0);
  const total = describe({ complete: sum("complete"), failed: sum("failed") });
  const reading = bars.find((bar) => bar.at === selected);
  const range = ([value, text]) =>
    h("button", { "data-action": "range", value, "aria-pressed": `${value === minutes}` }, text);
  const ticks = [0, 0.2, 0.4, 0.6, 0.8].map((part) =>
    formatTime(bars[Math.round(part * bars.length)].at),
  );
  return card(
    "Throughput",
    [
      h(
        "p.faint.reading",
        { "aria-live": reading ? "polite" : "off" },
        reading
          ? `${formatTime(reading.at, "2-digit")} · ${describe(reading)}`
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
        bars.map((bar, position) => drawBar(bar, position, top)),
      ),
      h(
        "div.ticks",
        [...ticks, "now"].map((text) => h("span", text)),
      ),
    ),
  );
}
