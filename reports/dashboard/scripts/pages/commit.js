// One commit: what it changed, and every result beside that of the commit before.

import { get, view, watch } from "lookback/address.js";
import { card, cardColumns, narrowed, readEntries } from "lookback/cards.js";
import { commits, findTrack, mainTrack, tracks } from "lookback/catalog.js";
import { comparison } from "lookback/comparison.js";
import { searchBox, select, trackOptions, unknown } from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { commitLink, compareAddress } from "lookback/links.js";
import { loadResult } from "lookback/results.js";
import { roofline } from "lookback/roofline.js";
import { runFacts } from "lookback/runs.js";
import { glossary } from "lookback/table.js";

export function render({ commit: index, entries }) {
  const commit = commits[index];
  const measuredOn = tracks.filter((track) => track.commits.includes(commit));
  const chosen = () =>
    measuredOn.find((track) => track === findTrack(get("machine"))) ?? mainTrack(measuredOn);
  const plots = document.getElementById("plots");
  watch(plots, ["machine"], () => {
    for (const part of plots.children) part.hidden = Number(part.dataset.track) !== chosen().index;
  });
  const cards = narrowed(readEntries(entries), () => true).map(card);
  const heading = el("h2", "Results");
  const jump = (text, target) =>
    el("button.link", { onclick: () => target.scrollIntoView() }, text);
  return [
    view(["machine"], () => {
      const plotted = plots.querySelector(`[data-track="${chosen().index}"]`);
      return el(
        "p.actions",
        cards.length > 0 && jump("Go to the results", heading),
        plotted && jump("Go to the plots", plots),
      );
    }),
    cards.length > 0 && [
      el("h2", "Changes that point to this commit"),
      cards,
      glossary(cardColumns),
    ],
    heading,
    el(
      "div.toolbar",
      searchBox("A case, or a size such as 2^24 or 16M"),
      tracks.length > 1 &&
        view(["machine"], () =>
          select("Machine", "machine", trackOptions(measuredOn), { chosen: chosen().name }),
        ),
    ),
    view(["machine"], () => results(commit, chosen())),
  ];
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
            ", the nearest ancestor that this machine measured. ",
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
