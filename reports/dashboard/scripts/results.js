// What one machine measured at one commit, and how two such results differ, case by case.

import { pointsOf } from "lookback/catalog.js";
import { loadData } from "lookback/load.js";
import { judge } from "lookback/verdicts.js";

const DOUBTS = {
  stale: "check fails after timing",
  impossible: "quicker than the hardware can be",
};

/** Resolves to the run's facts and its `points`, each with its `kernels` if they were stored. */
export async function loadResult(commit, track) {
  const { table, runs, kernels } = await loadData(commit.page);
  const { start, stop, ...facts } = runs[track.index];
  const limits = new Map(facts.roofline?.cases.map(({ offset, limit }) => [offset, limit]));
  const points = pointsOf(table, start, stop).map((point, offset) => ({
    ...point,
    ...kernels[start + offset],
    limit: limits.get(offset),
  }));
  return { commit, track, points, ...facts };
}

/** One row for each case of either result. Its `outcome` is a verdict, failed or uncompared. */
export function differences(first, second) {
  const [olds, news] = [first, second].map(
    (result) => new Map(result?.points.map((point) => [point.case, point])),
  );
  const ran = new Set(second.points.filter((p) => p.status === "ok").map((p) => p.case.whole));
  const rows = [...new Set([...news.keys(), ...olds.keys()])].map((one) => {
    const [before, after] = [olds.get(one), news.get(one)];
    const { series } = after ?? before;
    const broken = breakage(before, after, ran.has(one.whole));
    const failed = broken || after?.status === "failed";
    const why = failed ? broken : obstacle(before, after, first?.driver !== second.driver);
    const outcome = failed ? "failed" : why && "uncompared";
    return { ...after, series, before, after, noise: null, outcome, why };
  });
  const compared = rows.filter((row) => !row.outcome);
  judge(compared.map((row) => [row.before, row.after])).forEach((verdict, i) => {
    const row = compared[i];
    // Calls that have stopped doing the work look quick.
    const doubted = row.after.stale > row.before.stale && verdict.outcome !== "worse";
    Object.assign(row, doubted ? { outcome: "uncompared", why: DOUBTS.stale } : verdict);
  });
  return rows;
}

/** Why lookback check fails a series that did not fail outright. A test holds the two together. */
function breakage(before, after, ran) {
  if (before?.value == null || before.version !== after?.version) return "";
  if (after.status === "ok" && after.value == null) return "now infinite";
  if (after.status === "skipped") {
    const { nan } = after.case;
    return nan === "always" || (nan === "if it ran" && ran) ? "now NaN" : "";
  }
  const isNew = (flag) => after[flag] && !before[`ever_${flag}`] && !after.case.tag;
  return DOUBTS[Object.keys(DOUBTS).find(isNew)] ?? "";
}

function obstacle(before, after, otherDriver) {
  if (!before) return "new";
  if (!after) return "not run";
  if (before.value == null || after.value == null) return "no value";
  if (before.version !== after.version) return "benchmark changed";
  if (before.track !== after.track || before.epoch === after.epoch) return "";
  return otherDriver ? "new driver" : "another clock or host";
}
