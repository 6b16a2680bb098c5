// Numbers, times and addresses as people read them.

import { queryString } from "./api.js";
import { h } from "./dom.js";

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const number = (value) => whole.format(value);

export const short = (value) => compact.format(value);

export const count = (value, one, many = `${one}s`) =>
  `${number(value)} ${value === 1 ? one : many}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(seconds) {
  if (seconds < 60) return `${seconds < 10 ? Number(seconds.toFixed(1)) : Math.floor(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86_400)} days`;
}

export function bytes(value) {
  const mebibytes = value / 2 ** 20;
  if (mebibytes < 1000) return `${Math.round(mebibytes)} MiB`;
  return `${(mebibytes / 1024).toFixed(1)} GiB`;
}

export function ago(time) {
  if (!time) return h("span.faint", "never");
  const seconds = Math.floor((Date.now() - Date.parse(time)) / 1000);
  const title = new Date(time).toLocaleString();
  return h(
    "time",
    { datetime: time, title },
    seconds < 2 ? "just now" : `${duration(seconds)} ago`,
  );
}

export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

/** Returns the address of one of an index's tabs. */
export function address(index, tab = "activity", parameters = {}) {
  return `#/${index.slug}/${tab}${queryString(parameters)}`;
}
