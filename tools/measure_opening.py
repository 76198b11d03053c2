"""Time each kind of page: `python -m tools.measure_opening REPORT`.

Each opens in a new Chromium, with nothing cached, and is timed until its first screen is drawn.
Of the pages of commits and of benchmarks, the one with the most data stands for the rest.
"""

import argparse
import re
import time
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from tools.browser import DESKTOP, SETTLED, launch


def pages_of(report: Path) -> list[Path]:
    folder = report / "pages"
    lists = [folder / f"{name}.html" for name in ("benchmarks", "commits", "compare", "machines")]
    own = [path for path in folder.glob("*-*.html") if path.with_suffix(".js").exists()]
    own.sort(key=lambda path: path.stat().st_size + path.with_suffix(".js").stat().st_size)
    heaviest = {bool(re.match("[0-9a-f]{12}-", path.name)): path for path in own}
    return [report / "index.html", *lists, *heaviest.values()]


def measure(driver: Any, path: Path) -> None:
    browser = launch(driver)
    page = browser.new_page(viewport=DESKTOP, offline=True)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")

    def cpu() -> float:
        found = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in found if metric["name"] == "ProcessTime")

    start, used = time.perf_counter(), cpu()
    page.goto(path.as_uri())
    page.evaluate(SETTLED)
    print(f"{time.perf_counter() - start:.2f} s ({cpu() - used:.2f} s of CPU): {path.name}")
    browser.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("report", type=Path, help="a folder that `lookback report` wrote")
    with sync_playwright() as driver:
        for path in pages_of(parser.parse_args().report.resolve()):
            measure(driver, path)
