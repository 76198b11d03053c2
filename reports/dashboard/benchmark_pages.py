"""A page per benchmark, with the history of each of its series."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from reports.analysis.change import Change
from reports.analysis.findings import Break
from reports.analysis.history import History, Series
from reports.dashboard.entries import describe_change
from reports.dashboard.gallery import Plot
from reports.dashboard.measures import overall_change, peer_ratios
from reports.dashboard.packing import number
from reports.dashboard.pages import Pages
from reports.dashboard.parallel import run_all

_HEAT_MAPS_FOR_COMMITS = 15  # of the allowance; the rest is for benchmarks

Section = tuple[str, int]  # a benchmark on a track


def write_benchmark_pages(pages: Pages) -> None:
    history = pages.history
    changes: dict[Series, list[Change]] = defaultdict(list)
    breaks: dict[Series, list[Break]] = defaultdict(list)
    for change in pages.findings.changes:
        changes[change.series].append(change)
    for mark in pages.findings.breaks:
        breaks[mark.series].append(mark)
    members: dict[str, list[Series]] = defaultdict(list)
    for series in history.series:
        members[history.cases[series.case].main].append(series)
    plots = _choose_plots(pages)

    def write(name: str, index: int) -> None:
        histories, start = {}, 0
        for series in members[name]:
            stop = start + series.rows.stop - series.rows.start
            levels = pages.findings.levels[series]
            histories[pages.series_numbers[series]] = {
                "start": start,
                "stop": stop,
                "levels": [
                    (
                        at.first_commit,
                        at.last_commit,
                        *map(number, (at.first_value, at.last_value, at.noise)),
                    )
                    for at in levels
                ],
                "changes": [describe_change(pages, change) for change in changes[series]],
                "peers": peer_ratios(history, series),
                "marks": _marks(history, series, breaks[series]),
            }
            start = stop
        rows = np.concatenate([history.rows_of(series) for series in members[name]])
        page = pages.benchmark_pages[name]
        pages.write_data(page, {"table": pages.tables.of(rows), "histories": histories})
        pages.write("benchmark.html", page, {"benchmark": index}, title=name, plots=plots[name])

    run_all([partial(write, name, index) for index, name in enumerate(pages.benchmark_pages)])


def _marks(history: History, series: Series, breaks: list[Break]) -> list[dict[str, Any]]:
    """Where the conditions changed: breaks, other cards and new versions of dependencies."""
    marks = [(mark.commit, "break", mark.reason) for mark in breaks]
    rows = history.rows_of(series)[history.column("usable")[series.rows]]
    commits, cards = history.column("commit")[rows].tolist(), history.column("card")[rows]
    swapped = (np.diff(cards) != 0) & (cards[1:] >= 0) & (cards[:-1] >= 0)
    for at in (np.flatnonzero(swapped) + 1).tolist():
        marks.append((commits[at], "card", f"other card ({history.cards[cards[at]]})"))
    versions = [history.results.sources[i].dependencies for i in history.column("source")[rows]]
    for at in (at for at in range(1, len(rows)) if versions[at] != versions[at - 1]):
        upgrades = history.upgrades(rows[at - 1], rows[at])
        marks += [(commits[at], "dependency", str(upgrade)) for upgrade in upgrades]
    return [{"commit": commit, "type": kind, "text": text} for commit, kind, text in marks]


def _choose_plots(pages: Pages) -> dict[str, dict[tuple[int, str], list[Plot]]]:
    """By page, track and commit: the plots of each series at its newest commit with a sweep.

    The allowance goes to open regressions first, and to retired machines last.
    """
    history, findings, gallery = pages.history, pages.findings, pages.gallery

    def section_of(series: Series) -> Section:
        return history.cases[series.case].benchmark, series.track

    sections: dict[Section, list[Series]] = defaultdict(list)
    for series in history.series:
        sections[section_of(series)].append(series)
    slower = (change for change in findings.changes if change.kind == "regression")
    troubled = {section_of(change.series) for change in slower if change.status == "open"}
    results = np.bincount(history.column("track"))

    def urgency(section: Section) -> tuple[bool, bool, bool, int]:
        retired, beside = (
            findings.coverage[section[1]].retired,
            not history.is_main(sections[section][0]),
        )
        return retired, section not in troubled, beside, -results[section[1]]

    plots: dict[str, dict[tuple[int, str], list[Plot]]] = {n: {} for n in pages.benchmark_pages}
    for name, track in sorted(sections, key=urgency):
        own = sections[name, track]
        if len(own) < 2 or gallery.left["sweep"] <= 0:
            continue
        rows = np.concatenate([history.rows_of(series) for series in own])
        rows = rows[np.isfinite(history.column("value")[rows])]
        commits = history.column("commit")[rows]
        swept = np.flatnonzero(np.bincount(commits) > 1).tolist()
        if not swept or not history.column("value")[rows].any():
            continue
        commit = max(swept, key=lambda commit: (history.in_history[commit], commit))
        current = pages.measures.take(rows[commits == commit])
        overall = [overall_change(history, history.series[n]) for n in current["series"]]
        current = current.assign(overall=overall)
        found = gallery.sweeps(current)
        if history.is_main(own[0]) and gallery.left["heat"] > _HEAT_MAPS_FOR_COMMITS:
            heat = gallery.heat_map(current, "overall", "Change over the whole history")
            found += [heat] if heat else []
        if found:
            page = plots[history.cases[own[0].case].main]
            page.setdefault((track, history.commits[commit].id), []).extend(found)
    return plots
