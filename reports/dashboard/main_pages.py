"""The overview, and the pages that it links to in its top bar."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from reports.analysis.standing import standing_of
from reports.analysis.trend import suite_moves
from reports.dashboard.packing import number
from reports.dashboard.pages import Pages
from reports.results.folder import FAILED

_LARGEST_LOG = 100  # keeps the trend of absurd values finite


def write_main_pages(pages: Pages) -> Path:
    """Returns the overview's path."""
    history = pages.history
    trends: list[list[tuple[int, float | None]]] = [[] for _ in history.tracks]
    suite = np.full((len(history.tracks), len(history.commits)), np.nan)
    for track, moves in suite_moves(history).items():
        costs = np.exp(np.clip(moves.cumsum() - moves.sum(), -_LARGEST_LOG, _LARGEST_LOG))
        trends[track] = list(zip(moves.index.tolist(), map(number, costs), strict=True))
        suite[track, moves.index[1:]] = np.minimum(moves.to_numpy()[1:], _LARGEST_LOG)

    # The last of each is for all machines together.
    scopes = [*range(len(history.tracks)), None]
    standings = [standing_of(history, pages.findings, pages.entries, track) for track in scopes]
    failures = [
        {"series": pages.series_numbers[f.series], "commit": f.commit, "everPassed": f.ever_passed}
        for f in pages.findings.failures
    ]
    overview = {"standings": list(map(asdict, standings)), "failures": failures, "trends": trends}
    index = pages.write("overview.html", "index", overview, warnings=history.results.warnings)

    newest = [series.rows.stop - 1 for series in history.series]
    pages.write_data("newest", pages.tables.of(np.array(newest)))
    lists = {
        "benchmarks": {},
        "commits": {"lists": [_commit_rows(pages, track, suite) for track in scopes]},
        "compare": {},
        "machines": {"counts": [{"cases": s.cases, "open": s.open} for s in standings[:-1]]},
    }
    for name, data in lists.items():
        pages.write("base.html", name, data, page=name, title=name.capitalize())
    return index


def _commit_rows(pages: Pages, track: int | None, suite: np.ndarray) -> list[dict[str, Any]]:
    """A row for each commit that this track measured, or that any did."""
    history = pages.history
    own = np.ones(len(history.points), bool) if track is None else history.column("track") == track
    cases = history.cases_by_commit(own)
    failed = history.cases_by_commit(own & (history.column("status") == FAILED))
    moves = np.ma.masked_invalid(suite if track is None else suite[[track]]).mean(axis=0)
    changes = np.expm1(moves.filled(np.nan))
    rows = []
    for commit in np.flatnonzero(cases).tolist():
        worse, perhaps, better = pages.blames[commit].counts(history, track)
        rows.append(
            {
                "commit": commit,
                "suite": number(changes[commit]),
                "worse": worse,
                "perhaps": perhaps,
                "better": better,
                "failed": int(failed[commit]),
                "cases": int(cases[commit]),
            }
        )
    return rows
