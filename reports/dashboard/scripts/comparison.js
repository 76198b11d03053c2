// The table of two results side by side, for a commit's page and for the page that compares.

import { get, set, view } from "lookback/address.js";
import {
  caseColumn,
  changeCell,
  metricColumns,
  noiseColumn,
  valueCell,
  valueColumn,
} from "lookback/columns.js";
import { tabs } from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { margin } from "lookback/format.js";
import { kernelComparison, kernelTable } from "lookback/kernels.js";
import { differences } from "lookback/results.js";
import { caseText, matcher } from "lookback/search.js";
import { sortedTable } from "lookback/table.js";

const FILTERS = [
  { value: "worse", label: "Worse", help: "Worse by more than the noise and the threshold." },
  { value: "better", label: "Better", help: "Better by more than the noise and the threshold." },
  {
    value: "same",
    label: "Within noise",
    help: "The change is smaller than the noise, or than the threshold.",
  },
  { value: "failed", label: "Failed", help: "The case failed." },
  {
    value: "uncompared",
    label: "Not compared",
    help: "One side has no value, or the two were measured differently.",
  },
  {
    value: "losses",
    label: "Loses to a peer",
    help: "Another library does the case faster.",
    test: (row) => row.loses,
  },
];

const changeColumns = [
  {
    key: "before",
    heading: "Before",
    numeric: true,
    help: "The value that is compared with.",
    order: (row) => row.before?.value,
    cell: (row) => valueCell(row.before),
  },
  { ...valueColumn, heading: "After", cell: (row) => valueCell(row.after) },
  {
    key: "change",
    heading: "Change",
    numeric: true,
    help: "After against Before. It is coloured, and has a word, only where it exceeds both the noise and the case's threshold.",
    order: (row) => row.change,
    cell: (row) =>
      row.why
        ? el("span.quiet", row.why)
        : changeCell(row.change, row.series.case, row.outcome !== "same"),
  },
  { ...noiseColumn, order: (row) => row.noise, cell: (row) => margin(row.noise) },
];

const kernelsColumn = {
  key: "kernels",
  heading: "Kernels",
  numeric: true,
  optional: true,
  help: "How many kernels one call launches. The button lists them.",
  order: (row) => row.kernels?.length,
  cell: (row) =>
    row.kernels &&
    el(
      "button.link",
      {
        id: `kernels-${row.series.index}`,
        "aria-expanded": String(isOpen(row)),
        "aria-label": `Kernels of ${row.case.name}`,
        onclick: () => set({ kernels: isOpen(row) ? "" : row.case.name }),
      },
      String(row.kernels.length),
    ),
};

/** `first` may be missing, and then only `second` is listed. */
export function comparison(first, second, { withMetrics = false, onlySecond = false } = {}) {
  const all = differences(first, second)
    .filter((row) => row.after || !onlySecond)
    .sort(worstFirst);
  const columns = [
    caseColumn,
    ...(first ? changeColumns : [valueColumn]),
    ...(withMetrics ? metricColumns : []),
    kernelsColumn,
  ];
  return view(["q", "only"], () => {
    const matches = matcher(get("q"));
    const rows = all.filter((row) => matches(caseText(row.series.case)));
    const filters = FILTERS.map((filter) => {
      const kept = rows.filter(filter.test ?? ((row) => row.outcome === filter.value));
      return { ...filter, kept, count: kept.length };
    }).filter(
      (filter) =>
        (filter.count && (first || filter.value !== "uncompared")) || filter.value === get("only"),
    );
    const shown = filters.find((filter) => filter.value === get("only"))?.kept ?? rows;
    return [
      tabs("only", [{ value: "", label: "All", count: rows.length }, ...filters]),
      sortedTable(columns, shown, {
        keys: ["kernels"],
        mustShow: isOpen,
        detail,
        mark: (row) => `is-${row.outcome}`,
      }),
    ];
  });
}

function isOpen(row) {
  return Boolean(row.kernels) && get("kernels") === row.case.name;
}

function detail(row) {
  if (!isOpen(row)) return null;
  const comparable = row.before?.kernels && row.before.allKernels === row.allKernels;
  return comparable ? kernelComparison(row.before.kernels, row.kernels) : kernelTable(row.kernels);
}

function worstFirst(a, b) {
  const rank = (row) => ["failed", "worse", "better", "same", "uncompared"].indexOf(row.outcome);
  return (
    rank(a) - rank(b) ||
    (a.outcome === "worse" || a.outcome === "better" ? b.distance - a.distance : 0)
  );
}
