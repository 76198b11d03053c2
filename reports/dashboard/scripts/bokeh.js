// Bokeh's figures in the page's own colours and type.

import { logTicks } from "lookback/axes.js";
import { loadScript } from "lookback/load.js";

const COLOURS = 8; // `--line0` and so on, in the style sheet
const MARKERS = [
  ["circle", "●"],
  ["square", "■"],
  ["diamond", "◆"],
];

const plots = new Map(); // by the element that holds each
let library;

export function lineStyle(number) {
  const [marker, symbol] = MARKERS[number % MARKERS.length];
  return { colour: `--line${number % COLOURS}`, marker, symbol };
}

/** A variable of the style sheet. */
export function colour(name) {
  return getComputedStyle(document.body).getPropertyValue(name).trim();
}

/** Bokeh's properties of text, which it names with a prefix. */
export function textStyle(prefix = "text_") {
  const { fontFamily } = getComputedStyle(document.body);
  const style = {
    font: fontFamily,
    font_size: "11px",
    font_style: "normal",
    color: colour("--quiet"),
  };
  return Object.fromEntries(Object.entries(style).map(([name, value]) => [prefix + name, value]));
}

/** Each axis has a `range`, and may have a `label` and be `log`. */
export async function newFigure(x, y) {
  await (library ??= loadScript("bokeh.js"));
  const figure = Bokeh.Plotting.figure({
    x_range: x.range,
    x_axis_type: x.log ? "log" : "linear",
    x_axis_label: x.label ?? "",
    y_range: y.range,
    y_axis_type: y.log ? "log" : "linear",
    y_axis_label: y.label,
    sizing_mode: "stretch_both",
    toolbar_location: null,
    tools: [],
    context_menu: null,
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
    min_border: 4,
    min_border_right: 12,
  });
  for (const [{ range, log }, [axis], grid] of [
    [x, figure.xaxes, figure.xgrid],
    [y, figure.yaxes, figure.ygrid],
  ]) {
    const ticks = log ? logTicks(...range) : [];
    const ticker = ticks.length
      ? new Bokeh.FixedTicker({ ticks })
      : new Bokeh.BasicTicker({ desired_num_ticks: 4 });
    axis.setv({
      ...textStyle("major_label_text_"),
      ...textStyle("axis_label_text_"),
      ticker,
      formatter: new Bokeh.BasicTickFormatter({ power_limit_high: 7, power_limit_low: -5 }),
      axis_line_color: null,
      major_tick_line_color: null,
      minor_tick_line_color: null,
      major_tick_out: 0,
    });
    Object.assign(grid, { ticker, grid_line_color: colour("--rule") });
  }
  return figure;
}

/** `shapes` all have the same properties of Bokeh's glyph `kind`, and `shared` has any others. */
export function addShapes(figure, kind, shapes, shared = {}) {
  if (!shapes.length) return;
  const names = Object.keys(shapes[0]);
  const data = Object.fromEntries(names.map((name) => [name, shapes.map((shape) => shape[name])]));
  const fields = Object.fromEntries(names.map((field) => [field, { field }]));
  figure[kind]({ ...shared, ...fields, source: new Bokeh.ColumnDataSource({ data }) });
}

/** Resolves to a function that gives the pixel of a pair of values. */
export async function show(figure, node) {
  erase(node);
  const plot = await Bokeh.Plotting.show(figure, node);
  plots.set(node, plot);
  plot.canvas_view.events_el.tabIndex = -1; // the frame around it takes the keys
  return (x, y) => [plot.frame.x_scale.compute(x), plot.frame.y_scale.compute(y)];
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
