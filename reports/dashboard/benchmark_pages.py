"""A page per benchmark: where it stands now, and how it has moved."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from reports.analysis.entries import magnitude
from reports.analysis.history import Series
from reports.dashboard.change_tables import change_table
from reports.dashboard.gallery import Plot
from reports.dashboard.kernel_tables import kernel_table
from reports.dashboard.measures import changes_between, measure_cells
from reports.dashboard.pages import Link, Pages, Table
from reports.results.folder import FAILED
from reports.text import number, percent

_MOST_HISTORIES = 6
_EDGE_POINTS = 3


@dataclass
class _Section:
    """One benchmark on one track."""

    name: str
    series: list[Series]
    latest: pd.DataFrame  # each series' last point
    histories: list[Plot] = field(default_factory=list)
    sweeps: list[Plot] = field(default_factory=list)

    @property
    def commit(self) -> int:
        return int(self.latest["commit"].max())

    @property
    def current(self) -> pd.DataFrame:
        return self.latest[self.latest["commit"] == self.commit]


def write_benchmark_pages(pages: Pages) -> Table:
    """Write the pages, and return the index's table of benchmarks."""
    history = pages.history
    grouped: dict[str, dict[int, list[Series]]] = defaultdict(lambda: defaultdict(list))
    for series in history.series:
        grouped[history.cases[series.case].benchmark][series.track].append(series)
    sections = {
        name: [_section(pages, track, series) for track, series in tracks.items()]
        for name, tracks in sorted(grouped.items())
    }
    _draw(pages, [section for group in sections.values() for section in group])

    header = ["Benchmark", "Cases", "Slower", "Faster", "Failed", "Noise"]
    table = Table([*header, "Best GB/s", "Best of copy"], 1)
    for name, group in sections.items():
        link = pages.benchmark_links[name]
        views = [(s, *_tables(pages, s), kernel_table(pages, s.current.index)) for s in group]
        pages.write("benchmark.html", link, name=name, sections=views)
        table.rows.append(("", [link, *_overview(pages, group)]))
    return table.without_empty_columns()


def _section(pages: Pages, track: int, series: list[Series]) -> _Section:
    latest = pages.measures.take([one.rows.stop - 1 for one in series])
    ends = np.array([_ends(pages, one) for one in series])
    latest = latest.assign(overall=changes_between(ends[:, 0], ends[:, 1]))
    return _Section(pages.history.tracks[track].name, series, latest)


def _ends(pages: Pages, series: Series) -> tuple[float, float]:
    """Where the values since the last break begin and end, with a lone outlier outvoted."""
    history = pages.history
    epoch, value = history.column("epoch")[series.rows], history.column("value")[series.rows]
    values = value[history.column("usable")[series.rows] & (epoch == epoch[-1])].tolist()
    if len(values) < 2:
        return np.nan, np.nan
    count = _EDGE_POINTS if len(values) >= 4 * _EDGE_POINTS else 1
    return sorted(values[:count])[count // 2], sorted(values[-count:])[count // 2]


def _draw(pages: Pages, sections: list[_Section]) -> None:
    """Share the allowance out: what changed comes first, and then each section in turn."""
    gallery, history = pages.gallery, pages.history

    def interest(series: Series) -> tuple[bool, float, float]:
        changes = gallery.changes.get(series, [])
        stands = any(c.kind == "regression" and c.status == "open" for c in changes)
        size = np.nan_to_num(history.column("value")[series.rows.stop - 1])
        return stands, max(map(magnitude, changes), default=0.0), size

    queues = [sorted(section.series, key=interest, reverse=True) for section in sections]
    ranked = sorted(zip(sections, queues, strict=True), key=lambda p: interest(p[1][0])[:2])[::-1]
    for section, _ in ranked:
        if gallery.left["sweep"] > 0:
            section.sweeps = gallery.sweeps(section.current)
        # Leave some heat maps for the commits that changed something.
        if gallery.left["heat"] > 15:
            heat = gallery.heat_map(section.current, "overall", "Change over the whole history")
            section.sweeps += [heat] if heat else []
    for turn, (section, queue) in itertools.product(range(_MOST_HISTORIES), ranked):
        wanted = turn < len(queue) and (turn < 3 or queue[turn] in gallery.changes)
        if wanted and (plot := gallery.history_of(queue[turn])):
            case = history.cases[queue[turn].case]
            section.histories.append(replace(plot, caption=case.params or case.benchmark))


def _tables(pages: Pages, section: _Section) -> tuple[Table, Table, list[tuple[int, str]]]:
    """The cases, the changes and the breaks."""
    history, gallery, latest = pages.history, pages.gallery, section.latest
    cells = measure_cells(history, latest)
    cells["Overall"] = list(map(percent, latest["overall"].tolist()))
    noise = [pages.findings.noise.get(series) for series in section.series]
    cells["Noise"] = ["" if sd is None else f"{sd:.2%}" for sd in noise]
    cases = Table(["Parameters", "Last measured", *cells], 2)
    for series, *texts in zip(section.series, *cells.values(), strict=True):
        row = series.rows.stop - 1
        commit = history.column("commit")[row]
        older: str | Link = pages.commit_links[commit] if commit != section.commit else ""
        mark = "failed" if history.column("status")[row] == FAILED else ""
        cases.rows.append((mark, [history.cases[series.case].params, older, *texts]))

    changes = [change for series in section.series for change in gallery.changes.get(series, [])]
    changes.sort(key=lambda change: (change.commit, magnitude(change)), reverse=True)
    breaks = {(b.commit, b.reason) for s in section.series for b in gallery.breaks.get(s, [])}
    return cases.without_empty_columns(), change_table(pages, changes, "Commit"), sorted(breaks)


def _overview(pages: Pages, sections: list[_Section]) -> list[str]:
    series = [one for section in sections for one in section.series]
    current = pd.concat([section.current for section in sections])
    kinds = Counter(
        change.kind
        for one in series
        for change in pages.gallery.changes.get(one, [])
        if change.shape != "unconfirmed"
    )
    counts = (
        len(series),
        kinds["regression"],
        kinds["improvement"],
        (current["status"] == FAILED).sum(),
    )
    noise = [pages.findings.noise[one] for one in series if one in pages.findings.noise]
    speed, share = current["gb_per_s"].max(), current["fraction_of_copy"].max()
    return [
        *(f"{count:,}" if count else "" for count in counts),
        f"{np.median(noise):.2%}" if noise else "",
        number(speed) if speed > 0 else "",
        f"{share:.0%}" if share > 0 else "",
    ]
