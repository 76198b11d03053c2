// Any two results side by side: two commits, two machines or environments, or both.

import { get, set, view } from "lookback/address.js";
import { findCommit, findTrack, mainTrack, tracks } from "lookback/catalog.js";
import { comparison } from "lookback/comparison.js";
import { field, searchBox, select, trackOptions } from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { commitLink, trackKey } from "lookback/links.js";
import { loadResult } from "lookback/results.js";
import { runFacts } from "lookback/runs.js";

const KEYS = ["a", "b", "a.machine", "b.machine"];

export function render() {
  return [
    view(KEYS, async () => {
      const sides = chosenSides();
      // A link must hold the commits that it shows, or it would show others in a later report.
      if (!sides.some((side) => side.fault)) set(settings(sides), { replace: true });
      const swap = () => set(settings(sides.toReversed()));
      return [
        el("div.sides", await Promise.all(sides.map((_, number) => picker(sides, number)))),
        el("p", el("button.link", { id: "swap", onclick: swap }, "Swap the two")),
      ];
    }),
    el("div.toolbar", searchBox("A case, a kernel, or a size such as 2^24 or 16M")),
    view(KEYS, async () => {
      const sides = chosenSides();
      if (sides.some((side) => side.fault)) return null;
      return comparison(
        ...(await Promise.all(sides.map(({ commit, track }) => loadResult(commit, track)))),
      );
    }),
  ];
}

/** Unless the address says otherwise: a machine's last two commits, or the newest that two machines share. */
function chosenSides() {
  const second = findTrack(get("b.machine")) ?? findTrack(get("a.machine")) ?? mainTrack(tracks);
  const first = findTrack(get("a.machine")) ?? second;
  const shared = second.commits.findLast((commit) => first.places.has(commit));
  const after = findCommit(get("b")) ?? shared ?? second.newest;
  const earlier = (commit) => commit.index < after.index || (first !== second && commit === after);
  const before = findCommit(get("a")) ?? first.commits.findLast(earlier) ?? first.commits[0];
  return [
    ["a", before, first],
    ["b", after, second],
  ].map(([key, commit, track]) => ({ commit, track, fault: fault(key, commit, track) }));
}

/** Comparing something else than what was asked for would look right and be wrong. */
function fault(key, commit, track) {
  if (get(`${key}.machine`) && !findTrack(get(`${key}.machine`)))
    return `There is no machine “${get(`${key}.machine`)}” in this report.`;
  if (get(key) && !findCommit(get(key)))
    return `“${get(key)}” names no single commit of this report.`;
  return !track.places.has(commit) && `${track.label} did not measure ${commit.short}.`;
}

function settings([first, second]) {
  return {
    a: first.commit.key,
    b: second.commit.key,
    "a.machine": trackKey(first.track),
    "b.machine": trackKey(second.track),
  };
}

async function picker(sides, number) {
  const { commit, track, fault } = sides[number];
  const key = "ab"[number];
  const options = track.commits
    .toReversed()
    .map((one) => [one.key, `${one.short}  ${one.day}  ${one.subject}`]);
  // What was typed stays, even if it names nothing.
  const also = Object.fromEntries(
    Object.entries(settings(sides)).map(([name, value]) => [name, get(name) || value]),
  );
  const hash = el("input", {
    type: "text",
    id: `hash-${key}`,
    value: also[key],
    spellcheck: "false",
    autocomplete: "off",
    onchange: () => set({ ...also, [key]: hash.value.trim() }),
  });
  const nearest = track.commits.findLast((one) => one.index < commit.index) ?? track.commits[0];
  const instead =
    !track.places.has(commit) &&
    el(
      "button.link",
      { onclick: () => set({ ...also, [key]: nearest.key }) },
      `Take ${nearest.short}`,
    );
  return el(
    "fieldset.panel",
    el("legend", ["Before", "After"][number]),
    tracks.length > 1 &&
      select("Machine", `${key}.machine`, trackOptions(tracks), {
        chosen: track.name,
        also,
      }),
    select("Commit", key, fault ? [["", "Choose a commit"], ...options] : options, {
      chosen: fault ? "" : commit.key,
      also,
    }),
    field("Hash", hash),
    fault
      ? [el("p.notice", fault), instead]
      : [
          el("p", commitLink(commit, track), " ", commit.subject),
          runFacts(await loadResult(commit, track)),
        ],
  );
}
