// Every machine and environment that has results.

import { tracks } from "lookback/catalog.js";
import { countColumn } from "lookback/columns.js";
import { el } from "lookback/dom.js";
import { commitLink, overviewAddress, trackKey } from "lookback/links.js";
import { sortedTable } from "lookback/table.js";

const text = (key, heading, help) => ({
  key,
  heading,
  help,
  optional: true,
  order: (row) => row[key],
  cell: (row) => row[key],
});

const COLUMNS = [
  {
    key: "label",
    heading: "Machine",
    wide: true,
    order: (row) => row.label,
    help: "What the other pages call it: its GPU, where that is known. The link opens its own overview.",
    cell: (row) => [
      el("a", { href: overviewAddress({ machine: trackKey(row) }) }, row.label),
      row.retired && [" ", el("span.tag", "retired")],
    ],
  },
  text("machine", "Stored as", "Its name in the results and in results.csv."),
  text("env", "Environment", "asv's name for the Python environment."),
  {
    key: "newest",
    heading: "Newest",
    help: "The newest commit that it measured.",
    order: (row) => row.newest.index,
    cell: (row) => [
      commitLink(row.newest, tracks[row.index]),
      " ",
      el("span.quiet.day", row.newest.day),
    ],
  },
  countColumn("cards", "Cards", "The physical GPUs that its results came from, where they say."),
  countColumn("measured", "Commits", "The commits that it measured."),
  countColumn("cases", "Cases", "The cases that it runs, or ran when it retired."),
  countColumn("open", "Open", "The open regressions that it has seen.", "worse"),
];

export function render({ counts }) {
  const rows = tracks.map((track) => ({
    ...track,
    ...counts[track.index],
    measured: track.commits.length,
  }));
  return sortedTable(COLUMNS, rows, { initial: "-newest" });
}
