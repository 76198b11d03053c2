"""Decide which pictures to draw. Each kind has an allowance, spent in the order asked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from reports.analysis.history import History
from reports.dashboard import plots
from reports.dashboard.canvas import COLOURS, Canvas, own_style
from reports.dashboard.measures import SHOWN_METRICS
from reports.dashboard.parallel import run_all
from reports.dashboard.sweeps import Sweep, lay_out, sweep_order
from reports.text import slug

ALLOWANCES = {"sweep": 300, "heat": 35}

_MOST_PANELS = 2
_MOST_HEAT_ROWS = 24
_MOST_COLUMNS = 200
# A column of the measures, its name on an axis, its unit, and a factor.
_METRICS = [(metric.name, metric.title, unit, factor) for metric, unit, factor in SHOWN_METRICS]


@dataclass(frozen=True)
class Plot:
    file: str
    caption: str


class Gallery:
    def __init__(self, history: History, folder: Path) -> None:
        self.history = history
        self.folder = folder
        self._canvas = Canvas()
        self._jobs: list[Callable[[], None]] = []
        self._order = np.array(sweep_order(history.cases))
        self.drawn: set[str] = set()
        self._swept: set[tuple[str, int, int]] = set()
        self.left = dict(ALLOWANCES)

    def sweeps(self, measures: pd.DataFrame, only_first: bool = False) -> list[Plot]:
        """Each known metric along the sweep, for one benchmark at one commit on one track.

        With `only_first` it is just the throughput, or else the value.
        """
        measures = self._in_order(measures[np.isfinite(measures["value"])])
        sweep = self._lay_out(measures)
        if sweep is None:
            return []
        case = self.history.cases[measures["case"].iloc[0]]
        found = []
        title = case.series.title if case.series else "time" if case.unit == "seconds" else "value"
        own = "value", title, case.unit, 1
        known = [metric for metric in _METRICS if measures[metric[0]].notna().any()]
        for column, label, shown_unit, factor in [*known, own][:1] if only_first else [own, *known]:
            values = measures[column].to_numpy(float) * factor
            lines = [
                line
                for line, cases in sweep.lines.items()
                if np.isfinite(values[list(cases.values())]).any()
            ]
            size = len(COLOURS)
            for start in range(0, min(len(lines), _MOST_PANELS * size), size):
                name, panel = self._name(measures, f"{column} {start}"), lines[start : start + size]
                if self._claim("sweep", name):
                    self._swept.add(self._subject(measures))
                    part = replace(sweep, lines={line: sweep.lines[line] for line in panel})
                    self._draw(plots.plot_sweep, name, part, values, label, shown_unit)
                caption = (
                    f"{label.capitalize()} {'against' if sweep.positions else 'by'} {sweep.axis}"
                )
                if len(lines) > size:
                    caption += f" (lines {start + 1} to {start + len(panel)} of {len(lines)})"
                found.append(self._plot(name, caption))
        return [plot for plot in found if plot]

    def may_have(self, benchmark: str, track: int, commit: int) -> bool:
        """Whether it is worth asking for these sweeps."""
        return self.left["sweep"] > 0 or (benchmark, track, commit) in self._swept

    def heat_map(self, measures: pd.DataFrame, column: str, caption: str) -> Plot | None:
        """The changes in `column` over the sweep."""
        measures = self._in_order(measures[measures[column].notna()])
        sweep = self._lay_out(measures)
        if sweep is None:
            return None
        changes = measures[column].to_numpy()
        if len(sweep.lines) > _MOST_HEAT_ROWS:
            moved = {n: np.abs(changes[list(c.values())]).max() for n, c in sweep.lines.items()}
            kept = set(sorted(moved, key=moved.__getitem__)[-_MOST_HEAT_ROWS:])
            lines = {name: cases for name, cases in sweep.lines.items() if name in kept}
            sweep = replace(sweep, lines=lines)
            caption += f" (the {_MOST_HEAT_ROWS} rows that moved most)"
        name = self._name(measures, column)
        if self._claim("heat", name):
            worse = np.array([self.history.policies[c].worse for c in measures["case"]], float)
            self._draw(plots.plot_heat_map, name, sweep, changes, worse)
        return self._plot(name, caption)

    def finish(self) -> None:
        """Draw the plots that were chosen."""
        with own_style():
            run_all(self._jobs)

    def _draw(self, plot: Callable[..., None], name: str, *arguments: object) -> None:
        self._jobs.append(partial(plot, self._canvas, self.folder / f"{name}.svg", *arguments))

    def _in_order(self, measures: pd.DataFrame) -> pd.DataFrame:
        return measures.take(np.argsort(self._order[measures["case"].to_numpy()]))

    def _lay_out(self, measures: pd.DataFrame) -> Sweep | None:
        sweep = lay_out([self.history.cases[case] for case in measures["case"]])
        return sweep if sweep and len(sweep.labels) <= _MOST_COLUMNS else None

    def _subject(self, measures: pd.DataFrame) -> tuple[str, int, int]:
        case, track, commit = (
            int(self.history.column(key)[measures.index[0]]) for key in ("case", "track", "commit")
        )
        return self.history.cases[case].benchmark, track, commit

    def _name(self, measures: pd.DataFrame, what: str) -> str:
        """The same for the commit's page and the benchmark's, which then share the file."""
        history, (benchmark, track, commit) = self.history, self._subject(measures)
        return slug(f"{benchmark} {what}", history.tracks[track].name, history.commits[commit].id)

    def _claim(self, kind: str, name: str) -> bool:
        """Whether to draw this plot now."""
        if name in self.drawn or self.left[kind] <= 0:
            return False
        self.left[kind] -= 1
        self.drawn.add(name)
        return True

    def _plot(self, name: str, caption: str) -> Plot | None:
        return Plot(f"{name}.svg", caption) if name in self.drawn else None
