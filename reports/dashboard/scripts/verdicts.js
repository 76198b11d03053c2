// The verdict on two stored values, as reports/analysis/pairs.py gives it. There are too many pairs
// to judge beforehand, so each value comes with its margins, and a test holds the two together.

import { rule } from "lookback/catalog.js";
import { relativeChange } from "lookback/format.js";

/** For each pair of points: its `outcome` (worse, better, same or noisy) and its `noise`. */
export function judge(pairs) {
  const differences = pairs.map(([before, after]) => difference(before, after));
  const kindOf = ({ after }) => `${after.case.unit} ${after.case.tag}`;
  const unanimous = new Set(
    [...Map.groupBy(differences, kindOf)]
      .filter(([, own]) => own.length >= rule.unanimousCases)
      .filter(([, own]) => own.every(({ harm }) => harm > rule.unanimousSize))
      .map(([kind]) => kind),
  );
  return differences.map((one) => verdict(one, unanimous.has(kindOf(one))));
}

function difference(before, after) {
  const values = [before.value, after.value];
  const typical =
    after.typical || (Math.min(...values) > 0 ? 0 : Math.max(...values.map(Math.abs)) || 1);
  const [from, to] = values.map((value) => (typical ? value / typical : Math.log(value)));
  const [first, second] = [before, after].map(({ track, commit }) => track.places.get(commit));
  const apart = before.track === after.track ? Math.abs(second - first) : Infinity;
  const wandered = Math.sqrt(Math.min(apart / rule.wanderCommits, 1));
  const otherCard =
    before.track.machine !== after.track.machine ||
    (before.card !== after.card && Math.min(before.card, after.card) >= 0);
  const card = otherCard && after.case.unit !== "bytes" ? rule.cardMargin : 0;
  const margin = Math.hypot(
    ...[before, after].flatMap((p) => [p.noise, p.wander * wandered, card]),
  );
  return { before, after, typical, margin, harm: (to - from) * after.case.worse };
}

function verdict({ before, after, typical, margin, harm }, unanimous) {
  const [size, { threshold }] = [Math.abs(harm), after.case];
  const change = relativeChange(before.value, after.value);
  let stray = Math.max(before.stray, after.stray);
  if (unanimous && !before.learnt && !after.learnt)
    [margin, stray] = [Math.min(margin, rule.unanimousSize), 0];
  const counts = Math.abs(change) >= threshold - rule.rounding;
  const suggestive = counts && size > rule.suggestiveShare * margin;
  const vague =
    size > 0 && margin > Math.max((rule.ruledOut - size) / rule.suggestiveShare, threshold);
  let outcome = suggestive || vague ? "noisy" : "same";
  if (counts && size > margin) outcome = harm > 0 ? "worse" : "better";
  if (outcome !== "same" && size <= stray) [outcome, margin] = ["noisy", Math.max(margin, stray)];
  const [worse, better] = harm > 0 ? [after, before] : [before, after];
  if (outcome !== "same" && worse.disturbed > better.disturbed) outcome = "noisy";
  const noise = typical
    ? (margin * typical) / Math.abs(before.value)
    : Math.abs(Math.expm1(change < 0 ? -margin : margin));
  return { outcome, change, noise: noise < rule.widest ? noise : null, distance: size };
}
