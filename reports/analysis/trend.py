"""How the whole suite moves on each track: the geometric mean of its cases' changes."""

import itertools

import numpy as np
import pandas as pd

from reports.analysis.history import History, Rows, Series

# A case counts for this many of its track's commits after its last result. Otherwise a run of one
# case at the newest commit would pass for the whole suite.
_REMEMBERED_COMMITS = 5


def suite_moves(history: History) -> dict[int, "pd.Series[float]"]:
    """By track, and then by commit: the mean logarithm of the cases' changes. Plus is worse.

    Their running sum is the trend, in which new cases, removed ones and breaks make no step. Only
    times count where there are any, since other values may be errors or shares that lie near zero.
    """
    moves = {}
    for track, group in itertools.groupby(history.series, lambda series: series.track):
        counted = [
            series for series in group if history.is_main(series) and len(_rows(history, series))
        ]
        timed = [series for series in counted if history.cases[series.case].unit == "seconds"]
        if counted:
            moves[track] = _moves(history, timed or counted)
    return moves


def _rows(history: History, series: Series) -> Rows:
    usable, value = (history.column(name)[series.rows] for name in ("usable", "value"))
    return history.rows_of(series)[usable & (value > 0)]


def _moves(history: History, group: list[Series]) -> "pd.Series[float]":
    totals, measured = np.zeros(len(history.commits)), np.zeros(len(history.commits), bool)
    ends = []
    for series in group:
        rows = _rows(history, series)
        commit, epoch, value = (history.column(name)[rows] for name in ("commit", "epoch", "value"))
        steps = np.diff(np.log(value)) * history.policies[series.case].worse
        totals[commit[1:]] += np.where(np.diff(epoch) == 0, steps, 0)
        measured[commit] = True
        ends.append(commit[[0, -1]])

    commits = np.flatnonzero(measured)
    firsts, lasts = np.sort(commits.searchsorted(ends), axis=0).T
    places = np.arange(len(commits))
    cases = firsts.searchsorted(places) - lasts.searchsorted(places - _REMEMBERED_COMMITS)
    return pd.Series(totals[commits] / np.maximum(cases, 1), commits)
