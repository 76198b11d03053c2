// Reading a plot's points with the pointer or the arrow keys, and opening the page of one.

import { el, fill } from "lookback/dom.js";

const REACH_PIXELS = 60;
export const DRAG_PIXELS = 4; // a press that moves further is a zoom, not a click

/**
 * `current()` gives what is drawn now: `lines` of `points` in order of their `x`, and the functions
 * of a point `place`, `describe` and `addressOf`. Returns functions that give and `forget` the
 * `chosen` point.
 */
export function addReadout(frame, current) {
  const ring = el("div.ring", { hidden: true });
  const label = el("div.readout", { role: "status", hidden: true });
  let chosen, pressed;

  function choose(point) {
    chosen = point;
    ring.hidden = label.hidden = !point;
    frame.classList.toggle("pointing", Boolean(point));
    if (!point) return;
    fill(label, current().describe(point));
    const [x, y] = current().place(point);
    const above = y > frame.clientHeight / 2;
    const left = Math.max(
      0,
      Math.min(x - label.offsetWidth / 2, frame.clientWidth - label.offsetWidth),
    );
    ring.style.translate = `${x}px ${y}px`;
    label.style.translate = `${left}px ${above ? y - label.offsetHeight - 12 : y + 12}px`;
  }

  function nearest(event) {
    const { left, top } = frame.getBoundingClientRect();
    const { lines, place } = current();
    let best,
      least = REACH_PIXELS;
    for (const point of lines.flatMap((line) => line.points)) {
      const [x, y] = place(point);
      // Being above or below a point counts for less than being beside it.
      const distance = Math.hypot(x + left - event.clientX, (y + top - event.clientY) / 4);
      if (distance < least) [best, least] = [point, distance];
    }
    return best;
  }

  function open(point, event) {
    const address = current().addressOf(point);
    if (event.ctrlKey || event.metaKey) window.open(address);
    else location.assign(address);
  }

  function afterKey(key) {
    const lines = current()
      .lines.map((line) => line.points)
      .filter((points) => points.length);
    if (!lines.length) return undefined;
    const row = Math.max(
      lines.findIndex((points) => points.includes(chosen)),
      0,
    );
    const points = lines[row],
      at = points.indexOf(chosen);
    const inLine = (offset) => {
      const other = lines.at((row + offset) % lines.length);
      return other.find((point) => point.x >= chosen?.x) ?? other.at(-1);
    };
    return {
      ArrowLeft: at < 0 ? points.at(-1) : points[Math.max(at - 1, 0)],
      ArrowRight: points[at + 1] ?? points.at(-1),
      Home: points[0],
      End: points.at(-1),
      ...(lines.length > 1 && { ArrowUp: inLine(-1), ArrowDown: inLine(1) }),
    }[key];
  }

  const listeners = {
    pointermove: (event) =>
      event.pointerType !== "touch" && choose(event.buttons ? undefined : nearest(event)),
    pointerleave: (event) => event.pointerType !== "touch" && choose(undefined),
    pointerdown: (event) => (pressed = event),
    pointerup: (event) => {
      const moved = Math.hypot(event.clientX - pressed?.clientX, event.clientY - pressed?.clientY);
      if (event.button || !(moved <= DRAG_PIXELS)) return;
      const point = nearest(event);
      // A finger cannot hover, so its first tap only reads the point.
      if (point && (point === chosen || event.pointerType !== "touch")) open(point, event);
      else choose(point);
    },
    blur: (event) => frame.contains(event.relatedTarget) || choose(undefined),
    keydown: (event) => {
      if (event.key === "Enter" && chosen && current().lines.length) open(chosen, event);
      if (event.key === "Escape") choose(undefined);
      const point = !event.altKey && afterKey(event.key);
      if (point) {
        event.preventDefault();
        choose(point);
      }
    },
  };
  for (const [type, listener] of Object.entries(listeners))
    frame.addEventListener(type, listener, true);
  frame.append(ring, label);
  return { chosen: () => chosen, forget: () => choose(undefined) };
}
