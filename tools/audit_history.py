"""Hold the detector against a real history: `python -m tools.audit_history RESULTS`.

Real results come with no list of their true steps, so this counts what can be seen to be wrong.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reports.analysis.findings import analyse
from reports.analysis.history import History, open_history
from reports.analysis.scale import Floats
from reports.settings import Settings

LARGE = 0.5
SIDE = 5  # values on each side of a plain step
LONG_SIDE = 20  # and of a held one


def plain_steps(y: Floats) -> list[int]:
    """Where the means of the two sides differ by 5%, and by ten times the scatter of either."""
    if len(y) < 2 * SIDE:
        return []
    windows = sliding_window_view(y, SIDE)
    mean, scatter = windows.mean(axis=1), windows.std(axis=1, ddof=1)
    least = np.maximum(0.05, 10 * np.maximum(scatter[SIDE:], scatter[:-SIDE]))
    return (SIDE + np.flatnonzero(np.abs(mean[SIDE:] - mean[:-SIDE]) > least)).tolist()


def held_steps(y: Floats) -> list[range]:
    """Where nine in ten of many values after lie a fifth beyond nine in ten of those before."""
    if len(y) < 2 * LONG_SIDE:
        return []
    low, high = np.quantile(sliding_window_view(y, LONG_SIDE), [0.1, 0.9], axis=1)
    gap = np.maximum(low[LONG_SIDE:] - high[:-LONG_SIDE], low[:-LONG_SIDE] - high[LONG_SIDE:])
    places = LONG_SIDE + np.flatnonzero(gap > np.log(1.2))
    runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
    return [range(run[0] - 2, run[-1] + 3) for run in runs if len(run)]


def audit(history: History) -> None:
    changes = defaultdict(list)
    for change in analyse(history).changes:
        changes[change.series].append(change)
    misplaced, missed, unlisted = [], [], []
    for series in history.series:
        for stretch in history.stretches(series):
            commits, y = history.column("commit")[stretch.rows].tolist(), stretch.y
            own = {commits.index(c.commit): c for c in changes[series] if c.commit in commits}
            for at, change in own.items():
                if change.shape == "step" and abs(change.size) > LARGE:
                    before, after = stretch.scale.forward(np.array([change.before, change.after]))
                    moved = (y[[at - 1, at]] - before) / (after - before)
                    misplaced.append(not moved[0] <= 0.5 <= moved[1])
            missed += [own.keys().isdisjoint(range(at - 2, at + 3)) for at in plain_steps(y)]
            for places in held_steps(y) if stretch.scale.typical is None else ():
                first, last = commits[places[0]], commits[places[-1]]
                unlisted.append(not any(c.since < last and c.until >= first for c in own.values()))
    print(f"{sum(misplaced)} of {len(misplaced):,} steps over 50% are not where the value moved")
    print(f"{sum(missed)} of {len(missed):,} plain steps have no entry within two commits")
    print(f"{sum(unlisted)} of {len(unlisted):,} held steps lie in the range of no entry")


if __name__ == "__main__":
    audit(open_history(Path(sys.argv[1]), Settings()))
