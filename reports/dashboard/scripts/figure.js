// The frame of a live plot: it draws when it comes into sight, and again when it must.

import { failure, watch } from "lookback/address.js";
import { el, fill } from "lookback/dom.js";
import { addReadout } from "lookback/readout.js";
import { addZoom } from "lookback/zoom.js";

const HINT = "Arrow keys read the points, and Enter opens one.";
const ZOOM_HINT = " Plus and minus zoom, and 0 shows all.";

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

/**
 * `paint(canvas, caption)` draws, and resolves to what readout.js needs of the drawing, if there is
 * one. It is called again when the address's `key` changes. With `zooms`, that key holds its zoom.
 */
export function liveFigure(title, key, paint, { zooms = false, id = key } = {}) {
  const [canvas, caption] = [el("div.canvas"), el("figcaption")];
  const frame = el(
    "div.frame",
    {
      id: `plot-${id}`,
      tabindex: 0,
      role: "application",
      "aria-label": `${title}. ${HINT}${zooms ? ZOOM_HINT : ""}`,
    },
    canvas,
  );
  const figure = el("figure.chart", frame, caption);
  let shown;
  let queue = Promise.resolve();

  async function repaint() {
    shown = undefined;
    readout.forget();
    shown = await paint(canvas, caption);
  }

  redraws.set(figure, () => {
    const turn = (queue = queue.then(repaint).catch((error) => fill(caption, failure(error))));
    turn.then(() => turn === queue && (figure.ariaBusy = null));
  });
  const readout = addReadout(frame, () => shown ?? { lines: [] });
  if (zooms) addZoom(frame, key, () => shown, readout.chosen);
  return watch(figure, [key], () => redraw(figure));
}

function redraw(figure) {
  figure.ariaBusy = "true";
  approaching.observe(figure);
}

/** One item of the key under a plot. `colour` names a variable of the style sheet. */
export function keyItem({ symbol, colour }, text) {
  return el(
    "span.key",
    el("i", { style: `color: var(${colour})`, "aria-hidden": "true" }, symbol),
    text,
  );
}

// A drawing has its colours and the number of its labels built in.
function redrawAll() {
  document.querySelectorAll("figure.chart").forEach(redraw);
}
let width = innerWidth;
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redrawAll);
addEventListener("resize", () => {
  if (width !== innerWidth) redrawAll();
  width = innerWidth;
});
