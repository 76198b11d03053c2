"""A page per commit: how fast it is, and how that differs from its parent."""

import json
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from reports.analysis.changes import Change
from reports.dashboard.change_tables import MARKS
from reports.dashboard.gallery import Plot
from reports.dashboard.measures import measure_cells
from reports.dashboard.pages import Link, Pages, Table
from reports.loading.folder import DISTURBANCES, FAILED
from reports.text import day, percent

# Beyond the newest commits' rows, names come from one shared script. Repeating them on a
# thousand pages would take more room than all the rest of the report.
PLAIN_ROWS = 6_000


@dataclass
class _Section:
    """One track at one commit."""

    name: str
    parent: int
    driver: str
    copy_bandwidth: float | None
    flags: list[str]
    table: Table
    plots: list[tuple[Link, list[Plot]]] = field(default_factory=list)


def write_commit_pages(pages: Pages) -> Table:
    """Write the pages, newest first, and return the index's table of commits."""
    history = pages.history
    changes: dict[int, list[Change]] = defaultdict(list)
    for change in pages.findings.confirmed:
        if change.shape == "step":
            changes[change.commit].append(change)
    rows_of = pages.measures.groupby("commit").indices
    table = Table(
        ["Commit", "Date", "Subject", "Mean change", "Slower", "Faster", "Failed", "Cases"], 3
    )
    rows_written = 0
    for index in reversed(range(len(history.commits))):
        commit, measures = history.commits[index], pages.measures.take(np.asarray(rows_of[index]))
        sections = [
            _section(pages, measures[measures["track"] == track], changes[index], rows_written)
            for track in measures["track"].unique()
        ]
        rows_written += len(measures)
        pages.write("commit.html", pages.commit_links[index], index=index, sections=sections)

        slower = sum(change.kind == "regression" for change in changes[index])
        counts = slower, len(changes[index]) - slower, (measures["status"] == FAILED).sum()
        cells: list[str | Link] = [pages.commit_links[index], day(commit.date), commit.subject]
        cells.append(_mean_change(pages, measures))
        table.rows.append(
            ("", [*cells, *(f"{n:,}" if n else "" for n in (*counts, len(measures)))])
        )

    names = [
        [c.benchmark, pages.benchmark_links[c.benchmark].page, c.params] for c in history.cases
    ]
    (pages.folder / "cases.js").write_text(f"const CASES = {json.dumps(names)};\n")
    return table.without_empty_columns()


def _section(
    pages: Pages, measures: pd.DataFrame, changes: list[Change], rows_written: int
) -> _Section:
    history = pages.history
    track = measures["track"].iloc[0]
    sources = [history.results.sources[i] for i in measures["source"].unique()]
    marks = {c.series.case: MARKS[c.kind] for c in changes if c.series.track == track}
    marks |= dict.fromkeys(measures["case"][measures["status"] == FAILED], "failed")
    cells = measure_cells(history, measures)
    table = Table(["Benchmark", "Parameters", *cells], 2)
    rows = zip(measures["case"].tolist(), *cells.values(), strict=True)
    if rows_written < PLAIN_ROWS:
        for number, *texts in rows:
            case = history.cases[number]
            link = pages.benchmark_links[case.benchmark]
            table.rows.append((marks.get(number, ""), [link, case.params, *texts]))
    else:
        table.packed = "\n".join(
            "\t".join([str(number), marks.get(number, ""), *texts]) for number, *texts in rows
        )
    section = _Section(
        name=history.tracks[track].name,
        parent=int(measures["parent"].iloc[0]),
        driver=sources[-1].driver,
        copy_bandwidth=sources[-1].copy_bandwidth,
        flags=sorted(DISTURBANCES & {flag for source in sources for flag in source.flags}),
        table=table.without_empty_columns(),
    )

    gallery = pages.gallery
    moved = {history.cases[case].benchmark for case, mark in marks.items() if mark != "failed"}
    wants_sweeps = gallery.left["sweep"] > 0 or rows_written == 0
    if wants_sweeps or (moved and gallery.left["heat"] > 0):
        names = np.array([history.cases[case].benchmark for case in measures["case"]])
        for name, part in measures.groupby(names):
            plots = gallery.sweeps(part) if wants_sweeps else []
            if name in moved and (heat := gallery.heat_map(part, "change", "Change from parent")):
                plots.insert(0, heat)
            if plots:
                section.plots.append((pages.benchmark_links[str(name)], plots))
    return section


def _mean_change(pages: Pages, measures: pd.DataFrame) -> str:
    """The geometric mean, with rates turned over so that plus always means worse."""
    ratios = 1 + measures["change"].to_numpy()
    known = np.isfinite(ratios) & (ratios > 0)
    worse = [pages.history.policies[case].worse for case in measures["case"][known].tolist()]
    return percent(float(np.expm1(np.mean(np.log(ratios[known]) * worse)))) if worse else ""
