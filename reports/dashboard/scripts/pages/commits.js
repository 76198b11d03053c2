// Every measured commit, newest first.

import { get, view } from "lookback/address.js";
import { commits, findTrack, tracks } from "lookback/catalog.js";
import { countColumn } from "lookback/columns.js";
import { searchBox, select, trackOptions } from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { percent } from "lookback/format.js";
import { commitLink } from "lookback/links.js";
import { commitText, matcher } from "lookback/search.js";
import { sortedTable } from "lookback/table.js";

const COLUMNS = [
  {
    key: "commit",
    heading: "Commit",
    wide: true,
    help: "In the order of the history. The link opens all of its results.",
    order: (row) => row.commit.index,
    cell: ({ commit, track }) => [
      commitLink(commit, track),
      " ",
      commit.subject,
      commit.aside && [" ", el("span.tag", { title: commit.aside }, "outside the history")],
    ],
  },
  {
    key: "date",
    heading: "Date",
    help: "The commit's date, in UTC.",
    order: (row) => row.commit.day,
    cell: (row) => el("span.day", row.commit.day),
  },
  {
    key: "suite",
    heading: "Whole suite",
    numeric: true,
    optional: true,
    help: "The geometric mean of all cases' changes since the machine's commit before, noise included. Plus is worse.",
    order: (row) => row.suite,
    cell: (row) => percent(row.suite),
  },
  countColumn(
    "worse",
    "Worse",
    "Cases with a confirmed step for the worse at this commit.",
    "worse",
  ),
  countColumn(
    "better",
    "Better",
    "Cases with a confirmed step for the better at this commit.",
    "better",
  ),
  countColumn("failed", "Failed", "Cases that failed.", "worse"),
  countColumn("cases", "Cases", "Results that were stored, on all the machines chosen."),
];

/** `runs` has a row for each commit on each machine. */
export function render({ runs }) {
  return [
    el(
      "div.toolbar",
      searchBox("A hash, a date or a subject"),
      tracks.length > 1 &&
        select("Machine", "machine", [["", "All machines"], ...trackOptions(tracks)]),
    ),
    view(["q", "machine"], () => {
      const [matches, track] = [matcher(get("q")), findTrack(get("machine"))];
      const kept = runs.filter(
        (run) => (!track || run.track === track.index) && matches(commitText(commits[run.commit])),
      );
      const rows = [...Map.groupBy(kept, (run) => run.commit)].map(([index, own]) => ({
        commit: commits[index],
        track,
        ...total(own),
      }));
      return sortedTable(COLUMNS, rows, { initial: "-commit" });
    }),
  ];
}

function total(runs) {
  const sum = (key) => runs.reduce((amount, run) => amount + run[key], 0);
  const moves = runs.filter((run) => run.suite != null).map((run) => Math.log1p(run.suite));
  const suite = moves.length ? Math.expm1(moves.reduce((a, b) => a + b) / moves.length) : null;
  return {
    suite,
    worse: sum("worse"),
    better: sum("better"),
    failed: sum("failed"),
    cases: sum("cases"),
  };
}
