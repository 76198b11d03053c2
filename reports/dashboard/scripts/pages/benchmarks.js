// Every benchmark, and the newest result of every case.

import { get, view } from "lookback/address.js";
import { metrics, pointsOf, tracks } from "lookback/catalog.js";
import * as columns from "lookback/columns.js";
import { chosenTracks, machineSelect, searchBox, tabs } from "lookback/controls.js";
import { breakable, el } from "lookback/dom.js";
import { margin } from "lookback/format.js";
import { pageAddress } from "lookback/links.js";
import { loadData } from "lookback/load.js";
import { caseText, matcher, trackText } from "lookback/search.js";
import { sortedTable } from "lookback/table.js";

const FILTERS = [
  { value: "all", label: "Cases", help: "The newest result of every case.", test: () => true },
  {
    value: "open",
    label: "Open regression",
    help: "Cases with a regression that still stands.",
    test: ({ series }) => series.open,
  },
  {
    value: "losses",
    label: "Loses to a peer",
    sort: metrics.find((metric) => metric.againstPeer).key,
    help: "Another library does the case faster.",
    test: ({ series }) => series.loses && !series.dropped,
  },
  {
    value: "unjudged",
    label: "Not judged",
    help: "The newest commit could not be judged.",
    test: ({ series }) => series.unjudged && !series.dropped,
  },
];

const BENCHMARK_COLUMNS = [
  {
    key: "name",
    heading: "Benchmark",
    wide: true,
    help: "The link opens its histories and plots.",
    order: (row) => row.benchmark.name,
    cell: ({ benchmark }) =>
      el(
        "a",
        { href: pageAddress(benchmark.page, { machine: get("machine"), q: get("q") }) },
        breakable(benchmark.name),
      ),
  },
  columns.countColumn("all", "Cases", "Its cases, counted once for each machine."),
  columns.countColumn("open", "Open", "Cases with an open regression.", "worse"),
  columns.countColumn("failed", "Failed", "Cases whose newest result is a failure.", "worse"),
  columns.countColumn("losses", "Losses", "Cases that a peer does faster.", "loss"),
  {
    ...columns.noiseColumn,
    help: `${columns.noiseColumn.help} This is the median case.`,
    order: (row) => row.noise,
    cell: (row) => margin(row.noise),
  },
];

export async function render() {
  const newest = pointsOf(await loadData("newest"));
  const {
    caseColumn,
    trackColumn,
    stateColumn,
    measuredColumn,
    valueColumn,
    metricColumns,
    overallColumn,
    noiseColumn,
  } = columns;
  return [
    el(
      "div.toolbar",
      searchBox("A name, a parameter, or a size such as 2^24 or 16M"),
      tracks.length > 1 && machineSelect(),
    ),
    view(["q", "machine", "only"], () => {
      const [matches, chosen] = [matcher(get("q")), chosenTracks()];
      const points = newest.filter(
        (point) =>
          chosen.includes(point.track) &&
          matches(`${caseText(point.case)} ${trackText(point.track)}`),
      );
      const benchmarks = [...Map.groupBy(points, (point) => point.case.benchmark)].map(summary);
      const filters = FILTERS.map((filter) => ({
        ...filter,
        count: points.filter(filter.test).length,
      })).filter((filter) => filter.count || filter.value === get("only"));
      const filter = filters.find(({ value }) => value === get("only"));
      const caseColumns = [
        caseColumn,
        chosen.length > 1 && trackColumn,
        stateColumn,
        measuredColumn,
        valueColumn,
        ...metricColumns,
        overallColumn,
        noiseColumn,
      ];
      return [
        tabs("only", [{ value: "", label: "Benchmarks", count: benchmarks.length }, ...filters]),
        filter
          ? sortedTable(caseColumns, points.filter(filter.test), { initial: filter.sort ?? "case" })
          : sortedTable(BENCHMARK_COLUMNS, benchmarks, { initial: "name" }),
      ];
    }),
  ];
}

function summary([benchmark, points]) {
  const counts = Object.fromEntries(
    FILTERS.map(({ value, test }) => [value, points.filter(test).length]),
  );
  const noises = points
    .map(columns.noiseColumn.order)
    .filter(Boolean)
    .sort((a, b) => a - b);
  return {
    benchmark,
    ...counts,
    failed: points.filter((point) => point.status === "failed").length,
    noise: noises[noises.length >> 1],
  };
}
