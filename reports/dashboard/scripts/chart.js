// A live plot over commits, whose zoom is part of the address.
//
// `lines` each have a `name` and `points`, and a point has a `commit`, a `track`, a `value` (null if
// it failed), its `text` and `notes`. `steps`, `marks`, `levels` and `suspects` give commits by number.

import { failure, get, set, watch } from "lookback/address.js";
import { extremes, valueSpan } from "lookback/axes.js";
import { commits, findCommit } from "lookback/catalog.js";
import { el, fill } from "lookback/dom.js";
import { draw, erase, lineStyle, MARKS } from "lookback/drawing.js";
import { addReadout } from "lookback/readout.js";

const HINT = "Arrow keys read the points, and Enter opens a point's commit.";
const EDGE = 0.04; // of the height: where points beyond the scale are drawn

const redraws = new WeakMap();

// Plots are costly, so each waits until it is nearly in sight.
const approaching = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      approaching.unobserve(target);
      redraws.get(target)();
    }
  },
  { rootMargin: "100px" },
);

/** `content()` promises what to draw. `zoomKey` names the plot's zoom in the address. */
export function chart(title, zoomKey, content) {
  const canvas = el("div.canvas");
  const frame = el(
    "div.frame",
    { id: `plot-${zoomKey}`, tabindex: 0, role: "application", "aria-label": `${title}. ${HINT}` },
    canvas,
  );
  const caption = el("figcaption");
  const figure = el("figure.chart", frame, caption);
  let shown = { lines: [] },
    queue = Promise.resolve();

  function zoomTo(low, high) {
    const [first, last] = [
      commits[Math.max(Math.ceil(low), 0)],
      commits[Math.min(Math.floor(high), commits.length - 1)],
    ];
    if (first?.index <= last?.index) set({ [zoomKey]: `${first.key}..${last.key}` });
    else redraw();
  }

  function unzoom() {
    set({ [zoomKey]: "" });
    frame.focus();
  }

  async function paint() {
    const scene = layOut(await content(), zoomRange(zoomKey));
    const reset =
      Boolean(get(zoomKey)) && el("button.link", { onclick: unzoom }, "Show all commits");
    shown = { lines: [] };
    fill(caption, scene ? key(scene) : "There is no value to draw here. ", reset);
    if (scene) shown = { lines: scene.lines, place: await draw(canvas, scene, zoomTo) };
    else erase(canvas);
  }

  function redraw() {
    figure.ariaBusy = "true";
    const turn = (queue = queue.then(paint).catch((error) => fill(caption, failure(error))));
    turn.then(() => turn === queue && (figure.ariaBusy = null));
  }

  redraws.set(figure, redraw);
  addReadout(frame, () => shown);
  return watch(figure, [zoomKey], () => schedule(figure));
}

function schedule(figure) {
  figure.ariaBusy = "true";
  approaching.observe(figure);
}

function zoomRange(zoomKey) {
  const [first, last] = get(zoomKey).split("..").map(findCommit);
  return [first?.index ?? 0, last?.index ?? commits.length - 1];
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
    line.points = line.points.map((point) => ({ ...point, ...placed(point), name: line.name }));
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
  const item = (symbol, colour, text) =>
    el(
      "span.key",
      el("i", { style: `color: var(${colour})`, "aria-hidden": "true" }, symbol),
      text,
    );
  const has = (kind) => lines.some((line) => line.points.some((point) => point.kind === kind));
  const step = (tone, text) => {
    const found = steps.find((one) => one.tone === tone);
    return found && item(found.rises ? "▲" : "▼", `--${tone}`, text);
  };
  return [
    lines.length > 1 &&
      lines.map((line, number) =>
        item(lineStyle(number).symbol, lineStyle(number).colour, line.name),
      ),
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

// A drawing has its colours and the number of its labels built in.
function redrawAll() {
  for (const figure of document.querySelectorAll("figure.chart")) schedule(figure);
}
let width = innerWidth;
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawAll);
addEventListener("resize", () => {
  if (width !== innerWidth) redrawAll();
  width = innerWidth;
});
