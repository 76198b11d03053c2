"""Open the dashboard's pages in Chromium, and wait until they are drawn."""

import shutil
from typing import Any

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
DESKTOP = {"width": 1280, "height": 720}

# A plot that is out of sight stays busy until it comes near.
SETTLED = """async () => {
  const inSight = ({ top, bottom }) => top < innerHeight && bottom > 0;
  const awaited = (node) => !node.matches("figure") || inSight(node.getBoundingClientRect());
  do await new Promise(requestAnimationFrame);
  while ([...document.querySelectorAll("[aria-busy]")].some(awaited));
}"""


def launch(driver: Any) -> Any:
    """`driver` is Playwright's."""
    # Without the flag, Chromium emulates a GPU on the CPU.
    return driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
