// The zoom of a plot over commits. The address holds it as FIRST..LAST, each a commit, a day or empty.

import { get, set, view, watch } from "lookback/address.js";
import { commits, findCommit } from "lookback/catalog.js";
import { field, select } from "lookback/controls.js";
import { el } from "lookback/dom.js";
import { DRAG_PIXELS } from "lookback/readout.js";

const DAY = /^\d{4}-\d\d-\d\d$/;
const RECENT = [20, 50, 200]; // commits
const KEY_FACTORS = { "+": 0.5, "=": 0.5, "-": 2 };

/** The numbers of the first and the last commit to show. */
export function zoomRange(key) {
  const [first = "", last = ""] = get(key).split("..");
  const from = DAY.test(first) ? commits.find(({ day }) => day >= first) : findCommit(first);
  const to = DAY.test(last) ? commits.findLast(({ day }) => day <= last) : findCommit(last);
  return [
    from?.index ?? (DAY.test(first) ? Infinity : 0),
    to?.index ?? (DAY.test(last) ? -1 : commits.length - 1),
  ];
}

/**
 * By a drag across the frame, with a mouse or a finger, and by keys. `current()` gives the `first`
 * and `last` commit that are drawn, and `commitAt` a pixel. `chosen()` is the point being read.
 */
export function addZoom(frame, key, current, chosen) {
  const band = el("div.band", { hidden: true });
  const pixel = (event) => event.clientX - frame.getBoundingClientRect().left;
  let start;

  function zoomTo(low, high) {
    const [first, last] = [
      Math.max(Math.ceil(low), 0),
      Math.min(Math.floor(high), commits.length - 1),
    ];
    const all = first === 0 && last === commits.length - 1;
    if (first <= last) set({ [key]: all ? "" : `${commits[first].key}..${commits[last].key}` });
  }

  function stop() {
    start = undefined;
    band.hidden = true;
  }

  const listeners = {
    pointerdown: (event) => {
      if (event.button || !current()) return;
      start = event.isPrimary ? pixel(event) : undefined;
      frame.setPointerCapture(event.pointerId);
    },
    pointermove: (event) => {
      if (start == null) return;
      const end = Math.min(Math.max(pixel(event), 0), frame.clientWidth);
      band.hidden = Math.abs(end - start) <= DRAG_PIXELS;
      band.style.left = `${Math.min(start, end)}px`;
      band.style.width = `${Math.abs(end - start)}px`;
    },
    pointerup: (event) => {
      if (start != null && !band.hidden && current())
        zoomTo(...[start, pixel(event)].sort((a, b) => a - b).map(current().commitAt));
      stop();
    },
    pointercancel: stop,
    keydown: (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "0") set({ [key]: "" });
      if (!Object.hasOwn(KEY_FACTORS, event.key)) return;
      const factor = KEY_FACTORS[event.key];
      const [first, last] =
        factor < 1 && current() ? [current().first, current().last] : zoomRange(key);
      const centre = chosen()?.x ?? (first + last) / 2;
      const reach = Math.max((factor * (last - first + 1)) / 2, 1);
      zoomTo(centre - reach, centre + reach);
    },
  };
  for (const [type, listener] of Object.entries(listeners)) frame.addEventListener(type, listener);
  frame.append(band);
}

/** Zooming to the newest of the `measured` commits, or by dates. */
export function zoomControls(key, measured) {
  const recent = RECENT.filter((size) => size < measured.length).map((size) => [
    `${measured.at(-size).key}..`,
    `newest ${size}`,
  ]);
  const choices = view([key], () => {
    const other = get(key) && !recent.some(([value]) => value === get(key));
    return select("Commits", key, [
      ["", "all"],
      ...recent,
      ...(other ? [[get(key), "zoomed"]] : []),
    ]);
  });
  return [recent.length > 0 && choices, dayField("From", key, 0), dayField("To", key, 1)];
}

function dayField(label, key, side) {
  const ends = () => [...get(key).split(".."), ""].slice(0, 2);
  const onchange = () => {
    const [first, last] = ends().with(side, box.value);
    set({ [key]: first || last ? `${first}..${last}` : "" }, { replace: DAY.test(ends()[side]) });
  };
  const box = el("input", { type: "date", id: `choose-${key}-${label.toLowerCase()}`, onchange });
  watch(box, [key], () => {
    const day = DAY.test(ends()[side]) ? ends()[side] : (findCommit(ends()[side])?.day ?? "");
    if (box.value !== day) box.value = day;
  });
  return field(label, box);
}
