"""Every point with its metrics, and how points differ from earlier ones."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lookback_bench.harness.record import metrics
from reports.analysis.history import History, Rows, Series
from reports.analysis.margins import Margins
from reports.dashboard.packing import exact, numbers
from reports.results.folder import PEER_COLUMNS, STATUS_NAMES
from reports.results.table import derive
from reports.text import relative_change

_SHOWN_UNITS = {"share": ("%", 100), "ratio": ("×", 1)}
#: Each metric with the unit that it is shown in, and the factor that gives it.
SHOWN_METRICS = [(m, *_SHOWN_UNITS.get(m.unit, (m.unit, 1))) for m in metrics.METRICS]

_DOUBTS = ["stale", "impossible"]
_AS_THEY_ARE = ["series", "commit", "disturbed", "version", "epoch", "card", "loses", "host_bound"]
_AS_THEY_ARE += [*_DOUBTS, *(f"ever_{flag}" for flag in _DOUBTS)]
TIE = 0.9995  # the least ratio to a peer that is still written 1.00
_MARGINS = ("noise", "wander", "stray", "typical")
_CHUNK_ROWS = 20_000  # the formulas' temporaries for a whole history would set the peak of memory
_EDGE_POINTS = 3  # the fewest that outvote an outlier

_Columns = dict[str, tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]]  # and how to write each


def measure_points(history: History) -> pd.DataFrame:
    """Rows are those of `history.points`."""
    kept = ["track", "case", "commit", "status", "value", "version", "epoch", "card"]
    kept += ["disturbed", *_DOUBTS, "first_seconds"]
    starts = range(0, len(history.points), _CHUNK_ROWS)
    derived = pd.concat([_derived(history, slice(at, at + _CHUNK_ROWS)) for at in starts])
    lengths = [series.rows.stop - series.rows.start for series in history.series]
    series = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    ever = history.points[_DOUBTS].groupby(series).cummax()
    columns = {
        **{name: history.column(name) for name in kept},
        **{f"ever_{flag}": ever[flag].to_numpy() for flag in _DOUBTS},
        **{name: derived[name].array for name in derived.columns},
        "host_bound": history.host_bound,
        "series": series,
    }
    return pd.DataFrame(columns, copy=False)


def _derived(history: History, rows: slice) -> pd.DataFrame:
    points = history.points.iloc[rows]
    derived = derive(points, history.cases)
    against_peer = [derived[metric.name] for metric in metrics.METRICS if metric.of_best_peer]
    derived["loses"] = np.any(np.less(against_peer, TIE), axis=0)
    for metric in metrics.METRICS:
        known = ~(metric.misleads_with_flops & np.isfinite(points["flops"].to_numpy()))
        with np.errstate(over="ignore"):
            derived[metric.name] = np.where(known, derived[metric.name], np.nan).astype(np.float32)
    return pd.DataFrame(derived)


class PointTables:
    """Rows of the measures, for `pointsOf` in scripts/catalog.js."""

    def __init__(self, measures: pd.DataFrame, margins: Margins) -> None:
        # Going through pandas for each of a thousand commits would be the main cost.
        self._columns: _Columns = {
            **{name: (measures[name].to_numpy(), np.asarray) for name in _AS_THEY_ARE},
            "status": (measures["status"].to_numpy(), np.array(STATUS_NAMES).take),
            "best_peer": (
                measures["best_peer"].cat.codes.to_numpy(),
                measures["best_peer"].cat.categories.to_numpy(object).take,
            ),
            "value": (measures["value"].to_numpy(), exact),
            "first_seconds": (measures["first_seconds"].to_numpy(), exact),
        }
        for metric, _, factor in SHOWN_METRICS:
            write = partial(numbers, factor=factor)
            self._columns[metric.name] = measures[metric.name].to_numpy(), write
        self._margins: _Columns = {name: (getattr(margins, name), numbers) for name in _MARGINS}
        self._margins["learnt"] = margins.learnt, np.asarray

    def of(self, rows: Rows, with_margins: bool = False) -> dict[str, Any]:
        """A column of equal values is given as that one value."""
        columns = {}
        for name, (column, write) in (
            self._columns | (self._margins if with_margins else {})
        ).items():
            own = column[rows]
            equal = (own == own[0]).all() or (own != own).all()
            columns[name] = write(own[:1]).tolist()[0] if equal else write(own).tolist()
        return {"length": len(rows), "columns": columns}


def peer_ratios(history: History, series: Series) -> dict[str, list[float | None]]:
    """For each peer that the series ever had, its time over ours at each of the series' rows."""
    value, ratios = history.column("value")[series.rows], {}
    for name in history.points.columns:
        if name.startswith(PEER_COLUMNS):
            ratio = history.column(name)[series.rows] / np.where(value > 0, value, np.nan)
            if np.isfinite(ratio).any():
                ratios[name.removeprefix(PEER_COLUMNS)] = numbers(ratio).tolist()
    return ratios


def overall_change(history: History, series: Series) -> float:
    """From the first values since the last break to the newest, with a lone outlier outvoted."""
    epoch, value = history.column("epoch")[series.rows], history.column("value")[series.rows]
    values = value[history.column("usable")[series.rows] & (epoch == epoch[-1])].tolist()
    if len(values) < 2:
        return math.nan
    count = _EDGE_POINTS if len(values) >= 4 * _EDGE_POINTS else 1
    return relative_change(*(sorted(end)[count // 2] for end in (values[:count], values[-count:])))


def parents_by_track(history: History) -> np.ndarray:
    """For each track and commit, the nearest ancestor measured on that track, or -1."""
    measured = np.zeros((len(history.tracks), len(history.commits)), bool)
    measured[history.column("track"), history.column("commit")] = True
    parents = np.full(measured.shape, -1, np.int32)
    for i, commit in enumerate(history.commits):
        if commit.previous is not None:
            previous = history.position[commit.previous]
            parents[:, i] = np.where(measured[:, previous], previous, parents[:, previous])
    return parents


def change_since(history: History, series: Series, row: int, commit: int) -> float:
    """From the series' value at `commit` to that of `row`, if the two can be compared."""
    old, epoch, value = history.row_at(series, commit), *map(history.column, ("epoch", "value"))
    if old is None or epoch[old] != epoch[row]:
        return math.nan
    return relative_change(float(value[old]), float(value[row]))
