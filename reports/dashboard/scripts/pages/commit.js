// One commit: what it changed, and every result beside that of the commit before.

import { get, view, watch } from "lookback/address.js";
import { commits, findTrack, mainTrack, series, tracks } from "lookback/catalog.js";
import { comparison } from "lookback/comparison.js";
import { searchBox, select, trackOptions, unknown } from "lookback/controls.js";
import { el, fill } from "lookback/dom.js";
import { entryColumns, entryList, loadEntries } from "lookback/entries.js";
import { commitLink, compareAddress } from "lookback/links.js";
import { loadResult } from "lookback/results.js";
import { roofline } from "lookback/roofline.js";
import { runFacts } from "lookback/runs.js";
import { seriesMatcher } from "lookback/search.js";
import { glossary } from "lookback/table.js";

const FIRST_ENTRIES = 3; // of each kind; the results lie below them
const KINDS = {
  caused: "Regressions that it caused",
  suspected: "Regressions that it may have caused",
  improved: "Improvements that it brought, or may have",
};

export async function render({ commit: index, ...blame }) {
  const commit = commits[index];
  const measuredOn = tracks.filter((track) => track.places.has(commit));
  const named = () => findTrack(get("machine"));
  const chosen = () => (measuredOn.includes(named()) ? named() : mainTrack(measuredOn));
  const plots = document.getElementById("plots");
  watch(plots, ["machine", "q"], () => showPlots(plots, chosen()));
  const links = document.getElementById("neighbours");
  watch(links, ["machine"], () => fill(links, neighbours(commit, named())));

  const kinds = Object.keys(KINDS).filter((kind) => blame[kind].length);
  const entries = kinds.length ? await loadEntries() : [];
  const heading = el("h2", "Results");
  const jump = (text, target) =>
    el("button.link", { onclick: () => target.scrollIntoView() }, text);
  return [
    el(
      "p.actions",
      kinds.length > 0 && jump("Go to the results", heading),
      jump("Go to the plots", plots),
    ),
    kinds.map((kind) => {
      const own = blame[kind].map((number) => entries[number]);
      return [el("h2", KINDS[kind]), entryList(kind, own, FIRST_ENTRIES)];
    }),
    kinds.length > 0 && glossary(entryColumns),
    heading,
    el(
      "div.toolbar",
      searchBox("A case, a kernel, or a size such as 2^24 or 16M"),
      tracks.length > 1 &&
        view(["machine"], () =>
          select("Machine", "machine", trackOptions(measuredOn), { chosen: chosen().name }),
        ),
    ),
    view(["machine"], () => results(commit, chosen())),
  ];
}

/** Among the commits of the machine that was chosen, if any was. */
function neighbours({ index }, track) {
  const among = track?.commits ?? commits;
  const found = {
    older: among.findLast((other) => other.index < index),
    newer: among.find((other) => other.index > index),
  };
  return Object.entries(found).map(
    ([word, other]) => other && [` · ${word}: `, commitLink(other, track)],
  );
}

function showPlots(plots, track) {
  const matches = seriesMatcher(get("q"));
  const found = series.filter((one) => one.track === track && matches(one));
  const pages = new Set(found.map((one) => one.case.benchmark.page));
  for (const part of plots.children) part.hidden = Number(part.dataset.track) !== track.index;
  for (const part of plots.querySelectorAll("[data-benchmark]"))
    part.hidden = !pages.has(part.dataset.benchmark);
}

async function results(commit, track) {
  const result = await loadResult(commit, track);
  const parent = commits[result.parent];
  return [
    unknown("result of this commit on", "machine", track.name === get("machine")),
    runFacts(result),
    roofline(result),
    el(
      "p.quiet",
      parent
        ? [
            "Before is ",
            commitLink(parent, track),
            ", the nearest ancestor that this machine measured. A row may differ through a commit between the two, or in one run alone. ",
            el("a", { href: compareAddress(track, parent, commit) }, "Compare with another result"),
          ]
        : "This machine measured no earlier commit.",
    ),
    comparison(parent && (await loadResult(parent, track)), result, {
      withMetrics: true,
      onlySecond: true,
    }),
  ];
}
