// A live plot over commits, whose zoom is part of the address.
//
// `lines` each have a `name` and `points`, and a point has a `commit`, a `track`, a `value` (null if
// it failed), its `text` and `notes`. `steps`, `marks`, `levels` and `suspects` give commits by number.

import { get, set } from "lookback/address.js";
import { extremes, valueSpan } from "lookback/axes.js";
import { erase, lineStyle } from "lookback/bokeh.js";
import { el, fill } from "lookback/dom.js";
import { draw, MARKS } from "lookback/drawing.js";
import { keyItem, liveFigure } from "lookback/figure.js";
import { commitAddress } from "lookback/links.js";
import { zoomRange } from "lookback/zoom.js";

const EDGE = 0.04; // of the height: where points beyond the scale are drawn

/** `content()` promises what to draw. `zoomKey` names the plot's zoom in the address. */
export function chart(title, zoomKey, content, id = zoomKey) {
  function unzoom() {
    set({ [zoomKey]: "" });
    figure.firstChild.focus();
  }

  async function paint(canvas, caption) {
    const scene = layOut(await content(), zoomRange(zoomKey));
    const reset =
      Boolean(get(zoomKey)) && el("button.link", { onclick: unzoom }, "Show all commits");
    fill(caption, scene ? key(scene) : "There is no value to draw here. ", reset);
    if (!scene) return erase(canvas);
    const place = await draw(canvas, scene);
    const [[zero], [one]] = [0, 1].map((x) => place({ x, drawn: scene.span.high }));
    return {
      first: scene.first,
      last: scene.last,
      commitAt: (pixel) => (pixel - zero) / (one - zero),
      lines: scene.lines,
      place,
      describe,
      addressOf: (point) => commitAddress(point.commit, point.track),
    };
  }

  const figure = liveFigure(title, zoomKey, paint, { zooms: true, id });
  return figure;
}

function describe({ commit, name, text, notes }) {
  return [
    el("div", el("b", text), name && ` · ${name}`),
    el("div", el("span.hash", commit.short), ` ${commit.day}`),
    commit.subject && el("div", commit.subject),
    notes.map((note) => el("div.quiet", note)),
  ];
}

/** Keeps what lies within the zoom, and decides where each point is drawn. */
function layOut(
  { lines, steps = [], marks = [], levels = [], keep = [], log, outliers, ...rest },
  [from, to],
) {
  const within = (commit) => commit >= from && commit <= to;
  lines = lines.map((line) => ({
    ...line,
    points: line.points.filter((point) => within(point.commit.index)),
  }));
  const values = lines.map((line) =>
    line.points.map((point) => point.value).filter((value) => value != null),
  );
  if (!values.flat().length) return null;
  const [first, last] = extremes(
    lines.flatMap((line) => line.points.map((point) => point.commit.index)),
  );
  steps = steps.filter((step) => within(step.commit));
  log &&= values.flat().every((value) => value > 0);
  const span = valueSpan(
    values,
    [
      ...keep,
      ...steps.flatMap((step) => (step.commit > first ? [step.before, step.value] : step.value)),
    ],
    { outliers, log },
  );
  const placed = (point) => {
    if (point.value == null) return { kind: "failed", drawn: span.at(EDGE) };
    if (point.value < span.low || point.value > span.high)
      return { kind: "beyond", drawn: span.at(point.value < span.low ? EDGE : 1 - EDGE) };
    return { kind: point.commit.aside ? "aside" : "measured", drawn: point.value };
  };
  for (const line of lines)
    line.points = line.points.map((point) => ({
      ...point,
      ...placed(point),
      name: line.name,
      x: point.commit.index,
    }));
  return {
    ...rest,
    lines,
    steps,
    marks: marks.filter((mark) => within(mark.commit)),
    levels,
    first,
    last,
    span,
    log,
  };
}

/** Explains only what the plot holds. */
function key({ lines, steps, marks, levels, suspects }) {
  const item = (symbol, colour, text) => keyItem({ symbol, colour }, text);
  const has = (kind) => lines.some((line) => line.points.some((point) => point.kind === kind));
  const step = (tone, text) => {
    const found = steps.find((one) => one.tone === tone);
    return found && item(found.rises ? "▲" : "▼", `--${tone}`, text);
  };
  return [
    lines.length > 1 && lines.map((line, number) => keyItem(lineStyle(number), line.name)),
    levels.length > 0 && item("━", "--quiet", "level and noise"),
    suspects && item("▮", "--loss", "suspects"),
    step("worse", "regression"),
    step("better", "improvement"),
    Object.entries(MARKS).map(
      ([type, mark]) =>
        marks.some((one) => one.type === type) && item(mark.symbol, "--quiet", mark.label),
    ),
    has("beyond") && item("✳", "--quiet", "off the scale"),
    has("aside") && item("○", "--line0", "outside the history"),
    has("failed") && item("×", "--worse", "failed"),
  ];
}
