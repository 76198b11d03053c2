// One benchmark: the live history of any of its cases, and where they all stand now.

import { get, set, view, watch } from "lookback/address.js";
import { levelColumns } from "lookback/cards.js";
import { commits, findTrack, mainTrack, series as allSeries } from "lookback/catalog.js";
import { chart } from "lookback/chart.js";
import * as columns from "lookback/columns.js";
import { checkbox, searchBox, select, trackOptions, unknown } from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { historyContent, loadHistories, measuresOf } from "lookback/history.js";
import { kernelTable } from "lookback/kernels.js";
import { commitLink, compareAddress, seriesAddress } from "lookback/links.js";
import { peerHistories, peerTable } from "lookback/peers.js";
import { loadResult } from "lookback/results.js";
import { caseText, matcher } from "lookback/search.js";
import { sortedTable } from "lookback/table.js";

const RECENT = [20, 50, 200]; // commits
const SHAPES = { drift: "slow drift", vague: "commit unsure" };

export async function render({ benchmark }) {
  const own = allSeries.filter((one) => one.case.benchmark.index === benchmark);
  const historyOf = await loadHistories(own[0].case.benchmark);
  const chosen = () => choose(own);
  const sweeps = document.getElementById("plots");
  watch(sweeps, ["case", "machine"], () => {
    for (const part of sweeps.children)
      part.hidden = Number(part.dataset.track) !== chosen().track.index;
  });
  const several = new Set(own.map((one) => one.case)).size > 1;
  return [
    view(["case", "machine", "metric", "over", "log", "outliers"], () =>
      explorer(own, chosen(), historyOf),
    ),
    view(["case", "machine"], () => details(historyOf(chosen()))),
    el("h2", "Newest results"),
    several &&
      el(
        "div.toolbar",
        searchBox("A parameter, or a size such as 2^24 or 16M"),
        own.some((one) => one.loses) && checkbox("Only losses to a peer", "losses"),
      ),
    view(["case", "machine", "q", "losses"], () => caseTable(own, chosen(), historyOf)),
  ];
}

/** The series that the address names, or else the one that most needs a look. */
function choose(own) {
  const narrow = (list, test) => (list.some(test) ? list.filter(test) : list);
  let list = narrow(own, (one) => one.case.key === get("case") && Boolean(get("case")));
  list = narrow(list, (one) => one.track === findTrack(get("machine")));
  list = narrow(list, (one) => !one.track.retired);
  list = narrow(list, (one) => one.open);
  const track = mainTrack(list.map((one) => one.track));
  return list
    .filter((one) => one.track === track)
    .reduce((a, b) => (b.results >= a.results ? b : a));
}

function explorer(own, series, historyOf) {
  const cases = [...new Set(own.map((one) => one.case))];
  const siblings = own.filter((one) => one.case === series.case);
  const peers = peerHistories(historyOf(series));
  const overlays = overlaysOf(own, series).filter((overlay) => overlay.series.length > 1);
  if (peers.length)
    overlays.push({ key: "peers", label: "its peers", series: [], nameOf: () => "ours" });
  const overlay = overlays.find(({ key }) => key === get("over"));
  const histories = [series, ...(overlay?.series ?? []).filter((one) => one !== series)].map(
    (one) => historyOf(one),
  );
  const ofPeers = overlay?.key === "peers";
  if (ofPeers) histories.push(...peers);
  // Peers have times and nothing else.
  const measures = measuresOf(
    series.case,
    ofPeers ? [] : histories.flatMap((history) => history.points),
  );
  const measure = measures.find(({ key }) => key === get("metric")) ?? measures[0];
  const content = () => ({
    ...historyContent(histories, measure, overlay?.nameOf),
    log: Boolean(get("log")),
    outliers: Boolean(get("outliers")),
  });
  const measured = historyOf(series).points.map((point) => point.commit);
  // Choosing one of case and machine must not let the other drift to a new default.
  const also = { case: series.case.key, machine: siblings.length > 1 ? series.track.name : "" };
  return [
    unknown("case", "case", series.case.key === get("case")),
    unknown("result of this case on", "machine", series.track.name === get("machine")),
    el(
      "div.toolbar",
      cases.length > 1 &&
        select(
          "Case",
          "case",
          cases.map((one) => [one.key, one.label || "no parameters"]),
          { chosen: series.case.key, also },
        ),
      columns.trackColumn &&
        select("Machine", "machine", trackOptions(siblings.map((one) => one.track)), {
          chosen: series.track.name,
          also,
        }),
      measures.length > 1 &&
        select(
          "Show",
          "metric",
          measures.map(({ key, label }, i) => [i ? key : "", label]),
        ),
      overlays.length > 0 &&
        select("Lay over", "over", [
          ["", "nothing"],
          ...overlays.map(({ key, label }) => [key, label]),
        ]),
      measured.length > RECENT[0] && rangeSelect(measured),
    ),
    el(
      "div.panel.tall",
      el("h2", series.case.label),
      chart(`History of ${series.case.name}`, "zoom", content),
    ),
    el(
      "div.toolbar",
      checkbox("Log scale", "log"),
      checkbox("Fit outliers", "outliers"),
      el(
        "span.quiet.hint",
        "Drag across the plot to zoom. Point at a result to read it, and click to open its commit.",
      ),
    ),
  ];
}

/** Machines, and each parameter with the others held as they are. */
function overlaysOf(own, { case: chosen, track }) {
  const alike = own.filter(
    (one) => one.track === track && one.case.values.length === chosen.values.length,
  );
  const machines = own.filter((one) => one.case === chosen).sort((a, b) => b.results - a.results);
  const inService = machines.filter((one) => !one.track.retired || one.track === track);
  const nameOf = (one) => one.track.label;
  return [
    { key: "machines", label: "other machines", series: inService, nameOf },
    {
      key: "all-machines",
      label: "retired machines too",
      series: machines.length > inService.length ? machines : [],
      nameOf,
    },
    ...chosen.values.map((_, axis) => {
      const name = chosen.names[axis] ?? `parameter ${axis + 1}`;
      return {
        key: `each ${name}`,
        label: `each ${name}`,
        nameOf: (one) => `${name}=${one.case.values[axis]}`,
        series: alike.filter((one) =>
          one.case.values.every((value, other) => other === axis || value === chosen.values[other]),
        ),
      };
    }),
  ];
}

/** Zooming for those who cannot drag. */
function rangeSelect(measured) {
  const recent = RECENT.filter((size) => size < measured.length).map((size) => [
    `${measured.at(-size).key}..`,
    `newest ${size}`,
  ]);
  return view(["zoom"], () => {
    const dragged =
      get("zoom") && !recent.some(([value]) => value === get("zoom"))
        ? [[get("zoom"), "zoomed"]]
        : [];
    return select("Commits", "zoom", [["", "all"], ...recent, ...dragged]);
  });
}

async function details(history) {
  const { series, points, changes } = history;
  const { track } = series;
  const newest = points.at(-1).commit;
  const kernels =
    series.hasKernels &&
    (await loadResult(newest, track)).points.find((point) => point.series === series).kernels;
  const state = (change) => [
    change.fixedBy != null ? ["fixed at ", commitLink(commits[change.fixedBy])] : change.state,
    change.reason && `: ${change.reason}`,
  ];
  const changeColumns = [
    {
      key: "commit",
      heading: "Commit",
      wide: true,
      help: "The first commit that this machine measured at the new level.",
      order: (change) => change.commit,
      cell: ({ commit, shape }) => [
        commitLink(commits[commit], track),
        " ",
        commits[commit].subject,
        " ",
        el("span.quiet.day", commits[commit].day, SHAPES[shape] && `, ${SHAPES[shape]}`),
      ],
    },
    {
      key: "state",
      heading: "State",
      help: "Whether a regression is open, fixed or accepted.",
      optional: true,
      order: (change) => (change.state === "faster" ? "" : change.state),
      cell: (change) =>
        change.state !== "faster" && (change.state === "retired" ? "open" : state(change)),
    },
    ...levelColumns,
    {
      key: "compare",
      heading: "Compare",
      numeric: true,
      help: "All cases at the commits on either side of the change.",
      order: (change) => change.commit,
      cell: (change) =>
        el(
          "a",
          {
            href: compareAddress(
              track,
              commits[change.since],
              commits[change.shape === "step" ? change.commit : change.until],
            ),
          },
          "all cases",
        ),
    },
  ];
  return [
    series.case.direction && el("p.quiet", series.case.direction),
    changes.length > 0 && [
      el("h2", "Changes of this case"),
      sortedTable(
        changeColumns,
        changes.map((change) => ({ ...change, series })),
        { name: "changes", initial: "-commit" },
      ),
    ],
    peerTable(history),
    kernels && [
      el("h2", "Kernels of one call, at ", commitLink(newest, track)),
      kernelTable(kernels),
    ],
  ];
}

function caseTable(own, chosen, historyOf) {
  const matches = matcher(get("q"));
  const single = own.every((one) => one.case === chosen.case);
  const rows = own
    .filter(
      (one) =>
        (single || one.track === chosen.track) &&
        matches(caseText(one.case)) &&
        (one.loses || !get("losses")),
    )
    .map((one) => historyOf(one, { newestOnly: true }).points[0]);
  const pick = (series, text) =>
    el(
      "a",
      {
        href: seriesAddress(series),
        "aria-current": series === chosen && "true",
        onclick: (event) => {
          if (event.ctrlKey || event.metaKey) return;
          event.preventDefault();
          set({ case: series.case.key, machine: columns.trackColumn ? series.track.name : "" });
          scrollTo(0, 0);
        },
      },
      text,
    );
  // With one case, the machines are what there is to choose among.
  const first =
    single && columns.trackColumn
      ? {
          ...columns.trackColumn,
          wide: true,
          cell: ({ series }) =>
            pick(series, series.track.label + (series.track.retired ? " (retired)" : "")),
        }
      : {
          ...columns.caseColumn,
          help: "The parameters. The link shows the case's history above.",
          cell: ({ series }) => pick(series, series.case.label || "no parameters"),
        };
  const { stateColumn, measuredColumn, valueColumn, metricColumns, overallColumn, noiseColumn } =
    columns;
  return sortedTable(
    [first, stateColumn, measuredColumn, valueColumn, ...metricColumns, overallColumn, noiseColumn],
    rows,
    { mark: (point) => point.series === chosen && "chosen" },
  );
}
