// The first page: are we all right today, and if not, what is the worst?

import { get, view } from "lookback/address.js";
import { commits, countCases, findTrack, series, tracks } from "lookback/catalog.js";
import { caseColumn, trackColumn } from "lookback/columns.js";
import { chosenTracks, machineSelect, searchBox, select, tabs } from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { entryColumns, entryList, entryPanel, loadEntries, narrowed } from "lookback/entries.js";
import { commitLink, pageAddress } from "lookback/links.js";
import { commitText, seriesMatcher } from "lookback/search.js";
import { standing } from "lookback/standing.js";
import { glossary, sortedTable } from "lookback/table.js";

const PAGE_ENTRIES = 10;
const FEW_ENTRIES = 3; // with fewer open, the latest fixes fill the page

const LISTS = [
  {
    value: "open",
    label: "Open",
    help: "Regressions that still stand, and that nobody has accepted.",
  },
  { value: "failing", label: "Failing", help: "Cases that fail at their machine's newest commit." },
  {
    value: "unconfirmed",
    label: "Unconfirmed",
    help: "A jump in the newest commit alone may be an outlier. Another commit, or `lookback check --run`, settles it.",
  },
  {
    value: "accepted",
    label: "Accepted",
    help: "Slowdowns that `lookback accept` has recorded, with the reason.",
  },
  { value: "fixed", label: "Fixed", help: "Regressions that a later commit undid." },
  { value: "faster", label: "Improved", help: "Changes for the better." },
  {
    value: "retired",
    label: "Retired",
    help: "Regressions that were still open when their case last had a value. It now fails, or it or its machine is no longer run.",
  },
];

const width = (entry) => countCases(entry.changes.map((change) => change.series));

const ORDERS = {
  largest: (a, b) => a.changes[0].rank - b.changes[0].rank,
  newest: (a, b) => b.began - a.began,
  widest: (a, b) => width(b) - width(a),
};

const sinceColumn = {
  key: "since",
  heading: "Failing since",
  help: "The first commit at which it failed since it last passed.",
  order: (failure) => (failure.everPassed ? failure.commit : null),
  cell: ({ everPassed, commit, series }) =>
    everPassed ? commitLink(commits[commit], series.track) : "never passed",
};

/** `standings` has one for each track, and then one for all that are in service. */
export async function render({ standings, failures, trends }) {
  const entries = await loadEntries();
  failures = failures.map((failure) => ({ ...failure, series: series[failure.series] }));
  const facts = () => standings.at(findTrack(get("machine"))?.index ?? -1);

  function lists(query) {
    const [matches, chosen] = [seriesMatcher(query), chosenTracks()];
    const causes = (entry) =>
      query ? entry.suspects.map((index) => commitText(commits[index])).join(" ") : "";
    // The list of the retired is the one place for machines that are out of service.
    const onShow = ({ track }, state) =>
      chosen.includes(track) || (state === "retired" && !findTrack(get("machine")));
    const keep = (change, entry) =>
      onShow(change.series, entry.state) && matches(change.series, causes(entry));
    const byState = Map.groupBy(narrowed(entries, keep), (entry) => entry.state);
    byState.set(
      "failing",
      failures.filter((failure) => onShow(failure.series) && matches(failure.series)),
    );
    return (state) => byState.get(state) ?? [];
  }

  return [
    view(["machine"], () => standing(chosenTracks(), facts(), trends)),
    el(
      "div.toolbar",
      searchBox("A case, a kernel, a size such as 2^24, a hash or a subject"),
      tracks.length > 1 && machineSelect(),
      select("Order", "order", [
        ["", "Worst first"],
        ["newest", "Newest first"],
        ["widest", "Most cases first"],
      ]),
    ),
    view(["machine", "q", "list", "order"], () => listing(lists(get("q")), facts().first_list)),
  ];
}

function listing(listed, first) {
  const value = LISTS.some((list) => list.value === get("list")) ? get("list") : first;
  const countOf = (state) =>
    state === "failing" ? countCases(listed(state).map((one) => one.series)) : listed(state).length;
  const choices = LISTS.map((list) => ({ ...list, count: countOf(list.value) })).filter(
    (list) => list.count || list.value === "open" || list.value === value,
  );
  const [items, { help }] = [listed(value), choices.find((list) => list.value === value)];
  const buttons = tabs("list", choices, value);
  if (value === "failing" && items.length)
    return [
      buttons,
      sortedTable([caseColumn, trackColumn, sinceColumn], items, { initial: "-since" }),
    ];

  const sorted = items.toSorted(
    Object.hasOwn(ORDERS, get("order")) ? ORDERS[get("order")] : ORDERS.largest,
  );
  const lastFix = (entry) => Math.max(...entry.changes.map((change) => change.fixedBy));
  const fixed =
    value === "open" && items.length < FEW_ENTRIES
      ? listed("fixed")
          .toSorted((a, b) => lastFix(b) - lastFix(a) || ORDERS.largest(a, b))
          .slice(0, FEW_ENTRIES)
      : [];
  const everywhere = pageAddress("benchmarks", {
    only: "all",
    q: get("q"),
    machine: get("machine"),
  });
  const nothing = get("q")
    ? ["Nothing in this list matches. ", el("a", { href: everywhere }, "Search all cases")]
    : "There is nothing in this list.";
  return [
    buttons,
    value !== "open" &&
      el(
        "p.quiet",
        help.split("`").map((part, i) => (i % 2 ? el("code", part) : part)),
      ),
    !items.length && !fixed.length && el("p.empty", nothing),
    entryList("shown", sorted, PAGE_ENTRIES),
    fixed.length > 0 && [el("h2.lately", "Fixed most recently"), fixed.map(entryPanel)],
    items.length + fixed.length > 0 && glossary(entryColumns),
  ];
}
