"""A page per commit, and the results that it and the page that compares load."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lookback_bench.harness.record.flags import DISTURBANCES
from lookback_bench.harness.record.kernels import FACTS
from reports.analysis.change import Change
from reports.analysis.history import History, Rows
from reports.analysis.kernels import resource, short_name, without_numbers
from reports.dashboard.cards import Card
from reports.dashboard.catalog import aside_note
from reports.dashboard.gallery import Plot
from reports.dashboard.measures import change_since
from reports.dashboard.packing import number
from reports.dashboard.pages import Pages
from reports.dashboard.parallel import run_all
from reports.dashboard.roofline import describe_roofline

_MOST_PLOTTED = 20  # commits

Plots = list[tuple[str, list[Plot]]]  # by benchmark


def write_commit_pages(pages: Pages, cards: list[Card]) -> None:
    steps: dict[int, list[Change]] = defaultdict(list)
    for change in pages.findings.confirmed:
        if change.shape == "step":
            steps[change.commit].append(change)
    own_cards: dict[int, list[Card]] = defaultdict(list)
    for card in cards:
        if not card["spreadOut"]:
            own_cards[card["until"]].append(card)
    rows_of = pages.measures.groupby("commit").indices
    jobs: list[Callable[[], None]] = []
    for age, index in enumerate(reversed(range(len(pages.history.commits)))):
        rows = np.asarray(rows_of[index])
        plots = _choose_plots(pages, rows, steps[index], age)
        jobs.append(partial(_write, pages, index, rows, own_cards[index], plots))
    run_all(jobs)


def _choose_plots(pages: Pages, rows: Rows, steps: list[Change], age: int) -> dict[int, Plots]:
    """By track: sweeps while the allowance lasts, and a heat map of each benchmark that moved."""
    history, gallery = pages.history, pages.gallery
    moved = {(step.series.track, history.cases[step.series.case].benchmark) for step in steps}
    moved = moved if gallery.left["heat"] > 0 else set()
    # The newest commit shares the plots of the benchmarks' pages, which are already paid for.
    wants_sweeps = age == 0 or (age < _MOST_PLOTTED and gallery.left["sweep"] > 0)
    groups: dict[tuple[int, str], list[int]] = defaultdict(list)
    for row in rows.tolist() if wants_sweeps or moved else ():
        case = history.cases[history.column("case")[row]]
        groups[history.column("track")[row], case.benchmark].append(row)

    chosen: dict[int, Plots] = defaultdict(list)
    for (track, name), members in sorted(groups.items()):
        if len(members) > 1 and (wants_sweeps or (track, name) in moved):
            part = pages.measures.take(members)
            plots = gallery.sweeps(part) if wants_sweeps else []
            heat = (track, name) in moved and _heat_map(pages, part)
            if plots or heat:
                chosen[track].append((name, [heat, *plots] if heat else plots))
    return chosen


def _parent(pages: Pages, row: int) -> int:
    column = pages.history.column
    return int(pages.parents[column("track")[row], column("commit")[row]])


def _heat_map(pages: Pages, measures: pd.DataFrame) -> Plot | None:
    history, parent = pages.history, _parent(pages, measures.index[0])
    changes = [
        change_since(history, history.series[series], row, parent)
        for row, series in zip(measures.index, measures["series"], strict=True)
    ]
    return pages.gallery.heat_map(measures.assign(change=changes), "change", "Change from parent")


def _write(
    pages: Pages, index: int, rows: Rows, cards: list[Card], plots: dict[int, Plots]
) -> None:
    history, page = pages.history, pages.commit_pages[index]
    tracks = history.column("track")[rows]
    runs = {}
    for track in np.unique(tracks).tolist():
        start, stop = tracks.searchsorted([track, track + 1]).tolist()
        runs[track] = {"start": start, "stop": stop, **_conditions(pages, rows[start:stop])}
    kernels = {at: found for at, row in enumerate(rows) if (found := _kernels(history, row))}
    table = pages.tables.of(rows)
    pages.write_data(page, {"table": table, "runs": runs, "kernels": kernels})
    pages.write(
        "commit.html",
        page,
        {"commit": index, "entries": cards},
        index=index,
        commits=history.commits,
        aside=aside_note(history.commits[index]),
        commit_pages=pages.commit_pages,
        benchmark_pages=pages.benchmark_pages,
        plots=plots,
    )


def _conditions(pages: Pages, rows: Rows) -> dict[str, Any]:
    """Of one track at one commit."""
    history = pages.history
    sources = [history.results.sources[i] for i in np.unique(history.column("source")[rows])]
    sources.sort(key=lambda source: source.started)
    newest = sources[-1]
    return {
        "parent": _parent(pages, rows[0]),
        "driver": newest.driver,
        "card": newest.card,
        "dependencies": dict(newest.dependencies),
        "roofline": describe_roofline(pages, rows, sources),
        "copyBandwidth": number(newest.copy_bandwidth),
        "flags": sorted({n for s in sources for n in (s.flags & DISTURBANCES).names}),
    }


def _kernels(history: History, row: int) -> dict[str, Any] | None:
    breakdown = history.kernels(row)
    if breakdown is None or not breakdown.kernels:
        return None
    kernels = [
        {
            "name": kernel.name,
            "short": short_name(kernel.name),
            "family": without_numbers(kernel.name),
            "seconds": number(kernel.seconds),
            "resources": [resource(kernel, field) for field in FACTS],
        }
        for kernel in breakdown.kernels
    ]
    return {"kernels": kernels, "allKernels": breakdown.complete}
