// The columns that several tables share. Their rows have a `series`, and most are points.

import { hostBound, metrics, tracks } from "lookback/catalog.js";
import { el, joined } from "lookback/dom.js";
import { margin, percent, quantity, whole } from "lookback/format.js";
import { caseLink, commitLink, trackName } from "lookback/links.js";

export const caseColumn = {
  key: "case",
  heading: "Case",
  wide: true,
  help: "The benchmark and its parameters, in the order of its sweep. The link opens its history.",
  order: (row) => row.series.case.whole.order,
  cell: (row) => [caseLink(row.series), besideLine(row)],
};

/** Under a case's name: its other series, its first call, and whether the host limits it. */
export function besideLine(row, describe = (point) => point.value !== 0 && valueCell(point)) {
  if (row.status === "failed") return null; // and so did the rest
  const facts = [
    ...(row.beside ?? []).map((other) => {
      const words = describe(other);
      return words && el("span", other.series.case.title, " ", words);
    }),
    row.first_seconds != null && el("span", `first call ${quantity(row.first_seconds, "seconds")}`),
    row.host_bound && el("span.loss", { title: hostBound }, "limited by the host"),
  ].filter(Boolean);
  return facts.length > 0 && el("div.quiet.beside", joined(facts, " · "));
}

export function isOpen(series) {
  return series.family.some((one) => one.open.length > 0);
}

export const trackColumn = tracks.length > 1 && {
  key: "machine",
  heading: "Machine",
  help: "Where it ran. A machine is called by its GPU where that is known.",
  order: (row) => row.series.track.label,
  cell: (row) => trackName(row.series.track),
};

export const valueColumn = {
  key: "value",
  heading: "Result",
  numeric: true,
  help: "The time of one call, or the value that the benchmark tracks.",
  order: (point) => point.value,
  cell: valueCell,
};

export const noiseColumn = {
  key: "noise",
  heading: "Noise",
  numeric: true,
  optional: true,
  help: "How far two results of this case may differ when the code has not changed.",
  order: (row) => row.series.noise,
  cell: (row) => margin(noiseColumn.order(row)),
};

export const overallColumn = {
  key: "overall",
  heading: "Overall",
  numeric: true,
  optional: true,
  help: "The change from the first results to the newest, or since the last break in the history.",
  order: (row) => row.series.overall,
  cell: (row) => percent(row.series.overall),
};

export const stateColumn = {
  key: "state",
  heading: "State",
  optional: true,
  help: "Whether the case has an open regression, or why its newest result could not be judged.",
  order: ({ series }) => (isOpen(series) ? "open" : stateOf(series)),
  cell: ({ series }) =>
    isOpen(series) ? el("span.tag.worse", "open regression") : el("span.quiet", stateOf(series)),
};

/** Only for points that are older than their machine's newest commit. */
export const measuredColumn = {
  key: "measured",
  heading: "Last measured",
  optional: true,
  help: "The commit of this result, where it is not the machine's newest.",
  order: (point) => (point.commit === point.track.newest ? null : point.commit.index),
  cell: (point) => point.commit !== point.track.newest && commitLink(point.commit, point.track),
};

export const metricColumns = metrics.map((metric) => ({
  key: metric.key,
  heading: metric.heading,
  numeric: true,
  optional: true,
  help: metric.help,
  order: (point) => point[metric.key],
  cell: (point) => metricCell(metric, point),
}));

export function countColumn(key, heading, help, tone = "") {
  const order = (row) => row[key] || null;
  return {
    key,
    heading,
    help,
    numeric: true,
    optional: true,
    order,
    cell: (row) => order(row) && el(`span.${tone}`, whole(row[key])),
  };
}

export function valueCell(point) {
  if (!point) return "";
  if (point.value != null) return quantity(point.value, point.case.unit);
  return el(
    `span.${point.status === "failed" ? "worse" : "quiet"}`,
    point.status === "ok" ? "infinite" : point.status,
  );
}

/** The colour and the word come from the sign of this very number, so they cannot disagree with it. */
export function changeCell(change, one, counts = true) {
  if (!counts || !change) return percent(change);
  const tone = toneOf(change, one);
  const word = one.unit === "seconds" ? { worse: "slower", better: "faster" }[tone] : tone;
  return el(`span.change.${tone}`, percent(change), " ", el("small", word));
}

export function toneOf(change, one) {
  return change * one.worse > 0 ? "worse" : "better";
}

function stateOf(series) {
  return series.dropped || series.track.retired ? "retired" : series.unjudged;
}

function metricCell(metric, point) {
  const text = quantity(point[metric.key], metric.unitInColumn);
  if (!metric.againstPeer || !text) return text;
  return el(
    `span.${point.loses ? "loss" : ""}`,
    text,
    " ",
    el("small", point.loses ? `loses to ${point.best_peer}` : point.best_peer),
  );
}
