// What a history's axes span, and where their labels go.

import { commits } from "lookback/catalog.js";

const FEWEST_FOR_OUTLIERS = 5; // in fewer points, a lone one may be the news
const LEAST_SPAN = 0.04; // of the value: a flat series should look flat, not magnify its noise
const PADDING = 0.12; // of the span, which leaves room for marks along the edges
const MOST_LOG_TICKS = 6;
const LABEL_PIXELS = 100;

/** The lowest and highest values to show. Lone ones that lie far from their neighbours are left out. */
export function valueSpan(lines, mustShow, { outliers, log }) {
  const [forward, back] = log ? [Math.log, Math.exp] : [Number, Number];
  const runs = lines.map((line) => line.map(forward));
  const [coreLow, coreHigh] = extremes([
    ...runs.flatMap(outliers ? (run) => run : smoothed),
    ...mustShow.map(forward),
  ]);
  const least = LEAST_SPAN * (log ? 1 : Math.max(-coreLow, coreHigh) || 1);
  const reach = Math.max(coreHigh - coreLow, least);
  const near = runs.flat().filter((value) => value >= coreLow - reach && value <= coreHigh + reach);
  const [low, high] = extremes([coreLow, coreHigh, ...near]);
  const pad = Math.max(PADDING * (high - low), (least - (high - low)) / 2);
  return {
    low: back(low - pad),
    high: back(high + pad),
    at: (share) => back(low - pad + share * (high - low + 2 * pad)),
  };
}

/** Evenly spread commits from `first` to `last`, as many as have room, each with its label. */
export function commitLabels(first, last, pixels) {
  const most = Math.max(1, Math.floor(pixels / LABEL_PIXELS));
  const step = Math.ceil((last - first + 1) / most);
  const labels = new Map();
  for (let at = first + Math.floor(step / 2); at <= last; at += step) {
    const fits = step === 1 || last - at + 1 >= 0.4 * step;
    if (fits) labels.set(at, `${commits[at].short.slice(0, 12)}\n${commits[at].day}`);
  }
  return labels;
}

/** Round values between `low` and `high` on a logarithmic axis, or none if they are too close for that. */
export function logTicks(low, high) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const decades = Math.log10(high / low);
  const factors = decades > 3 ? [1] : decades > 1.5 ? [1, 3] : [1, 2, 5];
  const powers = Array.from({ length: last - first + 1 }, (_, i) => first + i);
  const ticks = powers.flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)));
  const within = ticks.filter((tick) => tick >= low && tick <= high);
  return within.length > 2
    ? within.filter((_, i) => i % Math.ceil(within.length / MOST_LOG_TICKS) === 0)
    : [];
}

/** A running median, which one or two stray values do not move. */
function smoothed(values) {
  if (values.length < FEWEST_FOR_OUTLIERS) return values;
  const width = values.length < 3 * FEWEST_FOR_OUTLIERS ? 3 : 5;
  return values
    .slice(width - 1)
    .map((_, i) => values.slice(i, i + width).sort((a, b) => a - b)[(width - 1) / 2]);
}

export function extremes(values) {
  return values.reduce(
    ([low, high], value) => [Math.min(low, value), Math.max(high, value)],
    [Infinity, -Infinity],
  );
}
