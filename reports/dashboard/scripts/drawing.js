// Draws a plot over commits, as chart.js has laid it out.

import { commitLabels } from "lookback/axes.js";
import { colour, lineStyle, newFigure, show, textStyle } from "lookback/bokeh.js";
import { scaleFor } from "lookback/format.js";

const MOST_MARKERS = 40; // on each of several lines, which more would hide
const MOST_LABELLED_STEPS = 8;
const STEP_LABEL_PIXELS = 60;
const Y_AXIS_PIXELS = 60;

/** How each kind of mark looks along the plot's top edge, and in its key. */
export const MARKS = {
  break: { marker: "square", symbol: "□", dash: "dashed", label: "break" },
  dependency: { marker: "diamond", symbol: "◇", dash: "dotted", label: "new dependency" },
  card: { marker: "circle", symbol: "○", label: "other card" },
};

/** Resolves to a function that gives a point's place in `node`. */
export async function draw(node, scene, onZoom) {
  const { first, last, span, log } = scene;
  const [divisor, unit] = scaleFor(log ? Math.sqrt(span.low * span.high) : span.high, scene.unit);
  const y = (value) => value / divisor;
  const edge = Math.max(0.5, 0.015 * (last - first));
  const figure = await newFigure(
    { range: [first - edge, last + edge] },
    {
      range: [y(span.low), y(span.high)],
      log,
      label: unit ? `${scene.label} (${unit})` : scene.label,
    },
  );
  const width = node.clientWidth - Y_AXIS_PIXELS;
  labelCommits(figure, commitLabels(first, last, width));
  addBackdrop(figure, scene, y);
  addLines(figure, scene, y);
  addSteps(figure, scene, y, width);

  // On a touch screen a drag must scroll the page.
  if (!matchMedia("(pointer: coarse)").matches) {
    const zoom = new Bokeh.BoxZoomTool({ dimensions: "width" });
    figure.add_tools(zoom);
    figure.toolbar.active_drag = zoom;
    figure.on_event("rangesupdate", ({ x0, x1 }) => onZoom(x0, x1));
  }
  const pixel = await show(figure, node);
  return (point) => pixel(point.x, y(point.drawn));
}

function labelCommits(figure, labels) {
  figure.xgrid.grid_line_color = null;
  figure.xaxes[0].setv({
    ticker: new Bokeh.FixedTicker({ ticks: [...labels.keys()] }),
    major_label_overrides: labels,
    axis_line_color: colour("--rule"),
    major_tick_line_color: colour("--rule"),
    major_tick_in: 0,
    major_tick_out: 4,
  });
}

/** The suspected commits, the levels with their noise, and the marks. */
function addBackdrop(figure, { suspects, levels, marks, span }, y) {
  const [bottom, top] = [y(span.low), y(span.high)];
  if (suspects) {
    figure.quad({
      left: [suspects[0]],
      right: [suspects[1]],
      bottom,
      top,
      fill_color: colour("--loss"),
      fill_alpha: 0.14,
      line_color: null,
    });
  }
  if (levels.length) {
    const ends = levels.map(({ first, last }) => [first - 0.4, last + 0.4]);
    const band = ({ from, to, noise }) => {
      const ratio = Math.exp(noise);
      return [from / ratio, to / ratio, to * ratio, from * ratio].map(y);
    };
    const color = colour("--quiet");
    figure.patches({
      xs: ends.map(([a, b]) => [a, b, b, a]),
      ys: levels.map(band),
      fill_color: color,
      fill_alpha: 0.2,
      line_color: null,
    });
    figure.multi_line({
      xs: ends,
      ys: levels.map(({ from, to }) => [y(from), y(to)]),
      line_color: color,
      line_width: 1,
    });
  }
  for (const [type, { marker, dash }] of Object.entries(MARKS)) {
    const x = marks.filter((mark) => mark.type === type).map((mark) => mark.commit - 0.5);
    if (!x.length) continue;
    const line_color = colour("--quiet");
    if (dash)
      figure.segment({
        x0: x,
        x1: x,
        y0: bottom,
        y1: top,
        line_color,
        line_dash: dash,
        line_alpha: 0.6,
      });
    figure.scatter({
      x,
      y: y(span.at(0.97)),
      marker,
      size: 7,
      line_color,
      fill_color: colour("--paper"),
    });
  }
}

function addLines(figure, { lines }, y) {
  const where = (points) => ({
    x: points.map((point) => point.x),
    y: points.map((point) => y(point.drawn)),
  });
  const scatter = (points, style) =>
    points.length && figure.scatter({ ...where(points), ...style });
  lines.forEach(({ points }, number) => {
    const { colour: name, marker } = lineStyle(number);
    const color = colour(name);
    const kind = (wanted) => points.filter((point) => point.kind === wanted);
    const measured = kind("measured");
    const size = measured.length > 150 ? 3 : measured.length > 40 ? 4 : 6;
    figure.line({
      ...where(points.filter(({ kind }) => kind === "measured" || kind === "beyond")),
      line_color: color,
      line_width: 1.3,
      line_alpha: lines.length > 1 ? 0.9 : 0.5,
    });
    if (lines.length === 1 || measured.length <= MOST_MARKERS)
      scatter(measured, { marker, size, color });
    scatter(kind("aside"), { marker, size: 7, line_color: color, fill_color: null });
    scatter(kind("beyond"), { marker: "asterisk", size: 8, color });
    scatter(kind("failed"), {
      marker: "x",
      size: 7,
      line_color: colour("--worse"),
      line_width: 1.5,
    });
  });
}

function addSteps(figure, { steps, first, last }, y, width) {
  if (!steps.length) return;
  const tones = (list) => list.map((step) => colour(`--${step.tone}`));
  figure.scatter({
    x: steps.map((step) => step.commit),
    y: steps.map((step) => y(step.value)),
    size: 11,
    marker: steps.map((step) => (step.rises ? "triangle" : "inverted_triangle")),
    line_color: tones(steps),
    fill_color: tones(steps),
    fill_alpha: steps.map((step) => (step.sure ? 1 : 0.1)),
  });
  const apart = (STEP_LABEL_PIXELS / width) * (last - first + 1);
  const labelled = [];
  for (const step of steps) {
    if (
      labelled.length < MOST_LABELLED_STEPS &&
      labelled.every((other) => Math.abs(other.commit - step.commit) > apart)
    )
      labelled.push(step);
  }
  const leftwards = labelled.map((step) => step.commit - first + 0.5 > apart);
  figure.text({
    x: labelled.map((step) => step.commit),
    y: labelled.map((step) => y(step.value)),
    text: labelled.map((step) => step.label),
    // To the right lies the new level, which the label must clear.
    y_offset: labelled.map((step, i) => (leftwards[i] ? 0 : step.rises ? 12 : -12)),
    x_offset: leftwards.map((left) => (left ? -10 : 10)),
    text_align: leftwards.map((left) => (left ? "right" : "left")),
    ...textStyle(),
    text_color: tones(labelled),
    text_font_style: "bold",
    text_baseline: "middle",
    background_fill_color: colour("--paper"),
    background_fill_alpha: 0.85,
    padding: 1,
  });
}
