"""A page per commit: how fast it is, and how that differs from its parent."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from reports.analysis.changes import Change
from reports.analysis.entries import magnitude
from reports.analysis.history import Rows
from reports.dashboard.change_tables import MARKS
from reports.dashboard.gallery import Plot
from reports.dashboard.kernel_tables import why_table
from reports.dashboard.measures import measure_cells
from reports.dashboard.pages import Link, Pages, Table
from reports.dashboard.parallel import run_all
from reports.results import stored
from reports.results.folder import FAILED
from reports.text import day, percent

# Beyond the newest commits' rows, names come from one shared script. Repeating them on a
# thousand pages would take more room than all the rest of the report.
PLAIN_ROWS = 6_000

_MOST_PLOTTED = 20  # commits


Plots = list[tuple[Link, list[Plot]]]


@dataclass(frozen=True)
class _Section:
    """One track at one commit."""

    name: str
    parent: int
    driver: str
    copy_bandwidth: float | None
    flags: list[str]
    table: Table
    why: Table
    plots: Plots


def write_commit_pages(pages: Pages) -> Table:
    """Write the pages, and return the index's table of commits, newest first."""
    history = pages.history
    steps: dict[int, list[Change]] = defaultdict(list)
    for change in pages.findings.confirmed:
        if change.shape == "step":
            steps[change.commit].append(change)
    rows_of = pages.measures.groupby("commit").indices
    header = ["Commit", "Date", "Subject", "Mean change", "Slower", "Faster", "Failed", "Cases"]
    table = Table(header, 3)
    jobs: list[Callable[[], None]] = []
    rows_so_far = 0
    for index in reversed(range(len(history.commits))):
        commit, rows = history.commits[index], np.asarray(rows_of[index])
        plots = _choose_plots(pages, rows, steps[index], age=len(jobs))
        packed = rows_so_far >= PLAIN_ROWS
        jobs.append(partial(_write_page, pages, index, rows, steps[index], plots, packed))
        rows_so_far += len(rows)

        slower = sum(change.kind == "regression" for change in steps[index])
        failed = np.count_nonzero(history.column("status")[rows] == FAILED)
        counts = slower, len(steps[index]) - slower, failed, len(rows)
        cells: list[str | Link] = [pages.commit_links[index], day(commit.date), commit.subject]
        cells += [_mean_change(pages, rows), *(f"{n:,}" if n else "" for n in counts)]
        table.rows.append(("", cells))
    run_all(jobs)

    links = pages.benchmark_links
    names = [[case.benchmark, links[case.benchmark].page, case.params] for case in history.cases]
    (pages.folder / "cases.js").write_text(f"const CASES = {json.dumps(names)};\n")
    return table.without_empty_columns()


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
            heat = (track, name) in moved and gallery.heat_map(part, "change", "Change from parent")
            if plots or heat:
                chosen[track].append(
                    (pages.benchmark_links[name], [heat, *plots] if heat else plots)
                )
    return chosen


def _write_page(
    pages: Pages, index: int, rows: Rows, steps: list[Change], plots: dict[int, Plots], packed: bool
) -> None:
    history = pages.history
    tracks = history.column("track")[rows]
    sections = []
    for track in np.unique(tracks):
        measures = pages.measures.take(rows[tracks == track])
        sources = [history.results.sources[i] for i in measures["source"].unique()]
        own = [step for step in steps if step.series.track == track]
        own.sort(key=lambda step: (step.kind != "regression", -magnitude(step)))
        marks = {step.series.case: MARKS[step.kind] for step in own}
        sections.append(
            _Section(
                name=history.tracks[track].name,
                parent=int(measures["parent"].iloc[0]),
                driver=sources[-1].driver,
                copy_bandwidth=sources[-1].copy_bandwidth,
                flags=sorted({n for s in sources for n in (s.flags & stored.DISTURBANCES).names}),
                table=_case_table(pages, measures, marks, packed),
                why=why_table(pages, own),
                plots=plots[track],
            )
        )
    pages.write("commit.html", pages.commit_links[index], index=index, sections=sections)


def _case_table(pages: Pages, measures: pd.DataFrame, marks: dict[int, str], packed: bool) -> Table:
    marks = marks | dict.fromkeys(measures["case"][measures["status"] == FAILED], "failed")
    cells = measure_cells(pages.history, measures)
    table = Table(["Benchmark", "Parameters", *cells], 2)
    rows = zip(measures["case"].tolist(), *cells.values(), strict=True)
    if packed:
        lines = ("\t".join([str(number), marks.get(number, ""), *texts]) for number, *texts in rows)
        return replace(table, packed="\n".join(lines))
    for number, *texts in rows:
        case = pages.history.cases[number]
        link = pages.benchmark_links[case.benchmark]
        table.rows.append((marks.get(number, ""), [link, case.params, *texts]))
    return table.without_empty_columns()


def _mean_change(pages: Pages, rows: Rows) -> str:
    """The geometric mean, with rates turned over so that plus always means worse."""
    ratios = 1 + pages.measures["change"].to_numpy()[rows]
    known = np.isfinite(ratios) & (ratios > 0)
    cases = pages.history.column("case")[rows][known].tolist()
    worse = [pages.history.policies[case].worse for case in cases]
    return percent(float(np.expm1(np.mean(np.log(ratios[known]) * worse)))) if worse else ""
