// A panel for each entry: the cases that one cause moved, with the plot of the worst.

import { get, set, view } from "lookback/address.js";
import { byCase, commits, countCases, series } from "lookback/catalog.js";
import { chart } from "lookback/chart.js";
import { besideLine, caseColumn, changeCell, toneOf, trackColumn } from "lookback/columns.js";
import { moreButton } from "lookback/controls.js";
import { breakable, el, joined } from "lookback/dom.js";
import { count, percent, quantity, relativeChange } from "lookback/format.js";
import { historyContent, loadHistories, measuresOf } from "lookback/history.js";
import { caseLink, commitLink, compareAddress, trackName } from "lookback/links.js";
import { loadData } from "lookback/load.js";
import { table } from "lookback/table.js";

const FIRST_ROWS = 3;
const LOG_FROM = Math.log(10); // beside a tenfold step, a linear scale hides all the others

const level = (key, heading, help) => ({
  key,
  heading,
  help,
  numeric: true,
  order: (change) => change[key],
  cell: (change) => quantity(change[key], change.series.case.unit),
});

export const levelColumns = [
  level("before", "Before", "The level of the results before the change."),
  level("after", "After", "The level of the results after it."),
  {
    key: "change",
    heading: "Change",
    numeric: true,
    help: "After against Before, and whether that is good or bad for this case.",
    order: sizeOf,
    cell: (change) => changeCell(sizeOf(change), change.series.case),
  },
];

const nowColumn = {
  ...level(
    "now",
    "Now",
    "The level of the newest results, if the case still has any that compare.",
  ),
  optional: true,
};

const changedCaseColumn = {
  ...caseColumn,
  cell: (row) => [
    caseLink(row.series),
    besideLine(row, (change) => changeCell(sizeOf(change), change.series.case)),
  ],
};

export const entryColumns = [changedCaseColumn, trackColumn, ...levelColumns, nowColumn].filter(
  Boolean,
);

/** All of the report's entries. Each has its most pressing change first, which has the least `rank`. */
export async function loadEntries() {
  return (await loadData("entries")).map((entry) => ({
    ...entry,
    changes: entry.changes.map((change) => ({ ...change, series: series[change.series] })),
  }));
}

/** The entries, each with only the changes that `keep` takes. */
export function narrowed(entries, keep) {
  return entries
    .map((entry) => ({ ...entry, changes: entry.changes.filter((change) => keep(change, entry)) }))
    .filter((entry) => entry.changes.length);
}

/** Panels, `step` more at a time. `key` is their count's part of the address. */
export function entryList(key, entries, step) {
  return view([key], () => {
    const shown = Number(get(key)) || step;
    return [entries.slice(0, shown).map(entryPanel), moreButton(key, shown, entries.length, step)];
  });
}

export function entryPanel(entry) {
  const [lead] = entry.changes;
  // Where the main series did not change, the most pressing one speaks for the case.
  const rows = byCase(entry.changes, ({ series }) => Number(series !== series.family[0]));
  const suspects =
    entry.suspects.length > 1 || entry.spreadOut ? [entry.since + 0.5, entry.until + 0.5] : null;
  const plot = chart(`History of ${lead.series.case.name}`, `zoom.${entry.id}`, async () => {
    const history = (await loadHistories(lead.series.case.benchmark))(lead.series);
    const content = historyContent([history], measuresOf(lead.series.case, [])[0]);
    // The entry's own step is labelled first.
    const away = (step) => Math.abs(step.commit - lead.commit);
    const log = Math.max(...content.steps.map((step) => step.magnitude)) > LOG_FROM;
    return { ...content, suspects, log, steps: content.steps.sort((a, b) => away(a) - away(b)) };
  });
  const [machines, tracks] = ["machine", "name"].map(
    (key) => new Set(entry.changes.map((change) => change.series.track[key])),
  );
  const cases = countCases(entry.changes.map((change) => change.series));
  const { case: one } = lead.series;
  const left = lead.headedByNow ? relativeChange(lead.before, lead.now) : sizeOf(lead);
  const tags = [
    lead.shape === "unconfirmed" && "unconfirmed",
    entry.state === "retired" &&
      (lead.series.status === "failed" ? "now fails" : "no longer measured"),
    lead.dip != null && "ends a short dip",
  ];
  const reach = [
    trackColumn && trackName(lead.series.track),
    cases > 1 && `worst of ${count(cases, "case")}`,
    machines.size > 1
      ? `seen on ${machines.size} machines`
      : tracks.size > 1 && `seen in ${tracks.size} environments`,
  ];
  return el(
    `article.entry.${entry.state}.is-${toneOf(sizeOf(lead), lead.series.case)}`,
    el(
      "header",
      el(
        "h3",
        changeCell(left, one),
        percent(left) !== percent(sizeOf(lead)) &&
          el("span.first", ` now, ${percent(sizeOf(lead))} at first`),
        " ",
        caseLink(lead.series),
      ),
      el(
        "p.quiet",
        tags.filter(Boolean).map((tag) => [el("span.tag", tag), " "]),
        joined(reach, " · "),
      ),
    ),
    el(
      "div.story",
      cause(entry, lead),
      lead.dip != null &&
        el(
          "p",
          `It only ends a short dip, before which the case stood at ${quantity(lead.dip, one.unit)}.`,
        ),
      fate(entry),
      entry.notes.map((note) => el("p.quiet", note)),
      rows[0].why && causes(rows[0].why, el("h4", "Why, with the largest cause first")),
      actions(entry, rows[0]),
    ),
    plot,
    caseTable(entry.id, rows),
  );
}

function sizeOf(change) {
  return relativeChange(change.before, change.after);
}

function cause(entry, { series: { track } }) {
  const [since, until] = [commits[entry.since], commits[entry.until]];
  const range = [commitLink(since), " to ", commitLink(until)];
  const days = el(
    "span.quiet",
    since.day === until.day ? until.day : `${since.day} to ${until.day}`,
  );
  if (entry.spreadOut)
    return el(
      "p.cause",
      entry.spreadOut,
      " from ",
      range,
      ". No single commit can be named. ",
      days,
    );
  const named = (commit) => [
    commitLink(commit, track.places.has(commit) ? track : null),
    " ",
    commit.subject,
  ];
  if (entry.suspects.length > 1) {
    const list = el(
      "ul",
      entry.suspects.map((index) => el("li", named(commits[index]))),
    );
    return el(
      "details.cause",
      el(
        "summary",
        `One of ${entry.suspects.length} commits after ${since.short}, up to ${until.short} `,
        days,
      ),
      list,
    );
  }
  return el("p.cause", named(until), " ", el("span.quiet.day", until.day));
}

function fate(entry) {
  const fixes = [...new Set(entry.changes.map((change) => change.fixedBy))].filter(
    (index) => index != null,
  );
  const fix = entry.state === "fixed" && commits[Math.max(...fixes)];
  const reasons = new Set(entry.changes.map((change) => change.reason).filter(Boolean));
  return [
    fix &&
      el(
        "p",
        el("span.better", "Fixed"),
        " at ",
        commitLink(fix),
        " ",
        fix.subject,
        " ",
        el("span.quiet.day", fix.day),
      ),
    [...reasons].map((reason) => el("p", el("b", "Accepted: "), reason)),
    entry.unmeasured &&
      el(
        "p.quiet",
        "Commits since ",
        commitLink(commits[entry.since]),
        " were not all measured, so an earlier one may be the cause.",
      ),
    command("Find the commit", entry.bisect),
    command(entry.bisect ? "Accept it, with the commit that you found" : "Accept it", entry.accept),
  ];
}

function command(title, text) {
  return text ? el("details.quiet", el("summary", title), el("code.command", text)) : null;
}

function causes(why, heading) {
  const line = ([what, how, where]) =>
    el("li", el("code", breakable(what)), " ", how, where && el("div.where", "at ", breakable(where)));
  return el("div.why", heading, el("ul", why.map(line)));
}

/** Under each case but the first, whose causes the panel shows. */
function folded({ why: [[what, how, where], ...rest] }) {
  const first = breakable(`${what}: ${how}${where && `; at ${where}`}`);
  return rest.length
    ? el("details.quiet", el("summary", first), causes(rest))
    : el("span.quiet", first);
}

function actions(entry, { series: { track, case: one }, since, commit, until, shape, why }) {
  const address = compareAddress(
    track,
    commits[since],
    commits[shape === "step" ? commit : until],
    { kernels: why && one.name },
  );
  const url = entry.suspects.length === 1 && commits[entry.until].url;
  return el(
    "p.actions",
    el("a", { href: address }, "Compare before and after"),
    url && el("a", { href: url }, "View the commit"),
  );
}

function caseTable(id, changes) {
  const key = `all.${id}`;
  const detail = (change) => change.why && change !== changes[0] && folded(change);
  const node = view([key], () => [
    table(entryColumns, get(key) ? changes : changes.slice(0, FIRST_ROWS), { detail }),
    changes.length > FIRST_ROWS &&
      el(
        "button.link",
        {
          id: key,
          "aria-expanded": String(Boolean(get(key))),
          onclick: () => set({ [key]: get(key) ? "" : "yes" }),
        },
        get(key) ? "Show fewer" : `Show all ${changes.length}`,
      ),
  ]);
  return el("div.cases", node);
}
