// The first page: are we all right today, and if not, what is the worst?

import { get, view } from "lookback/address.js";
import { card, cardColumns, narrowed, readEntries } from "lookback/cards.js";
import { commits, findTrack, series, tracks } from "lookback/catalog.js";
import { caseColumn, trackColumn } from "lookback/columns.js";
import {
  chosenTracks,
  machineSelect,
  moreButton,
  searchBox,
  select,
  tabs,
} from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { commitLink, pageAddress } from "lookback/links.js";
import { caseText, commitText, matcher, trackText } from "lookback/search.js";
import { standing } from "lookback/standing.js";
import { glossary, sortedTable } from "lookback/table.js";

const PAGE_CARDS = 10;
const FEW_CARDS = 3; // with fewer open, the latest fixes fill the page

const LISTS = [
  {
    value: "",
    state: "open",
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
    help: "Regressions that were still open when their machine or their case was last run, long ago.",
  },
];

const ORDERS = {
  largest: (a, b) => b.changes[0].magnitude - a.changes[0].magnitude,
  newest: (a, b) => b.until - a.until,
  widest: (a, b) => b.changes.length - a.changes.length,
};

const sinceColumn = {
  key: "since",
  heading: "Failing since",
  help: "The first commit of the run of failures.",
  order: (failure) => failure.commit,
  cell: (failure) => commitLink(commits[failure.commit], failure.series.track),
};

export function render({ entries, failures, trends }) {
  // These were parts of this page in reports of version 0.1.
  if (["#commits", "#benchmarks"].includes(location.hash))
    location.replace(pageAddress(location.hash.slice(1)));
  entries = readEntries(entries);
  failures = failures.map((failure) => ({ ...failure, series: series[failure.series] }));

  function lists(query) {
    const matches = matcher(query);
    const [chosen, only] = [chosenTracks(), findTrack(get("machine"))];
    const found = (one, text) =>
      !query || matches(`${caseText(one.case)} ${trackText(one.track)} ${text}`);
    const causes = (entry) =>
      query ? entry.suspects.map((index) => commitText(commits[index])).join(" ") : "";
    const keep = (change, entry) =>
      (!only || change.series.track === only) && found(change.series, causes(entry));
    // Whoever chose a retired machine wants to see what is open on it.
    const listOf = ({ state }) => (state === "retired" && only?.retired ? "open" : state);
    const byState = Map.groupBy(narrowed(entries, keep), listOf);
    byState.set(
      "failing",
      failures.filter(
        (failure) => chosen.includes(failure.series.track) && found(failure.series, ""),
      ),
    );
    return (state) => byState.get(state) ?? [];
  }

  return [
    view(["machine"], () => {
      const listed = lists("");
      return standing(chosenTracks(), {
        open: listed("open"),
        failing: listed("failing").length,
        unconfirmed: listed("unconfirmed").length,
        trends,
      });
    }),
    el(
      "div.toolbar",
      searchBox("A case, a size such as 2^24, a hash or a subject"),
      tracks.length > 1 && machineSelect(),
      select("Order", "order", [
        ["", "Largest first"],
        ["newest", "Newest first"],
        ["widest", "Most cases first"],
      ]),
    ),
    view(["machine", "q", "list", "order"], () => listing(lists(get("q")))),
  ];
}

function listing(listed) {
  const choices = LISTS.map((list) => ({ ...list, items: listed(list.state ?? list.value) }))
    .map((list) => ({ ...list, count: list.items.length }))
    .filter((list) => list.count || !list.value || list.value === get("list"));
  const { value, items, help } = choices.find((list) => list.value === get("list")) ?? choices[0];
  if (value === "failing")
    return [
      tabs("list", choices),
      sortedTable([caseColumn, trackColumn, sinceColumn], items, { initial: "-since" }),
    ];

  const sorted = items.toSorted(
    Object.hasOwn(ORDERS, get("order")) ? ORDERS[get("order")] : ORDERS.largest,
  );
  const lastFix = (entry) => Math.max(...entry.changes.map((change) => change.fixedBy));
  const fixed =
    !value && items.length < FEW_CARDS
      ? listed("fixed")
          .toSorted((a, b) => lastFix(b) - lastFix(a) || ORDERS.largest(a, b))
          .slice(0, FEW_CARDS)
      : [];
  return [
    tabs("list", choices),
    value &&
      el(
        "p.quiet",
        help.split("`").map((part, i) => (i % 2 ? el("code", part) : part)),
      ),
    !items.length &&
      !fixed.length &&
      el("p.empty", get("q") ? "Nothing matches." : "There is nothing in this list."),
    view(["cards"], () => {
      const shown = Number(get("cards")) || PAGE_CARDS;
      return [
        sorted.slice(0, shown).map(card),
        moreButton("cards", shown, items.length, PAGE_CARDS),
      ];
    }),
    fixed.length > 0 && [el("h2.lately", "Fixed most recently"), fixed.map(card)],
    items.length + fixed.length > 0 && glossary(cardColumns),
  ];
}
