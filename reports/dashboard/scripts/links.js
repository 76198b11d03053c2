// Addresses of the report's pages, and links to them.

import { fragment } from "lookback/address.js";
import { tracks } from "lookback/catalog.js";
import { breakable, el } from "lookback/dom.js";
import { PAGES } from "lookback/load.js";

export function pageAddress(page, settings = {}) {
  return `${PAGES}${page}.html${fragment(settings)}`;
}

export function overviewAddress(settings) {
  return pageAddress("../index", settings);
}

/** With one machine there is nothing to choose, and addresses stay short. */
export function trackKey(track) {
  return tracks.length > 1 ? track?.name : "";
}

export function commitAddress(commit, track) {
  return pageAddress(commit.page, { machine: trackKey(track) });
}

export function seriesAddress(series) {
  return pageAddress(series.case.benchmark.page, {
    case: series.case.key,
    machine: trackKey(series.track),
    series: series.case.tag,
  });
}

export function compareAddress(track, before, after, settings = {}) {
  const machine = trackKey(track);
  return pageAddress("compare", {
    a: before.key,
    b: after.key,
    "a.machine": machine,
    "b.machine": machine,
    ...settings,
  });
}

export function commitLink(commit, track) {
  return el(
    "a.hash",
    { href: commitAddress(commit, track), title: commit.subject || null },
    commit.short,
  );
}

export function caseLink(series) {
  const { benchmark, label, tag, title } = series.case;
  return el(
    "a.case",
    { href: seriesAddress(series) },
    breakable(benchmark.name),
    label && [" ", el("span.params", label)],
    tag && [" ", el("span.tag", title)],
  );
}

export function trackName(track) {
  return el("span", { title: track.name }, track.label);
}
