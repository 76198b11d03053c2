// The top of the overview: where the chosen machines stand today, and the trend of the whole suite.

import { fragment, get } from "lookback/address.js";
import { commits, series } from "lookback/catalog.js";
import { chart } from "lookback/chart.js";
import { el, joined } from "lookback/dom.js";
import { count, quantity, whole } from "lookback/format.js";
import { commitLink, pageAddress, trackKey } from "lookback/links.js";

const WEEK = 7 * 24 * 3600 * 1000;
const MOST_TREND_LINES = 8; // as many as there are colours

/** `open` are entries, and `failing` and `unconfirmed` are counts. `trends` has, by track, pairs of a commit and the suite's cost there. */
export function standing(tracks, { open, failing, unconfirmed, trends }) {
  const own = series.filter((one) => tracks.includes(one.track) && !one.dropped);
  const judged = own.filter((one) => !one.unjudged).length;
  const newest = commits[Math.max(...tracks.map((track) => track.newest.index))];
  const [tone, words] = headline(open.length, failing, unconfirmed, judged, own);
  const recent = open.filter(
    (entry) => Date.parse(newest.day) - Date.parse(commits[entry.until].day) < WEEK,
  ).length;
  const here = (settings, text) =>
    el("a", { href: fragment({ machine: get("machine"), ...settings }) }, text);
  const listing = (only, text) =>
    el(
      "a",
      {
        href: pageAddress("benchmarks", {
          only,
          machine: tracks.length === 1 && trackKey(tracks[0]),
        }),
      },
      text,
    );

  const rivalled = own.filter((one) => one.loses != null);
  const losses = rivalled.filter((one) => one.loses).length;
  const reasons = [
    ...Map.groupBy(
      own.filter((one) => one.unjudged),
      (one) => one.unjudged,
    ),
  ]
    .sort((a, b) => b[1].length - a[1].length)
    .map(([reason, list]) => `${reason} (${whole(list.length)})`);
  const machines = (list) => new Set(list.map((track) => track.machine)).size;
  const behind = machines(tracks) - machines(tracks.filter((track) => track.newest === newest));
  const fact = (term, ...content) => [el("dt", term), el("dd", content)];
  return el(
    "section.standing",
    el(
      "div",
      el(`h1.verdict.${tone}`, words),
      el(
        "dl.facts",
        fact(
          "Newest",
          commitLink(newest),
          " ",
          newest.subject,
          " ",
          el("span.quiet.day", newest.day),
        ),
        open.length > 0 &&
          fact(
            "Recent",
            recent
              ? here({ order: "newest" }, `${whole(recent)} of them began`)
              : "None of them began",
            " in the seven days up to that commit",
          ),
        unconfirmed > 0 &&
          !open.length &&
          fact("Unconfirmed", here({ list: "unconfirmed" }, count(unconfirmed, "jump"))),
        failing > 0 && fact("Failing", here({ list: "failing" }, count(failing, "case"))),
        fact(
          "Judged",
          `${whole(judged)} of ${count(own.length, "case")}`,
          reasons.length > 0 &&
            el("span.quiet", ". Not judged: ", listing("unjudged", reasons.join(", "))),
        ),
        rivalled.length > 0 &&
          fact(
            "Peers",
            `Level or ahead in ${whole(rivalled.length - losses)} of ${count(rivalled.length, "case")}`,
            losses > 0 && [", ", listing("losses", `behind in ${whole(losses)}`)],
          ),
        fact(
          tracks.length > 1 ? "Machines" : "Machine",
          joined(
            [
              el(
                "a",
                { href: pageAddress("machines") },
                tracks.length > 1 ? `${machines(tracks)} in service` : tracks[0].label,
              ),
              behind > 0 && el("span.quiet", `${behind} judged at an earlier commit`),
            ],
            ", ",
          ),
        ),
      ),
    ),
    trend(tracks, trends),
  );
}

function headline(open, failing, unconfirmed, judged, cases) {
  if (open) return ["bad", `${count(open, "regression")} ${open === 1 ? "is" : "are"} open`];
  if (failing) return ["bad", `${count(failing, "case")} ${failing === 1 ? "fails" : "fail"}`];
  if (unconfirmed) return ["unsure", "The newest commit may be slower"];
  if (!judged)
    return cases.some((one) => one.unjudged === "too little history")
      ? ["unsure", "There is too little history to judge"]
      : ["unsure", "No case could be judged"];
  // Green is for a verdict on most of the suite.
  return 2 * judged > cases.length
    ? ["good", "No regression is open"]
    : ["unsure", `No regression is open in the ${count(judged, "case")} judged`];
}

function trend(tracks, trends) {
  const lines = tracks
    .filter((track) => trends[track.index].length > 1)
    .sort((a, b) => trends[b.index].length - trends[a.index].length)
    .map((track) => ({
      name: track.label,
      points: trends[track.index].map(([index, cost]) => ({
        commit: commits[index],
        track,
        value: 100 * cost,
        text: `${quantity(100 * cost, "%")} of the newest`,
        notes: [],
      })),
    }));
  const content = () => ({
    label: "of the newest",
    unit: "%",
    keep: [100], // a jump at the newest commit is the news, not an outlier
    lines: lines.slice(0, MOST_TREND_LINES),
  });
  const cut =
    lines.length > MOST_TREND_LINES ? ` These are the ${MOST_TREND_LINES} longest histories.` : "";
  return el(
    "div.trend",
    el(
      "h2",
      "The whole suite ",
      el("span.quiet", `Geometric mean of its times. Lower is better.${cut}`),
    ),
    lines.length
      ? chart("Trend of the whole suite", "zoom", content)
      : el("p.empty", "A trend takes two measured commits."),
  );
}
