"""How the whole suite moves on each track: the geometric mean of its cases' changes."""

import numpy as np
import pandas as pd

from reports.analysis.history import History

# A case counts for this many of its track's commits after its last result. Otherwise a run of one
# case at the newest commit would pass for the whole suite.
_REMEMBERED_COMMITS = 5


def suite_moves(history: History) -> dict[int, "pd.Series[float]"]:
    """By track, and then by commit: the mean logarithm of the cases' changes. Plus is worse.

    Their running sum is the trend, in which new cases, removed ones and breaks make no step. Only
    times count where there are any, since other values may be errors or shares that lie near zero.
    """
    timed = np.array([case.unit == "seconds" for case in history.cases])
    worse = np.array([policy.worse for policy in history.policies])
    counted = history.column("usable") & (history.column("value") > 0)
    points = history.points.loc[counted, ["track", "case", "commit", "epoch", "value"]]
    moves = {}
    for track in points["track"].unique().tolist():
        own = points[points["track"] == track]
        is_timed = timed[own["case"]]
        moves[track] = _moves(own[is_timed] if is_timed.any() else own, worse)
    return moves


def _moves(points: pd.DataFrame, worse: np.ndarray) -> "pd.Series[float]":
    case, epoch = points["case"].to_numpy(), points["epoch"].to_numpy()
    commits, place = np.unique(points["commit"], return_inverse=True)
    cost = np.log(points["value"].to_numpy()) * worse[case]
    continues = np.diff(case) == 0
    steps = np.where(continues & (np.diff(epoch) == 0), np.diff(cost), 0)
    totals = np.bincount(place[1:], steps, len(commits))

    firsts, lasts = np.sort(place[np.r_[True, ~continues]]), np.sort(place[np.r_[~continues, True]])
    places = np.arange(len(commits))
    cases = firsts.searchsorted(places) - lasts.searchsorted(places - _REMEMBERED_COMMITS)
    return pd.Series(totals / np.maximum(cases, 1), commits)
