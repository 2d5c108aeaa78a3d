// Numbers and times as text, in the browser's language. Times are UTC, as zoneless input is.

export const NONE = "–";

export const whole = (value) => Math.round(value).toLocaleString();

export const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Shows three figures, or as many more as it takes to resolve `step`. */
export function number(value, step = Math.abs(value) / 100) {
  if (value == null) return NONE;
  const magnitude = (size) => Math.floor(Math.log10(Math.abs(size)));
  const resolved = value && step ? magnitude(value) - magnitude(step) + 1 : 1;
  const extreme = value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e15);
  const digits = Math.max(3, resolved, extreme ? 0 : magnitude(value) + 1);
  return (value + 0).toLocaleString(undefined, {
    maximumSignificantDigits: Math.min(15, digits),
    notation: extreme ? "scientific" : "standard",
  });
}

/** Never rounds a chance to 0% or 100% unless it is. */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.999 && share < 1) return ">99.9%";
  const maximumFractionDigits = share < 0.1 || share > 0.9 ? 1 : 0;
  return share.toLocaleString(undefined, { style: "percent", maximumFractionDigits });
}

const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
const unitFor = (seconds) => UNITS.find(([size]) => seconds >= size) ?? UNITS.at(-1);

export function duration(seconds) {
  const [size, unit] = unitFor(seconds);
  return `${number(seconds / size)} ${unit}`;
}

export function ago(time) {
  const seconds = Date.now() / 1000 - time;
  const [size, unit] = unitFor(seconds);
  return seconds < 5 ? "just now" : `${Math.floor(seconds / size)} ${unit} ago`;
}

const iso = (time) => new Date(time * 1000).toISOString().replace("T", " ");

export const moment = (time) => `${iso(time).slice(0, -5)} UTC`;

/** Labels ticks with the part of their times that tells them apart. */
export function tickTimes(times) {
  const known = times.filter((time) => time != null);
  const gap = (Math.max(...known) - Math.min(...known)) / (known.length - 1) || 86400;
  const [from, to] =
    gap >= 86400 ? [0, 10] : gap >= 600 ? [5, 16] : gap >= 1 ? [11, 19] : [11, 23];
  return times.map((time) => (time == null ? "" : iso(time).slice(from, to)));
}
