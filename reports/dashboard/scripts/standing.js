// The top of the overview: where the chosen machines stand today, and the trend of the whole suite.

import { fragment, get } from "lookback/address.js";
import { commits, countCases, series } from "lookback/catalog.js";
import { chart } from "lookback/chart.js";
import { el, joined } from "lookback/dom.js";
import { count, quantity, whole } from "lookback/format.js";
import { commitLink, pageAddress, trackKey } from "lookback/links.js";

const MOST_TREND_LINES = 8; // as many as there are colours

/** `facts` are those of reports/analysis/standing.py. `trends` has, by track, pairs of a commit and the suite's cost there. */
export function standing(tracks, facts, trends) {
  const { tone, verdict, cases, judged, unjudged, open, recent, machines, behind } = facts;
  const own = series.filter((one) => tracks.includes(one.track) && !one.dropped);
  const newest = commits[facts.newest];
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

  const rivalled = countCases(own.filter((one) => one.loses != null));
  const losses = countCases(own.filter((one) => one.loses));
  const reasons = Object.entries(unjudged).map(
    ([reason, number]) => `${reason} (${whole(number)})`,
  );
  const fact = (term, ...content) => [el("dt", term), el("dd", content)];
  return el(
    "section.standing",
    el(
      "div",
      el(
        `h1.verdict.${tone}`,
        verdict.map(([list, words], i) => [i > 0 && " ", here({ list }, words)]),
      ),
      el(
        "dl.facts",
        fact(
          "Newest",
          commitLink(newest, tracks.length === 1 ? tracks[0] : null),
          " ",
          newest.subject,
          " ",
          el("span.quiet.day", newest.day),
        ),
        open > 0 &&
          fact(
            "Recent",
            recent
              ? here({ list: "open", order: "newest" }, `${count(recent, "regression")} began`)
              : "No open regression began",
            " in the seven days up to that commit",
          ),
        fact(
          "Judged",
          `${whole(judged)} of ${count(cases, "case")}`,
          reasons.length > 0 &&
            el("span.quiet", ". Not judged: ", listing("unjudged", reasons.join(", "))),
        ),
        rivalled > 0 &&
          fact(
            "Peers",
            `Level or ahead in ${whole(rivalled - losses)} of ${count(rivalled, "case")}`,
            losses > 0 && [", ", listing("losses", `behind in ${whole(losses)}`)],
          ),
        fact(
          tracks.length > 1 ? "Machines" : "Machine",
          joined(
            [
              el(
                "a",
                { href: pageAddress("machines") },
                tracks.length > 1 ? `${machines} in service` : tracks[0].label,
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
