// What one machine measured at one commit, and how two such results differ, case by case.

import { cardMargin, pointsOf } from "lookback/catalog.js";
import { toneOf } from "lookback/columns.js";
import { relativeChange } from "lookback/format.js";
import { loadData } from "lookback/load.js";

/** Resolves to the run's facts and its `points`, each with its `kernels` if they were stored. */
export async function loadResult(commit, track) {
  const { table, runs, kernels } = await loadData(commit.page);
  const { start, stop, ...facts } = runs[track.index];
  const points = pointsOf(table, start, stop).map((point, offset) => ({
    ...point,
    ...kernels[start + offset],
  }));
  return { commit, track, points, ...facts };
}

/** One row for each case of either result. Its `outcome` is worse, better, same, failed or uncompared. */
export function differences(first, second) {
  const [olds, news] = [first, second].map(
    (result) => new Map(result?.points.map((point) => [point.case, point])),
  );
  return [...new Set([...news.keys(), ...olds.keys()])].map((one) => {
    const [before, after] = [olds.get(one), news.get(one)];
    return {
      ...after,
      series: (after ?? before).series,
      before,
      after,
      ...difference(before, after),
    };
  });
}

/** The margins are the analysis's own. Nothing here estimates noise. */
function difference(before, after) {
  if (after?.status === "failed") return { outcome: "failed" };
  const why = obstacle(before, after);
  if (why) return { outcome: "uncompared", why };
  const change = relativeChange(before.value, after.value);
  const otherCard =
    before.track.machine !== after.track.machine ||
    (before.card !== after.card && Math.min(before.card, after.card) >= 0);
  const noise = Math.hypot(
    ...[before, after].flatMap((point) => [point.series.margin, otherCard ? cardMargin : 0]),
  );
  // Noise is a ratio either way, so that swapping the two sides swaps the outcome and no more.
  const isRatio = before.value > 0 && after.value > 0;
  const distance = Math.abs(isRatio ? Math.log1p(change) : change);
  const counts = distance > noise && Math.expm1(distance) >= after.case.threshold;
  const shown = isRatio ? Math.abs(Math.expm1(change < 0 ? -noise : noise)) : noise;
  const outcome = counts ? toneOf(change, after.case) : "same";
  // Calls that have stopped doing the work look quick.
  if (outcome !== "worse" && after.stale > before.stale)
    return { outcome: "uncompared", why: "check fails after timing" };
  return { outcome, change, noise: shown, distance };
}

function obstacle(before, after) {
  if (!before) return "new";
  if (!after) return "not run";
  if (before.value == null || after.value == null) return "no value";
  if (before.version !== after.version) return "benchmark changed";
  return before.track === after.track && before.epoch !== after.epoch ? "new driver" : "";
}
