"""The overview, and the pages that it links to in its top bar."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from reports.analysis.trend import suite_moves
from reports.dashboard.cards import Card
from reports.dashboard.packing import number
from reports.dashboard.pages import Pages
from reports.results.folder import FAILED

_LARGEST_LOG = 100  # keeps the trend of absurd values finite


def write_main_pages(pages: Pages, cards: list[Card]) -> Path:
    """Returns the overview's path."""
    history = pages.history
    trends: list[list[tuple[int, float | None]]] = [[] for _ in history.tracks]
    suite: dict[tuple[int, int], float] = {}
    for track, moves in suite_moves(history).items():
        costs = np.exp(np.clip(moves.cumsum() - moves.sum(), -_LARGEST_LOG, _LARGEST_LOG))
        trends[track] = list(zip(moves.index.tolist(), map(number, costs), strict=True))
        changes = np.expm1(np.minimum(moves.to_numpy(), _LARGEST_LOG))
        suite |= {(track, c): size for c, size in zip(moves.index[1:], changes[1:], strict=True)}

    failures = [
        {"series": pages.series_numbers[failure.series], "commit": failure.commit}
        for failure in pages.findings.failures
    ]
    overview = {"entries": cards, "failures": failures, "trends": trends}
    index = pages.write("overview.html", "index", overview, warnings=history.results.warnings)

    newest = [series.rows.stop - 1 for series in history.series]
    pages.write_data("newest", pages.tables.of(np.array(newest)))
    lists = {
        "benchmarks": {},
        "commits": {"runs": _runs(pages, suite)},
        "compare": {},
        "machines": {},
    }
    for name, data in lists.items():
        pages.write("base.html", name, data, page=name, title=name.capitalize())
    return index


def _runs(pages: Pages, suite: dict[tuple[int, int], float]) -> list[dict[str, Any]]:
    """A row for each commit on each track."""
    steps = Counter(
        (change.kind, change.series.track, change.commit)
        for change in pages.findings.confirmed
        if change.shape == "step"
    )
    history = pages.history
    cases, failed = np.zeros((2, len(history.tracks), len(history.commits)), int)
    for series in history.series:
        commits = history.column("commit")[series.rows]
        cases[series.track, commits] += 1
        failed[series.track, commits] += history.column("status")[series.rows] == FAILED
    return [
        {
            "track": track,
            "commit": commit,
            "suite": number(suite.get((track, commit))),
            "worse": steps["regression", track, commit],
            "better": steps["improvement", track, commit],
            "failed": int(failed[track, commit]),
            "cases": int(cases[track, commit]),
        }
        for track, commit in np.argwhere(cases).tolist()
    ]
