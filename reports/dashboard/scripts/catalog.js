// What every page knows: the commits, machines, cases and metrics, which the other data refers to by number.

import { loadData } from "lookback/load.js";

const catalog = await loadData("catalog");

export const {
  commits,
  tracks,
  benchmarks,
  cases,
  series,
  metrics,
  resources,
  scales,
  rule,
  tie,
  hostBound,
} = catalog;

for (const list of [commits, tracks, benchmarks, cases, series]) {
  list.forEach((item, index) => (item.index = index));
}
for (const track of tracks) {
  track.commits = track.commits.map((index) => commits[index]);
  track.places = new Map(track.commits.map((commit, place) => [commit, place]));
  track.newest = commits[track.newest];
}
for (const one of cases) {
  one.benchmark = benchmarks[one.benchmark];
  one.whole = cases[one.whole];
  one.name = one.label ? `${one.row}(${one.label})` : one.row;
}
for (const one of series) {
  one.track = tracks[one.track];
  one.case = cases[one.case];
}
// A case may have several series, such as its time and its memory. The main one has no `tag`.
for (const own of Map.groupBy(
  series,
  (one) => `${one.case.whole.index} ${one.track.index}`,
).values()) {
  own.sort((a, b) => Boolean(a.case.tag) - Boolean(b.case.tag));
  for (const one of own) one.family = own;
}

/** One of these rows for each case on each machine: its main series', with the others `beside` it. */
export function byCase(rows, place = ({ series }) => series.family.indexOf(series)) {
  return [...Map.groupBy(rows, (row) => row.series.family).values()].map((own) => {
    const [first, ...beside] = own.toSorted((a, b) => place(a) - place(b));
    return { ...first, beside };
  });
}

/** Rows `start` to `stop` of a table of points, as objects. A column may be one value for all. */
export function pointsOf(table, start = 0, stop = table.length) {
  return Array.from({ length: stop - start }, (_, offset) => {
    const point = {};
    for (const [name, column] of Object.entries(table.columns))
      point[name] = Array.isArray(column) ? column[start + offset] : column;
    const one = series[point.series];
    return Object.assign(point, {
      series: one,
      case: one.case,
      track: one.track,
      commit: commits[point.commit],
    });
  });
}

/** How many cases these series are. A case counts once, with however many series and machines. */
export function countCases(some) {
  return new Set(some.map((one) => one.case.whole)).size;
}

/** By its hash or label, or by the start of one. */
export function findCommit(name) {
  const starting = name ? commits.filter((commit) => commit.id.startsWith(name.toLowerCase())) : [];
  return (
    commits.find(({ key, id }) => key === name || id === name) ??
    (starting.length === 1 ? starting[0] : undefined)
  );
}

export function findTrack(name) {
  return tracks.find((track) => track.name === name);
}

/** The track to show when none was chosen: one in service, with the longest history. */
export function mainTrack(among) {
  return among.toSorted((a, b) => a.retired - b.retired || b.commits.length - a.commits.length)[0];
}
