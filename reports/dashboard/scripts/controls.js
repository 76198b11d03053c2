// Form controls, each of which shows one setting of the address and changes it.

import { get, set, watch } from "lookback/address.js";
import { findTrack, tracks } from "lookback/catalog.js";
import { el } from "lookback/dom.js";
import { whole } from "lookback/format.js";

/** `options` are pairs of a value and its text. `also` are other settings to make with a choice. */
export function select(label, key, options, { chosen, also = {} } = {}) {
  const onchange = () => set({ ...also, [key]: box.value });
  const box = el("select", { id: `choose-${key}`, autocomplete: "off", onchange });
  for (const [value, text] of options) box.append(new Option(text, value));
  watch(
    box,
    [key],
    () =>
      (box.selectedIndex = Math.max(
        options.findIndex(([value]) => value === (chosen ?? get(key))),
        0,
      )),
  );
  return field(label, box);
}

export function machineSelect() {
  return select("Machine", "machine", [["", "All in service"], ...trackOptions(tracks)]);
}

/** What `machineSelect` has chosen. A `query` also looks on retired machines. */
export function chosenTracks(query = "") {
  const track = findTrack(get("machine"));
  return track ? [track] : tracks.filter((one) => query.trim() || !one.retired);
}

export function trackOptions(among) {
  const sorted = among.toSorted((a, b) => a.retired - b.retired || a.label.localeCompare(b.label));
  return sorted.map((track) => [track.name, track.label + (track.retired ? " (retired)" : "")]);
}

export function checkbox(label, key) {
  const onchange = () => set({ [key]: box.checked ? "yes" : "" });
  const box = el("input", { type: "checkbox", id: `choose-${key}`, autocomplete: "off", onchange });
  watch(box, [key], () => (box.checked = Boolean(get(key))));
  return el("label.check", box, label);
}

export function searchBox(placeholder) {
  let typing = false; // one visit to the box is one step of Back
  const box = el("input", {
    type: "search",
    id: "search",
    placeholder,
    autocomplete: "off",
    "aria-keyshortcuts": "/",
    oninput: () => {
      const replace = typing;
      set({ q: box.value }, { replace });
      typing = true;
    },
    onblur: () => (typing = false),
  });
  watch(box, ["q"], () => {
    typing = false;
    if (box.value !== get("q")) box.value = get("q");
  });
  return field("Search", box, "wide");
}

/** `choices` have a `value`, a `label`, a `count` and a line of `help`. */
export function tabs(key, choices, value = get(key)) {
  const chosen = choices.find((choice) => choice.value === value) ?? choices[0];
  const tab = (choice) =>
    el(
      "button",
      {
        id: `${key}-${choice.value}`,
        title: choice.help,
        "aria-pressed": String(choice === chosen),
        onclick: () => set({ [key]: choice.value }),
      },
      choice.label,
      choice.count != null && [" ", el("span.count", whole(choice.count))],
    );
  return el("div.tabs", { role: "group", "aria-label": "What to list" }, choices.map(tab));
}

/** The button under a list of `total` items of which `shown` are on the page. */
export function moreButton(key, shown, total, step) {
  const onclick = () => set({ [key]: String(shown + step) }, { replace: true });
  return (
    shown < total &&
    el(
      "button.more",
      { id: `more-${key}`, onclick },
      `Show ${whole(Math.min(step, total - shown))} more of ${whole(total)}`,
    )
  );
}

/** Says so when the address names something that this report does not have. */
export function unknown(noun, key, found) {
  return (
    Boolean(get(key)) &&
    !found &&
    el("p.notice", `There is no ${noun} “${get(key)}” here, so another choice is shown.`)
  );
}

export function field(label, control, style = "") {
  return el(`div.field.${style}`, el("label", { for: control.id }, label), control);
}
