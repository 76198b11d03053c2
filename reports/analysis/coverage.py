"""Which cases of each machine's newest commit could be judged, and why the rest could not."""

from dataclasses import dataclass

import numpy as np

from reports.analysis.history import History, Series
from reports.results.folder import OK, STATUS_NAMES

TOO_SHORT = "too little history"

_LEAST_VALUES = 4  # without samples, fewer cannot show a new level that holds
_LEAST_SAMPLED_VALUES = 2
# A machine or a series has retired when it has missed both this many commits and this long a time.
_RETIRED_COMMITS, _RETIRED_MILLISECONDS = 10, 30 * 86_400_000


@dataclass(frozen=True)
class Coverage:
    track: int
    commit: int  # its newest
    retired: bool
    judged: list[Series]
    unjudged: dict[Series, str]  # why, in a few words


def find_coverage(history: History) -> list[Coverage]:
    tracks = {
        track: Coverage(track, commit, _is_long_ago(history, commit), [], {})
        for track, commit in sorted(history.newest.items())
    }
    for series in history.series:
        coverage = tracks[series.track]
        if reason := _obstacle(history, series, coverage.commit):
            coverage.unjudged[series] = reason
        else:
            coverage.judged.append(series)
    return list(tracks.values())


def find_retired(history: History) -> set[Series]:
    """The series that are no longer measured, because their machine or their benchmark has gone."""
    commits = history.column("commit")
    return {s for s in history.series if _is_long_ago(history, int(commits[s.rows.stop - 1]))}


def _is_long_ago(history: History, commit: int) -> bool:
    newest = max(history.newest.values())
    idle = history.commits[newest].date - history.commits[commit].date
    return newest - commit >= _RETIRED_COMMITS and idle >= _RETIRED_MILLISECONDS


def _obstacle(history: History, series: Series, commit: int) -> str:
    row, column = history.row_at(series, commit), history.column
    if row is None:
        return "not run"
    if column("status")[row] != OK:
        return str(STATUS_NAMES[column("status")[row]])
    if not column("usable")[row]:
        return "infinite value" if np.isinf(column("value")[row]) else "not in the branch's history"
    usable = history.rows_of(series)[column("usable")[series.rows]]
    comparable = column("epoch")[usable] == column("epoch")[row]
    if column("stale")[row] and not column("stale")[usable[comparable]].all():
        return "check fails after timing"
    least = _LEAST_VALUES if np.isnan(column("relative_error")[row]) else _LEAST_SAMPLED_VALUES
    if comparable.sum() >= least:
        return ""
    return TOO_SHORT if comparable.all() else history.break_reason(usable[~comparable][-1], row)
