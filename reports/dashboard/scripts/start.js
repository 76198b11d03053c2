// Starts the page that the document names.

import { failure } from "lookback/address.js";
import { fill } from "lookback/dom.js";

const root = document.getElementById("live");

try {
  const { render } = await import(`lookback/pages/${document.documentElement.dataset.page}.js`);
  fill(root, await render(JSON.parse(document.getElementById("data").textContent)));
} catch (error) {
  fill(root, failure(error));
}
root.ariaBusy = null;

// The browser restores the scroll position before there is anything to scroll.
addEventListener("pagehide", () => history.replaceState({ scrollY }, ""));
(function restoreScroll() {
  if (document.querySelector(".view[aria-busy]")) requestAnimationFrame(restoreScroll);
  else if (history.state?.scrollY) scrollTo(0, history.state.scrollY);
})();

addEventListener("keydown", (event) => {
  const box = document.getElementById("search");
  if (
    box &&
    event.key === "/" &&
    !event.target.matches("input, select") &&
    !event.ctrlKey &&
    !event.metaKey
  ) {
    event.preventDefault();
    box.focus();
  }
});
