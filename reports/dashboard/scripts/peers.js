// A case beside its peers, which are other ways to do the same work.

import { tie } from "lookback/catalog.js";
import { el } from "lookback/dom.js";
import { quantity } from "lookback/format.js";
import { commitLink } from "lookback/links.js";
import { glossary, table } from "lookback/table.js";

const COLUMNS = [
  {
    heading: "Peer",
    wide: true,
    help: "Another way to do the case, timed by the same method.",
    cell: (peer) => peer.name,
  },
  {
    heading: "Time",
    numeric: true,
    help: "The time of one call of the peer.",
    cell: (peer) => quantity(peer.seconds, "seconds"),
  },
  {
    heading: "Ours against it",
    numeric: true,
    help: "The peer's time over ours. Below 1, the peer is faster.",
    cell: ({ ratio }) =>
      ratio < tie
        ? el("span.loss", quantity(ratio, "×"), " ", el("small", "loses"))
        : quantity(ratio, "×"),
  },
];

/** Every peer at the newest commit that timed any. */
export function peerTable({ series, points, peers }) {
  const at = points.findLastIndex((_, i) =>
    Object.values(peers).some((ratios) => ratios[i] != null),
  );
  if (at < 0) return null;
  const rows = Object.entries(peers)
    .filter(([, ratios]) => ratios[at] != null)
    .map(([name, ratios]) => ({ name, ratio: ratios[at], seconds: ratios[at] * points[at].value }))
    .sort((a, b) => a.ratio - b.ratio);
  return [
    el("h2", "Peers of this case, at ", commitLink(points[at].commit, series.track)),
    glossary(COLUMNS),
    table(COLUMNS, rows),
  ];
}

/** Each peer's times as a history of its own, to lay over the case's. */
export function peerHistories({ series, points, peers }) {
  return Object.entries(peers).map(([name, ratios]) => ({
    name,
    series,
    changes: [],
    marks: [],
    points: points.flatMap(({ commit, track, value }, i) =>
      ratios[i] == null ? [] : { commit, track, value: ratios[i] * value },
    ),
  }));
}
