// All that a reader chooses is kept in the address, after the `#`, and views follow it from there.

import { el, fill } from "lookback/dom.js";

const refreshers = new WeakMap();

export function get(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
}

/** The `#` part for these settings. Empty ones are left out. */
export function fragment(settings) {
  const given = Object.entries(settings).filter(([, value]) => value);
  return given.length ? `#${new URLSearchParams(given)}` : "";
}

/** With `replace`, Back skips this change. */
export function set(changes, { replace = false } = {}) {
  const hash = fragment({
    ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
    ...changes,
  });
  if (hash === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", location.href.split("#")[0] + hash);
  refreshAll();
}

/** Call `update` now, and again when one of `keys` changes while `node` is on the page. */
export function watch(node, keys, update) {
  let seen;
  const refresh = () => {
    const now = JSON.stringify(keys.map(get));
    if (now !== seen) {
      seen = now;
      update();
    }
  };
  refreshers.set(node, refresh);
  node.dataset.watches = "";
  refresh();
  return node;
}

/** An element that holds what `build` returns or promises, built anew when one of `keys` changes. */
export function view(keys, build) {
  const node = el("div.view");
  let turn = 0;
  return watch(node, keys, async () => {
    const own = ++turn;
    node.ariaBusy = "true";
    const content = await (async () => build())().catch(failure);
    if (own !== turn) return;
    const focused = node.contains(document.activeElement) && document.activeElement.id;
    fill(node, content);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    node.ariaBusy = null;
  });
}

export function failure(error) {
  reportError(error);
  return el("p.notice", { role: "alert" }, error.message);
}

function refreshAll() {
  for (const node of document.querySelectorAll("[data-watches]")) refreshers.get(node)();
}

addEventListener("hashchange", refreshAll);
