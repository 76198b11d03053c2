"""Every point with its throughput and its change from the commit before, and as table cells."""

import numpy as np
import pandas as pd

from reports.analysis.history import History
from reports.results.folder import OK, STATUS_NAMES
from reports.results.table import rates
from reports.text import number, percent, quantity

_OPTIONAL = {
    "gb_per_s": "GB/s",
    "items_per_s": "Items/s",
    "fraction_of_copy": "Of copy",
    "peer_ratio": "Vs best peer",
}


def measure_points(history: History) -> pd.DataFrame:
    """Rows are those of `history.points`. `peer` indexes `peer_names`."""
    points = history.points
    measures = points[["track", "case", "commit", "status", "value", "disturbed", "source"]]
    measures = measures.assign(**rates(points, history.cases), peer=0, peer_ratio=np.nan)
    if names := peer_names(history):
        seconds = points[[f"peer:{name}" for name in names]].fillna(np.inf).to_numpy()
        best = seconds.min(axis=1)
        measures["peer"] = seconds.argmin(axis=1)
        measures["peer_ratio"] = np.where(np.isfinite(best), best, np.nan) / points["value"]
    parent = _parents_by_track(history)[history.column("track"), history.column("commit")]
    return measures.assign(parent=parent, change=_changes_from(history, parent))


def peer_names(history: History) -> list[str]:
    return [name[5:] for name in history.points.columns if name.startswith("peer:")]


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
    styles = {
        "gb_per_s": number,
        "items_per_s": lambda value: quantity(value, "count"),
        "fraction_of_copy": "{:.1%}".format,
        "peer_ratio": "{:.2f}×".format,
    }
    for column, heading in _OPTIONAL.items():
        if measures[column].notna().any():
            style = styles[column]
            cells[heading] = [style(v) if v == v else "" for v in measures[column].tolist()]
    if ratios := cells.get(_OPTIONAL["peer_ratio"]):
        names = peer_names(history)
        for i, peer in enumerate(measures["peer"].tolist()):
            ratios[i] = ratios[i] and f"{ratios[i]} {names[peer]}"
    return cells
