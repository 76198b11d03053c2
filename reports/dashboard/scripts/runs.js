// The conditions under which a result was measured.

import { el } from "lookback/dom.js";
import { number } from "lookback/format.js";

export function runFacts({ track, driver, card, copyBandwidth, dependencies, flags }) {
  const facts = [
    track.gpu && !track.name.includes(track.gpu) && track.gpu,
    track.name,
    card && `card ${card}`,
    driver && `driver ${driver}`,
    ...Object.entries(dependencies).map((pair) => pair.join(" ")),
    copyBandwidth && `copy at ${number(copyBandwidth / 1e9)} GB/s`,
  ];
  return [
    el("p.quiet.run", facts.filter(Boolean).join(" · ")),
    flags.length > 0 &&
      el(
        "p.notice",
        `The GPU was ${flags.join(" and ")} during this run, so its times may be too long.`,
      ),
  ];
}
