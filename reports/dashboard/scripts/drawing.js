// Draws a plot over commits. This is the only module that knows of Bokeh.

import { commitLabels, logTicks } from "lookback/axes.js";
import { scaleFor } from "lookback/format.js";
import { loadScript } from "lookback/load.js";

const COLOURS = 8; // `--line0` and so on, in the style sheet
const MARKERS = [
  ["circle", "●"],
  ["square", "■"],
  ["diamond", "◆"],
];
const MOST_MARKERS = 40; // on each of several lines, which more would hide
const MOST_LABELLED_STEPS = 8;
const STEP_LABEL_PIXELS = 70;

/** How each kind of mark looks along the plot's top edge, and in its key. */
export const MARKS = {
  break: { marker: "square", symbol: "□", dash: "dashed", label: "break" },
  dependency: { marker: "diamond", symbol: "◇", dash: "dotted", label: "new dependency" },
  card: { marker: "circle", symbol: "○", label: "other card" },
};

const plots = new Map(); // by the element that holds each
let library;

export function lineStyle(number) {
  const [marker, symbol] = MARKERS[number % MARKERS.length];
  return { colour: `--line${number % COLOURS}`, marker, symbol };
}

/** `scene` is what chart.js lays out. Resolves to a function that gives a point's place in `node`. */
export async function draw(node, scene, onZoom) {
  await (library ??= loadScript("bokeh.js"));
  const style = getComputedStyle(node);
  const colour = (name) => style.getPropertyValue(name).trim();
  const [divisor, unitName] = scaleFor(
    scene.log ? Math.sqrt(scene.span.low * scene.span.high) : scene.span.high,
    scene.unit,
  );
  const y = (value) => value / divisor;
  const edge = Math.max(0.5, 0.015 * (scene.last - scene.first));
  const figure = Bokeh.Plotting.figure({
    sizing_mode: "stretch_both",
    toolbar_location: null,
    tools: [],
    context_menu: null,
    x_range: [scene.first - edge, scene.last + edge],
    y_range: [y(scene.span.low), y(scene.span.high)],
    y_axis_type: scene.log ? "log" : "linear",
    y_axis_label: unitName ? `${scene.label} (${unitName})` : scene.label,
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
    min_border: 4,
    min_border_right: 12,
  });
  const font = {
    font: style.fontFamily,
    font_size: "11px",
    font_style: "normal",
    color: colour("--quiet"),
  };
  styleAxes(figure, scene, node.clientWidth, font, colour("--rule"));
  addBackdrop(figure, scene, y, colour);
  addLines(figure, scene, y, colour);
  addSteps(figure, scene, y, colour, font, node.clientWidth);

  // On a touch screen a drag must scroll the page.
  if (!matchMedia("(pointer: coarse)").matches) {
    const zoom = new Bokeh.BoxZoomTool({ dimensions: "width" });
    figure.add_tools(zoom);
    figure.toolbar.active_drag = zoom;
    figure.on_event("rangesupdate", ({ x0, x1 }) => onZoom(x0, x1));
  }
  erase(node);
  const plot = await Bokeh.Plotting.show(figure, node);
  plots.set(node, plot);
  return (point) => [
    plot.frame.x_scale.compute(point.commit.index),
    plot.frame.y_scale.compute(y(point.drawn)),
  ];
}

/** Bokeh holds on to every plot, so those that have left the page go too. */
export function erase(node) {
  for (const [holder, plot] of plots) {
    if (holder === node || !holder.isConnected) {
      plot.remove();
      plots.delete(holder);
    }
  }
}

function styleAxes(figure, scene, width, font, rule) {
  for (const axis of [...figure.xaxes, ...figure.yaxes]) {
    axis.setv({
      ...prefixed("major_label_text_", font),
      ...prefixed("axis_label_text_", font),
      axis_line_color: null,
      major_tick_line_color: null,
      minor_tick_line_color: null,
      major_tick_out: 0,
    });
  }
  const labels = commitLabels(scene.first, scene.last, width - 60);
  figure.xaxes[0].setv({
    ticker: new Bokeh.FixedTicker({ ticks: [...labels.keys()] }),
    major_label_overrides: labels,
    axis_line_color: rule,
    major_tick_line_color: rule,
    major_tick_in: 0,
    major_tick_out: 4,
  });
  figure.yaxes[0].formatter = new Bokeh.BasicTickFormatter({
    power_limit_high: 7,
    power_limit_low: -5,
  });
  const ticks = scene.log ? logTicks(figure.y_range.start, figure.y_range.end) : [];
  const ticker = ticks.length
    ? new Bokeh.FixedTicker({ ticks })
    : new Bokeh.BasicTicker({ desired_num_ticks: 4 });
  figure.yaxes[0].ticker = figure.ygrid.ticker = ticker;
  figure.xgrid.grid_line_color = null;
  figure.ygrid.grid_line_color = rule;
}

/** The suspected commits, the levels with their noise, and the marks. */
function addBackdrop(figure, { suspects, levels, marks, span }, y, colour) {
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

function addLines(figure, { lines }, y, colour) {
  const where = (points) => ({
    x: points.map((point) => point.commit.index),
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

function addSteps(figure, { steps, first, last }, y, colour, font, width) {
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
    ...prefixed("text_", font),
    text_color: tones(labelled),
    text_font_style: "bold",
    text_baseline: "middle",
    background_fill_color: colour("--paper"),
    background_fill_alpha: 0.85,
    padding: 1,
  });
}

function prefixed(prefix, properties) {
  return Object.fromEntries(
    Object.entries(properties).map(([name, value]) => [prefix + name, value]),
  );
}
