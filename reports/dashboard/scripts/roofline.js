// The roofline of one result: how near each case comes to what memory and arithmetic allow.

import { get } from "lookback/address.js";
import { extremes } from "lookback/axes.js";
import { addShapes, colour, erase, lineStyle, newFigure, show, textStyle } from "lookback/bokeh.js";
import { el, fill } from "lookback/dom.js";
import { keyItem, liveFigure } from "lookback/figure.js";
import { count, number, quantity } from "lookback/format.js";
import { seriesAddress } from "lookback/links.js";
import { seriesMatcher } from "lookback/search.js";

const TERA = 1e12;
const ROOM = 2.5; // the factor by which the axes reach beyond what is drawn
const SAME_HEIGHT = 0.06; // of the plot: ceilings nearer than this share a label

/** Nothing, unless some case of the result gave its operations and bytes. */
export function roofline(result) {
  if (!result.roofline) return null;
  const { unplaced } = result.roofline;
  return [
    el("h3", "Roofline"),
    el(
      "p.quiet",
      "The slope is the bandwidth of a copy, and each level is the rate of a matrix product in one precision. Both were measured in this run.",
      unplaced > 0 && ` Left out for want of bytes: ${count(unplaced, "case")}.`,
    ),
    el(
      "div.panel.tall.roofline",
      liveFigure("Roofline", "q", (canvas, caption) => paint(result, canvas, caption)),
    ),
  ];
}

async function paint(result, canvas, caption) {
  const matches = seriesMatcher(get("q"));
  const all = result.roofline.cases
    .map((one) => ({ ...one, series: result.points[one.offset].series, y: one.rate / TERA }))
    .sort((a, b) => a.x - b.x);
  const points = all.filter((one) => matches(one.series));
  const lines = [...Map.groupBy(points, (point) => point.series.case.benchmark)].map(
    ([{ name }, own]) => ({ name, points: own }),
  );
  if (!points.length) {
    fill(caption, "Nothing matches.");
    return erase(canvas);
  }
  const memory = result.copyBandwidth && result.copyBandwidth / TERA;
  const ceilings = Object.entries(result.roofline.ceilings)
    .map(([name, rate]) => ({ name, y: rate / TERA }))
    .sort((a, b) => b.y - a.y);
  fill(
    caption,
    lines.map(({ name }, i) => keyItem(lineStyle(i), name)),
    memory &&
      keyItem({ symbol: "╱", colour: "--ink" }, `copy ${number(result.copyBandwidth / 1e9)} GB/s`),
    ceilings.map(({ name, y }) =>
      keyItem({ symbol: "─", colour: "--ink" }, `${name} ${quantity(y, "TFLOP/s")}`),
    ),
  );

  const corners = memory ? ceilings.map(({ y }) => y / memory) : [];
  const x = {
    range: widened([...all.map((one) => one.x), ...corners]),
    log: true,
    label: "operations for each byte",
  };
  const y = {
    range: widened([...all, ...ceilings].map((one) => one.y)),
    log: true,
    label: "TFLOP/s",
  };
  const figure = await newFigure(x, y);
  addRoof(figure, memory, ceilings, x.range, y.range);
  const dots = lines.flatMap(({ points: own }, i) => {
    const style = lineStyle(i);
    const [marker, fill_color] = [style.marker, colour(style.colour)];
    return own.map((point) => ({ x: point.x, y: point.y, marker, fill_color }));
  });
  addShapes(figure, "scatter", dots, { size: 9, line_color: colour("--paper") });
  const pixel = await show(figure, canvas);
  return {
    lines,
    describe,
    place: (point) => pixel(point.x, point.y),
    addressOf: (point) => seriesAddress(point.series),
  };
}

function widened(values) {
  const [low, high] = extremes(values);
  return [low / ROOM, high * ROOM];
}

function addRoof(figure, memory, ceilings, [left, right], [bottom, top]) {
  const peak = ceilings[0]?.y ?? top;
  const slope = memory ? [{ xs: [bottom / memory, peak / memory], ys: [bottom, peak] }] : [];
  const levels = ceilings.map(({ y }) => ({ xs: [memory ? y / memory : left, right], ys: [y, y] }));
  addShapes(figure, "multi_line", [...slope, ...levels], {
    line_color: colour("--quiet"),
    line_width: 1.5,
  });

  const labels = [];
  for (const { name, y } of ceilings) {
    const above = labels.at(-1);
    if (above && Math.log(above.y / y) < SAME_HEIGHT * Math.log(top / bottom))
      above.text += `, ${name}`;
    else labels.push({ x: right, y, text: name });
  }
  addShapes(figure, "text", labels, {
    ...textStyle(),
    text_align: "right",
    text_baseline: "bottom",
    x_offset: -2,
    y_offset: -1,
  });
}

function describe({ series, x, y, share, precision, limit }) {
  return [
    el(
      "div",
      el("b", quantity(y, "TFLOP/s")),
      share != null && ` · ${quantity(100 * share, "%")} of the roof`,
      precision && ` in ${precision}`,
    ),
    el("div", series.case.name),
    limit && el("div", `Limited by ${limit}`),
    el("div.quiet", `${number(x)} operations for each byte`),
  ];
}
