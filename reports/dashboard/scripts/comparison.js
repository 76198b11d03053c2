// The table of two results side by side, for a commit's page and for the page that compares.

import { get, set, view } from "lookback/address.js";
import {
  besideLine,
  caseColumn,
  changeCell,
  metricColumns,
  noiseColumn,
  valueCell,
  valueColumn,
} from "lookback/columns.js";
import { byCase, hostBound } from "lookback/catalog.js";
import { tabs } from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { exportButtons } from "lookback/export.js";
import { count, margin, percent, whole } from "lookback/format.js";
import { kernelComparison, kernelTable } from "lookback/kernels.js";
import { caseLink } from "lookback/links.js";
import { differences } from "lookback/results.js";
import { caseText, matcher, trackText } from "lookback/search.js";
import { sortedTable } from "lookback/table.js";

const FILTERS = [
  { value: "worse", label: "Worse", help: "Worse by more than the noise and the threshold." },
  { value: "better", label: "Better", help: "Better by more than the noise and the threshold." },
  {
    value: "same",
    label: "Same",
    help: "There is no sign of a change that counts.",
  },
  { value: "noisy", label: "Too noisy", help: "The two values cannot tell whether it changed." },
  { value: "failed", label: "Failed", help: "The case failed, or its value can no longer be right." },
  {
    value: "uncompared",
    label: "Not compared",
    help: "One side has no value, or the two were measured differently.",
  },
  {
    value: "host",
    label: "Limited by the host",
    help: hostBound,
    test: (row) => row.host_bound,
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
    help: "After against Before. It is coloured only where lookback check calls it slower or faster.",
    order: (row) => row.change,
    cell: (row) =>
      row.why
        ? el(row.outcome === "failed" ? "span.worse" : "span.quiet", row.why)
        : [
            changeCell(row.change, row.series.case, isFirm(row)),
            row.outcome === "noisy" && [" ", el("small.quiet", "noisy")],
          ],
  },
  { ...noiseColumn, order: (row) => row.noise, cell: (row) => margin(row.noise) },
];

const limitColumn = {
  key: "limit",
  heading: "Limited by",
  optional: true,
  help: "The roof that the case comes near, or the host if that cannot keep the GPU busy.",
  order: (row) => row.limit,
  cell: (row) => row.limit,
};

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
  const all = byCase(differences(first, second).filter((row) => row.after || !onlySecond))
    .map((row) => ({ ...row, verdict: verdictOf(row) }))
    .sort(worstFirst);
  const columns = [
    { ...caseColumn, cell: (row) => [caseLink(row.series), besideLine(row, besideChange)] },
    ...(first ? changeColumns : [valueColumn]),
    ...(withMetrics ? [...metricColumns, limitColumn] : []),
    kernelsColumn,
  ];
  return view(["q", "only"], () => {
    const matches = matcher(get("q"));
    const rows = all.filter((row) =>
      seriesOf(row).some((one) =>
        matches(`${caseText(one.series.case)} ${trackText(one.series.track)}`, wordsOf(one)),
      ),
    );
    const filters = FILTERS.map((filter) => {
      const kept = rows.filter(filter.test ?? ((row) => row.verdict === filter.value));
      return { ...filter, kept, count: kept.length };
    }).filter(
      (filter) =>
        (filter.count && (first || filter.value !== "uncompared")) || filter.value === get("only"),
    );
    const shown = filters.find((filter) => filter.value === get("only"))?.kept ?? rows;
    return [
      first &&
        el(
          "p.actions.overall",
          el("span", overall(rows)),
          exportButtons(`${first.commit.short}-${second.commit.short}`, shown.flatMap(seriesOf)),
        ),
      tabs("only", [{ value: "", label: "All", count: rows.length }, ...filters]),
      sortedTable(columns, shown, {
        keys: ["kernels"],
        mustShow: isOpen,
        detail,
        mark: (row) => `is-${row.verdict}`,
      }),
    ];
  });
}

/** Only times count in the mean where there are any, as in the trend of the suite. */
function overall(rows) {
  const ratios = rows.filter((row) => row.change != null && row.before.value > 0 && row.value > 0);
  const times = ratios.filter((row) => row.case.unit === "seconds");
  const counted = times.length ? times : ratios;
  const harm = (row) => row.case.worse * Math.log(row.value / row.before.value);
  const mean = Math.expm1(counted.reduce((sum, row) => sum + harm(row), 0) / counted.length);
  const [worse, better] = ["worse", "better"].map((outcome) =>
    whole(rows.filter((row) => row.verdict === outcome).length),
  );
  const what = times.length ? count(times.length, "time") : count(ratios.length, "value");
  return [
    counted.length > 0 && [
      el("b", `Overall ${percent(mean)}`),
      `, the geometric mean of ${what}, where plus is worse. `,
    ],
    `${worse} worse, ${better} better.`,
  ];
}

function seriesOf(row) {
  return [row, ...row.beside];
}

/** A case is as its worst series is. Only its main series can call it the same, or noisy. */
function verdictOf(row) {
  const has = (outcome) => seriesOf(row).some((one) => one.outcome === outcome);
  return ["failed", "worse", "better"].find(has) ?? row.outcome;
}

function besideChange(row) {
  if (row.outcome === "failed" && row.why) return el("span.worse", row.why);
  if (!isFirm(row)) return row.after && row.value !== 0 && valueCell(row.after);
  return [valueCell(row.after), " ", changeCell(row.change, row.series.case)];
}

function wordsOf({ kernels = [], series, status, outcome, why, limit }) {
  return [...kernels.map(({ name }) => name), series.peers, status, outcome, why, limit].join(" ");
}

function isFirm(row) {
  return row.outcome === "worse" || row.outcome === "better";
}

function isOpen(row) {
  return Boolean(row.kernels) && get("kernels") === row.case.name;
}

function detail(row) {
  if (!isOpen(row)) return null;
  const comparable = row.before?.kernels && row.before.allKernels === row.allKernels;
  return comparable ? kernelComparison(row.before.kernels, row.kernels) : kernelTable(row.kernels);
}

/** What changed comes first, and the rest in the order of the sweep. */
function worstFirst(a, b) {
  const rank = (row) => ({ failed: 0, worse: 1, better: 2, uncompared: 4 })[row.verdict] ?? 3;
  const distance = (row) =>
    Math.max(
      0,
      ...seriesOf(row)
        .filter(isFirm)
        .map((one) => one.distance),
    );
  const further = distance(b) - distance(a);
  return rank(a) - rank(b) || further || caseColumn.order(a) - caseColumn.order(b);
}
