// One benchmark: the live history of any of its cases, and where they all stand now.

import { get, set, view, watch } from "lookback/address.js";
import {
  byCase,
  commits,
  findTrack,
  hostBound,
  mainTrack,
  series as allSeries,
} from "lookback/catalog.js";
import { chart } from "lookback/chart.js";
import * as columns from "lookback/columns.js";
import { checkbox, searchBox, select, trackOptions, unknown } from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { levelColumns } from "lookback/entries.js";
import { historyContent, loadHistories, measuresOf } from "lookback/history.js";
import { kernelTable } from "lookback/kernels.js";
import { commitLink, compareAddress, seriesAddress, trackKey } from "lookback/links.js";
import { peerHistories, peerTable } from "lookback/peers.js";
import { loadResult } from "lookback/results.js";
import { caseText, matcher, seriesMatcher, trackText } from "lookback/search.js";
import { sortedTable } from "lookback/table.js";
import { zoomControls } from "lookback/zoom.js";

const FIRST_CALL = { key: "first_seconds", label: "first call", unit: "seconds" };

export async function render({ benchmark }) {
  const own = allSeries
    .filter((one) => one.case.benchmark.index === benchmark)
    .sort((a, b) => a.case.whole.order - b.case.whole.order);
  const historyOf = await loadHistories(own[0].case.benchmark);
  // The search that led here picks the case. Typing another only narrows the table.
  const chosen = () => choose(own, "");
  if (get("q") && !get("case")) {
    const found = choose(own, get("q"));
    set(
      { case: found.case.key, machine: trackKey(found.track), series: found.case.tag },
      { replace: true },
    );
  }
  const sweeps = document.getElementById("plots");
  watch(sweeps, ["case", "machine"], () => {
    for (const part of sweeps.children)
      part.hidden = Number(part.dataset.track) !== chosen().track.index;
  });
  const several = new Set(own.map((one) => one.case.whole)).size > 1;
  return [
    view(["case", "machine", "series", "metric", "over", "log", "outliers"], () =>
      explorer(own, chosen(), historyOf),
    ),
    view(["case", "machine", "series"], () => details(chosen(), historyOf)),
    el("h2", "Newest results"),
    (several || Boolean(get("q"))) &&
      el(
        "div.toolbar",
        searchBox("A parameter, or a size such as 2^24 or 16M"),
        own.some((one) => one.loses) && checkbox("Only losses to a peer", "losses"),
      ),
    view(["case", "machine", "q", "losses"], () => caseTable(own, chosen(), historyOf)),
  ];
}

/** The series that the address names, or else the one that most needs a look. */
function choose(own, query) {
  const narrow = (list, test) => (list.some(test) ? list.filter(test) : list);
  let list = narrow(own, (one) => one.case.key === get("case") && Boolean(get("case")));
  list = narrow(list, (one) => one.track === findTrack(get("machine")));
  list = narrow(list, (one) => one.case.tag === get("series") && Boolean(get("series")));
  const [byName, byAnything] = [matcher(query), seriesMatcher(query)];
  list = narrow(list, (one) => byName(`${caseText(one.case)} ${trackText(one.track)}`));
  list = narrow(list, (one) => byAnything(one));
  list = narrow(list, (one) => !one.track.retired);
  list = narrow(list, (one) => columns.isOpen(one));
  list = narrow(list, (one) => !one.case.tag);
  const track = mainTrack(list.map((one) => one.track));
  return list
    .filter((one) => one.track === track)
    .reduce((a, b) => (b.results >= a.results ? b : a));
}

function explorer(own, series, historyOf) {
  const cases = [...new Set(own.map((one) => one.case.whole))];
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
      series.family.length > 1 &&
        select(
          "Series",
          "series",
          series.family.map((one) => [one.case.tag, one.case.title]),
          { chosen: series.case.tag, also },
        ),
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
    ),
    el(
      "div.panel.tall",
      el("h2", series.case.label),
      chart(`History of ${series.case.name}`, "zoom", content),
    ),
    el(
      "div.toolbar",
      zoomControls("zoom", measured),
      checkbox("Log scale", "log"),
      checkbox("Fit outliers", "outliers"),
      el("span.quiet", "Drag across the plot to zoom, or press + and -."),
    ),
    historyOf(series.family[0], { newestOnly: true }).points[0].host_bound &&
      el("p.notice", hostBound),
    besidePlots(series, historyOf),
  ];
}

/** The case's other series, and its first call, which is only shown. Memory that is never used has no plot. */
function besidePlots(series, historyOf) {
  const plots = series.family
    .filter((one) => one !== series)
    .map((one) => [historyOf(one), measuresOf(one.case, [])[0]]);
  plots.push([{ ...historyOf(series.family[0]), changes: [] }, FIRST_CALL]);
  const panel = ([history, measure]) => {
    const title = measure.label[0].toUpperCase() + measure.label.slice(1);
    const content = () => historyContent([history], measure);
    return el("div.panel", el("h2", title), chart(title, "zoom", content, measure.label));
  };
  const drawn = plots.filter(([{ points }, { key }]) => points.some((point) => point[key]));
  return drawn.length > 0 && el("div.beside-plots", drawn.map(panel));
}

/** Machines, and each parameter with the others held as they are. */
function overlaysOf(own, { case: chosen, track }) {
  const alike = own.filter(
    (one) =>
      one.track === track &&
      one.case.row === chosen.row &&
      one.case.values.length === chosen.values.length,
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

async function details(chosen, historyOf) {
  const history = historyOf(chosen.family[0]);
  const { series, points } = history;
  const { track, family } = series;
  const changes = family.flatMap((one) =>
    historyOf(one).changes.map((change) => ({ ...change, series: one })),
  );
  const newest = points.at(-1).commit;
  const kernels =
    Boolean(series.kernels) &&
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
      help: "The first measured commit at the new level, or the range that holds it.",
      order: (change) => change.commit,
      cell: ({ cause: [since, until], shape }) => {
        const link = (commit) => commitLink(commit, track.places.has(commit) ? track : null);
        const alone = !commits.slice(since + 1, until).some((commit) => !commit.aside);
        return [
          alone
            ? [link(commits[until]), " ", commits[until].subject]
            : ["after ", link(commits[since]), ", up to ", link(commits[until])],
          " ",
          el("span.quiet.day", commits[until].day, shape === "drift" && ", slow drift"),
        ];
      },
    },
    family.length > 1 && {
      key: "series",
      heading: "Series",
      help: "Which of the case's values changed.",
      order: (change) => change.series.case.title,
      cell: (change) => change.series.case.title,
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
    chosen.case.direction && el("p.quiet", chosen.case.direction),
    changes.length > 0 && [
      el("h2", "Changes of this case"),
      sortedTable(changeColumns, changes, { name: "changes", initial: "-commit" }),
    ],
    peerTable(history),
    kernels && [
      el("h2", "Kernels of one call, at ", commitLink(newest, track)),
      kernelTable(kernels),
    ],
  ];
}

function caseTable(own, chosen, historyOf) {
  const matches = seriesMatcher(get("q"));
  const single = own.every((one) => one.case.whole === chosen.case.whole);
  const kept = ({ track, family }) =>
    (single || track === chosen.track) &&
    family.some((one) => matches(one)) &&
    (family[0].loses || !get("losses"));
  const rows = byCase(
    own.filter(kept).map((one) => historyOf(one, { newestOnly: true }).points[0]),
  );
  const pick = (series, text) =>
    el(
      "a",
      {
        href: seriesAddress(series),
        "aria-current": series.family === chosen.family && "true",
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
          cell: (row) => [
            pick(row.series, row.track.label + (row.track.retired ? " (retired)" : "")),
            columns.besideLine(row),
          ],
        }
      : {
          ...columns.caseColumn,
          help: "The parameters. The link shows the case's history above.",
          cell: (row) => [
            pick(row.series, row.case.label || "no parameters"),
            columns.besideLine(row),
          ],
        };
  const { stateColumn, measuredColumn, valueColumn, metricColumns, overallColumn, noiseColumn } =
    columns;
  return sortedTable(
    [first, stateColumn, measuredColumn, valueColumn, ...metricColumns, overallColumn, noiseColumn],
    rows,
    { mark: (point) => point.series.family === chosen.family && "chosen" },
  );
}
