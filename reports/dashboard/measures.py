"""Every point with its throughput and its change from the commit before, and as table cells."""

from functools import partial

import numpy as np
import pandas as pd

from reports.analysis.history import History
from reports.results import metrics
from reports.results.folder import OK, STATUS_NAMES
from reports.results.table import derive
from reports.text import figure, percent, quantity

_STYLES = {"share": "{:.1%}".format, "ratio": "{:.2f}×".format}


def measure_points(history: History) -> pd.DataFrame:
    """Rows are those of `history.points`."""
    points = history.points
    measures = points[["track", "case", "commit", "status", "value", "disturbed", "source"]]
    measures = measures.assign(**derive(points, history.cases))
    parent = _parents_by_track(history)[history.column("track"), history.column("commit")]
    return measures.assign(parent=parent, change=_changes_from(history, parent))


def _parents_by_track(history: History) -> np.ndarray:
    """For each track and commit, the nearest ancestor measured on that track, or -1."""
    measured = np.zeros((len(history.tracks), len(history.commits)), bool)
    measured[history.column("track"), history.column("commit")] = True
    parents = np.full(measured.shape, -1, np.int32)
    for i, commit in enumerate(history.commits):
        if commit.previous is not None:
            previous = history.position[commit.previous]
            parents[:, i] = np.where(measured[:, previous], previous, parents[:, previous])
    return parents


def changes_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.where(before == after, 0.0, (after - before) / np.abs(before))


def _changes_from(history: History, parent: np.ndarray) -> np.ndarray:
    track, case, commit = (history.column(name) for name in ("track", "case", "commit"))
    series = (track.astype(np.int64) * len(history.cases) + case) * (len(history.commits) + 1)
    keys, wanted = series + commit, series + parent
    row = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    epoch, value = history.column("epoch"), history.column("value")
    comparable = (keys[row] == wanted) & (epoch[row] == epoch)
    return changes_between(np.where(comparable, value[row], np.nan), value)


def measure_cells(history: History, measures: pd.DataFrame) -> dict[str, list[str]]:
    """Text by column heading. Columns with nothing to show are left out."""
    units = [history.cases[case].unit for case in measures["case"].tolist()]
    rows = zip(measures["value"].tolist(), units, measures["status"].tolist(), strict=True)
    cells = {
        "Time" if set(units) == {"seconds"} else "Value": [
            quantity(value, unit) if status == OK else STATUS_NAMES[status]
            for value, unit, status in rows
        ]
    }
    if measures["change"].notna().any():
        cells["From parent"] = list(map(percent, measures["change"].tolist()))
    for metric in metrics.METRICS:
        if measures[metric.name].notna().any():
            style = _STYLES.get(metric.unit, partial(figure, unit=metric.unit))
            column = [style(v) if v == v else "" for v in measures[metric.name].tolist()]
            if metric.of_best_peer:
                pairs = zip(column, measures["best_peer"], strict=True)
                column = [ratio and f"{ratio} {peer}" for ratio, peer in pairs]
            cells[metric.heading] = column
    return cells
