// The stored history of a benchmark's series, as the content of a chart.

import { commits, metrics, pointsOf } from "lookback/catalog.js";
import { toneOf } from "lookback/columns.js";
import { percent, quantity, relativeChange } from "lookback/format.js";
import { loadData } from "lookback/load.js";

/** Resolves to a function that gives a series' points, levels, steps and marks. */
export async function loadHistories(benchmark) {
  const { table, histories } = await loadData(benchmark.page);
  return (series, { newestOnly = false } = {}) => {
    const { start, stop, ...rest } = histories[series.index];
    return { series, points: pointsOf(table, newestOnly ? stop - 1 : start, stop), ...rest };
  };
}

/** The benchmark's own value, and then the metrics that these points have. */
export function measuresOf(one, points) {
  const own = {
    key: "value",
    label: one.title || (one.unit === "seconds" ? "time" : "value"),
    unit: one.unit,
  };
  return [own, ...metrics.filter((metric) => points.some((point) => point[metric.key] != null))];
}

/** Steps and marks are those of the first history. `nameOf` tells the series apart in the key. */
export function historyContent(histories, measure, nameOf = () => "") {
  const [{ marks }] = histories;
  const alone = histories.length === 1 && measure.key === "value";
  return {
    label: measure.label,
    unit: measure.unit,
    lines: histories.map((history) => ({
      name: history.name ?? nameOf(history.series),
      points: linePoints(history, measure),
    })),
    levels: alone ? levelsOf(histories[0]) : [],
    steps: stepsOf(histories[0], measure).sort((a, b) => b.magnitude - a.magnitude),
    marks,
  };
}

function linePoints({ series, points, changes, marks }, measure) {
  const notes = Map.groupBy(
    [...marks, ...changes.map((change) => stepNote(change, series))],
    (note) => note.commit,
  );
  return points
    .filter((point) => point[measure.key] != null || point.status === "failed")
    .map(({ commit, track, [measure.key]: value, disturbed, stale }) => ({
      commit,
      track,
      value,
      text: value == null ? "failed" : quantity(value, measure.unit),
      notes: [
        ...(notes.get(commit.index) ?? []).map((note) => note.text),
        ...(disturbed ? ["the GPU was throttled or shared"] : []),
        ...(stale ? ["its check failed after the timed calls"] : []),
        ...(commit.aside ? [commit.aside] : []),
      ],
    }));
}

/** A step at either end of a history has no level of its own, and must not lie under its neighbour's. */
function levelsOf({ levels, changes }) {
  const steps = changes.filter(
    (change) => change.shape === "step" || change.shape === "unconfirmed",
  );
  return levels.map(([first, last, from, to, noise]) => {
    const inside = steps.filter((step) => step.since >= first && step.commit <= last);
    const isAfter = (step) => Math.abs(from - step.after) < Math.abs(from - step.before);
    return {
      first: inside.findLast(isAfter)?.commit ?? first,
      last: inside.find((step) => !isAfter(step))?.since ?? last,
      from,
      to,
      noise: noise ?? 0,
    };
  });
}

function stepNote(change, series) {
  const size = relativeChange(change.before, change.after);
  const worse = toneOf(size, series.case) === "worse";
  const fate = change.fixedBy != null ? `fixed at ${commits[change.fixedBy].short}` : change.state;
  return {
    commit: change.commit,
    text: worse ? `regression of ${percent(size)}, ${fate}` : `improvement of ${percent(size)}`,
  };
}

/** A step's label is the change in what is drawn: a longer time is a lower throughput. */
function stepsOf({ series, points, changes }, { key }) {
  const valueAt = (commit) => points.find((point) => point.commit.index === commit)?.[key];
  return changes.flatMap((change) => {
    const commit = change.shape === "drift" ? change.until : change.commit;
    const [before, value] =
      key === "value" ? [change.before, change.after] : [valueAt(change.since), valueAt(commit)];
    if (before == null || value == null) return [];
    return {
      commit,
      before,
      value,
      rises: value > before,
      label: percent(relativeChange(before, value)),
      magnitude: change.magnitude,
      tone: toneOf(change.after - change.before, series.case),
      sure: change.shape !== "unconfirmed",
    };
  });
}
