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
  countColumn("worse", "Worse", "Cases with a regression that this commit caused.", "worse"),
  countColumn("perhaps", "Perhaps worse", "Cases with a regression that it may have caused."),
  countColumn("better", "Better", "Cases with an improvement that it brought.", "better"),
  countColumn("failed", "Failed", "Cases that failed.", "worse"),
  countColumn("cases", "Cases", "Cases that have a result."),
];

/** `lists` has the rows of each track, and then those of all together. */
export function render({ lists }) {
  return [
    el(
      "div.toolbar",
      searchBox("A hash, a date or a subject"),
      tracks.length > 1 &&
        select("Machine", "machine", [["", "All machines"], ...trackOptions(tracks)]),
    ),
    view(["q", "machine"], () => {
      const [matches, track] = [matcher(get("q")), findTrack(get("machine"))];
      const rows = lists
        .at(track?.index ?? -1)
        .map((row) => ({ ...row, commit: commits[row.commit], track }))
        .filter((row) => matches(commitText(row.commit)));
      return sortedTable(COLUMNS, rows, { initial: "-commit" });
    }),
  ];
}
