// Every benchmark, and the newest result of every case.

import { get, view } from "lookback/address.js";
import { byCase, countCases, hostBound, metrics, pointsOf, tracks } from "lookback/catalog.js";
import * as columns from "lookback/columns.js";
import { chosenTracks, machineSelect, searchBox, tabs } from "lookback/controls.js";
import { breakable, el } from "lookback/dom.js";
import { margin } from "lookback/format.js";
import { pageAddress } from "lookback/links.js";
import { loadData } from "lookback/load.js";
import { seriesMatcher } from "lookback/search.js";
import { sortedTable } from "lookback/table.js";

const FILTERS = [
  { value: "all", label: "Cases", help: "The newest result of every case.", test: () => true },
  {
    value: "open",
    label: "Still worse",
    help: "Cases with a regression that still stands.",
    test: ({ series }) => columns.isOpen(series),
  },
  {
    value: "losses",
    label: "Loses to a peer",
    sort: metrics.find((metric) => metric.againstPeer).key,
    help: "Another library does the case faster.",
    test: ({ series }) => series.loses && !series.dropped,
  },
  {
    value: "host",
    label: "Limited by the host",
    help: hostBound,
    test: (point) => point.host_bound && !point.series.dropped,
  },
  {
    value: "unjudged",
    label: "Not judged",
    help: "The newest commit could not be judged.",
    test: ({ series }, judged) => series.unjudged && !series.dropped && !judged.has(series.case),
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
  columns.countColumn("all", "Cases", "Its cases, on any of the machines chosen."),
  columns.countColumn("regressions", "Open", "The open regressions in its cases.", "worse"),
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
  const newest = byCase(pointsOf(await loadData("newest")));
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
      searchBox("A name, a size such as 2^24, a kernel, a peer or a status"),
      tracks.length > 1 && machineSelect(),
    ),
    view(["q", "machine", "only"], () => {
      const [matches, chosen] = [seriesMatcher(get("q")), chosenTracks(get("q"))];
      const points = newest.filter(
        (point) => chosen.includes(point.track) && point.series.family.some((one) => matches(one)),
      );
      const benchmarks = [...Map.groupBy(points, (point) => point.case.benchmark)].map(summary);
      const filters = FILTERS.map((filter) => ({
        ...filter,
        count: casesIn(kept(points, filter)),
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
          ? sortedTable(caseColumns, kept(points, filter), { initial: filter.sort ?? "case" })
          : sortedTable(BENCHMARK_COLUMNS, benchmarks, { initial: "name" }),
      ];
    }),
  ];
}

/** A case that any of the machines could judge is judged. */
function kept(points, { test }) {
  const judged = new Set(points.filter(({ series }) => !series.unjudged).map((one) => one.case));
  return points.filter((point) => test(point, judged));
}

function casesIn(points) {
  return countCases(points.map((point) => point.series));
}

function summary([benchmark, points]) {
  const counts = Object.fromEntries(
    FILTERS.map((filter) => [filter.value, casesIn(kept(points, filter))]),
  );
  const noises = points
    .map(columns.noiseColumn.order)
    .filter(Boolean)
    .sort((a, b) => a - b);
  return {
    benchmark,
    ...counts,
    regressions: new Set(points.flatMap((point) => point.series.family.flatMap((one) => one.open)))
      .size,
    failed: casesIn(
      points.filter(
        ({ series }) => series.family.some((one) => one.status === "failed") && !series.dropped,
      ),
    ),
    noise: noises[noises.length >> 1],
  };
}
