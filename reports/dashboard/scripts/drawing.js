// Draws a plot over commits, as chart.js has laid it out.

import { commitLabels } from "lookback/axes.js";
import { addShapes, colour, lineStyle, newFigure, show, textStyle } from "lookback/bokeh.js";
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
export async function draw(node, scene) {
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
  // Each call of Bokeh's costs tens of milliseconds, so there is one for each kind of shape.
  addShapes(figure, "patches", areas(scene, y));
  addShapes(figure, "multi_line", strokes(scene, y));
  addShapes(figure, "scatter", markers(scene, y));
  addShapes(figure, "text", stepLabels(scene, y, width), {
    ...textStyle(),
    text_font_style: "bold",
    text_baseline: "middle",
    background_fill_color: colour("--paper"),
    background_fill_alpha: 0.85,
    padding: 1,
  });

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

/** The suspected commits, and the noise around each level. */
function areas({ suspects, levels, span }, y) {
  const area = ([left, right], values, name, fill_alpha) => ({
    xs: [left, right, right, left],
    ys: values.map(y),
    fill_color: colour(name),
    fill_alpha,
    line_alpha: 0,
  });
  const bands = levels.map((level) => {
    const { from, to } = level;
    const ratio = Math.exp(level.noise);
    return area(reach(level), [from / ratio, to / ratio, to * ratio, from * ratio], "--quiet", 0.2);
  });
  return suspects
    ? [area(suspects, [span.low, span.low, span.high, span.high], "--loss", 0.14), ...bands]
    : bands;
}

function reach({ first, last }) {
  return [first - 0.4, last + 0.4];
}

function strokes({ lines, levels, marks, span }, y) {
  const stroke = (xs, values, line_color, line_alpha, line_dash = "solid") => ({
    xs,
    ys: values.map(y),
    line_color,
    line_alpha,
    line_dash,
    line_width: 1.2,
  });
  const quiet = colour("--quiet");
  return [
    ...levels.map((level) => stroke(reach(level), [level.from, level.to], quiet, 0.8)),
    ...marks
      .filter(({ type }) => MARKS[type].dash)
      .map(({ type, commit }) =>
        stroke([commit - 0.5, commit - 0.5], [span.low, span.high], quiet, 0.6, MARKS[type].dash),
      ),
    ...lines.map(({ points }, number) => {
      const joined = points.filter(({ kind }) => kind === "measured" || kind === "beyond");
      return stroke(
        joined.map(({ x }) => x),
        joined.map(({ drawn }) => drawn),
        colour(lineStyle(number).colour),
        lines.length > 1 ? 0.9 : 0.5,
      );
    }),
  ];
}

function markers({ lines, marks, steps, span }, y) {
  const [quiet, worse] = ["--quiet", "--worse"].map(colour);
  const place = (x, value, marker, size, color, filled) => ({
    x,
    y: y(value),
    marker,
    size,
    line_color: color,
    fill_color: color,
    fill_alpha: Number(filled),
  });
  const ofLine = ({ points }, number) => {
    const style = lineStyle(number);
    const color = colour(style.colour);
    const size = points.length > 150 ? 3 : points.length > MOST_MARKERS ? 4 : 6;
    const looks = {
      measured: (lines.length === 1 || points.length <= MOST_MARKERS) && [
        style.marker,
        size,
        color,
        true,
      ],
      aside: [style.marker, 7, color, false],
      beyond: ["asterisk", 8, color, false],
      failed: ["x", 8, worse, false],
    };
    return points
      .filter(({ kind }) => looks[kind])
      .map(({ x, drawn, kind }) => place(x, drawn, ...looks[kind]));
  };
  return [
    ...marks.map(({ type, commit }) =>
      place(commit - 0.5, span.at(0.97), MARKS[type].marker, 7, quiet, false),
    ),
    ...lines.flatMap(ofLine),
    ...steps.map(({ commit, value, rises, tone, sure }) =>
      place(commit, value, rises ? "triangle" : "inverted_triangle", 11, colour(`--${tone}`), sure),
    ),
  ];
}

/** The first steps that have room get their size written beside them. */
function stepLabels({ steps, first, last }, y, width) {
  const apart = (STEP_LABEL_PIXELS / width) * (last - first + 1);
  const labelled = [];
  for (const step of steps) {
    if (labelled.every((other) => Math.abs(other.commit - step.commit) > apart))
      labelled.push(step);
  }
  return labelled.slice(0, MOST_LABELLED_STEPS).map(({ commit, value, label, rises, tone }) => {
    // To the right lies the new level, which a label there must clear.
    const side =
      commit - first + 0.5 > apart
        ? { text_align: "right", x_offset: -10, y_offset: 0 }
        : { text_align: "left", x_offset: 10, y_offset: rises ? 12 : -12 };
    return { x: commit, y: y(value), text: label, text_color: colour(`--${tone}`), ...side };
  });
}
