// Numbers as people read them, by the rules of reports/text.py.

import { scales } from "lookback/catalog.js";

const WHOLE = rounding({ maximumFractionDigits: 0 });
const TENTHS = rounding({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
const THREE_DIGITS = rounding({ maximumSignificantDigits: 3, useGrouping: false });

/** As Python rounds: once, from every digit of the value, and a tie to the even side. */
function rounding(options) {
  const style = new Intl.NumberFormat("en-US", { ...options, roundingMode: "halfEven" });
  return { format: (value) => style.format(value.toPrecision(100)) };
}

/** The divisor and the unit's name that suit a value of this size. */
export function scaleFor(value, unit) {
  if (!Object.hasOwn(scales, unit)) return [1, unit === "unit" ? "" : unit];
  const size = Math.abs(value) / 0.9995; // what rounds up to 1,000 belongs to the next unit
  return scales[unit].find(([divisor]) => size >= divisor) ?? scales[unit].at(-1);
}

export function number(value) {
  if (Math.abs(value) >= 999.5 && Math.abs(value) < 1e15) return WHOLE.format(value);
  return value ? Number(THREE_DIGITS.format(value)).toPrecision(3) : "0";
}

export function quantity(value, unit) {
  if (value == null) return "";
  const [divisor, name] = scaleFor(value, unit);
  return number(value / divisor) + (["", "%", "×"].includes(name) ? name : ` ${name}`);
}

export function percent(fraction) {
  if (fraction == null || Number.isNaN(fraction)) return "";
  const size = Math.abs(100 * fraction);
  const digits = size >= 100 ? WHOLE.format(size) : TENTHS.format(size);
  return `${fraction < 0 && digits !== "0.0" ? "-" : "+"}${digits}%`;
}

export function margin(fraction) {
  return fraction == null ? "" : `±${percent(fraction).slice(1)}`;
}

export function relativeChange(before, after) {
  return before === after ? 0 : (after - before) / Math.abs(before);
}

export function count(amount, noun) {
  return `${WHOLE.format(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function whole(amount) {
  return WHOLE.format(amount);
}
