"""Which cases of each machine's newest commit could be judged, and why the rest could not."""

from dataclasses import dataclass

import numpy as np

from reports.analysis.history import History, Rows, Series
from reports.results.folder import FAILED, OK, SKIPPED, STATUS_NAMES

TOO_SHORT = "too little history"

_LEAST_VALUES = 4  # without samples, fewer cannot show a new level that holds
_LEAST_SAMPLED_VALUES = 2
# A machine or a series has retired when it has missed so many commits and so many days.
_RETIRED_AFTER = (10, 30), (1, 180)


@dataclass(frozen=True)
class Coverage:
    track: int
    commit: int  # its newest
    retired: bool
    judged: list[Series]
    unjudged: dict[Series, str]  # why, in a few words


@dataclass(frozen=True)
class Failure:
    """A case that fails at its track's newest commit."""

    series: Series
    commit: int  # the first failure since it last passed
    ever_passed: bool


def find_coverage(history: History) -> list[Coverage]:
    tracks = {
        track: Coverage(track, commit, _is_long_ago(history, commit), [], {})
        for track, commit in sorted(history.newest.items())
    }
    # Memory is exact and always easy to judge, so only a case's main series speaks for it.
    for series in filter(history.is_main, history.series):
        coverage, commits = tracks[series.track], history.column("commit")[series.rows]
        if history.in_history[coverage.commit] and not history.in_history[commits].any():
            continue  # it was only tried, in uncommitted code or on another branch
        if reason := _obstacle(history, series, coverage.commit):
            coverage.unjudged[series] = reason
        else:
            coverage.judged.append(series)
    return list(tracks.values())


def find_failures(history: History) -> list[Failure]:
    """One for each case on each track, however many of its series fail."""
    failures: dict[tuple[int, int], Failure] = {}
    for series in sorted(history.series, key=history.is_main, reverse=True):
        commits, statuses = _attempts(history, series)
        if len(commits) and (commits[-1], statuses[-1]) == (history.newest[series.track], FAILED):
            began = max(np.flatnonzero(statuses == OK), default=-1) + 1
            failure = Failure(series, int(commits[began]), bool(began))
            failures.setdefault((series.track, history.wholes[series.case]), failure)
    return list(failures.values())


def find_retired(history: History) -> set[Series]:
    """The series that are no longer measured, because their machine or their benchmark has gone."""
    commits = history.column("commit")
    return {s for s in history.series if _is_long_ago(history, int(commits[s.rows.stop - 1]))}


def find_silent(history: History) -> set[Series]:
    """The series that have no value today: the retired, the failing and the long skipped."""
    attempts = ((series, *_attempts(history, series)) for series in history.series)
    return {
        series
        for series, commits, statuses in attempts
        if not len(commits) or statuses[-1] == FAILED or _is_long_ago(history, int(commits[-1]))
    }


def judged_rows(history: History, series: Series) -> Rows:
    """Those that follow a comparable value, in a history long enough to show a step."""
    usable = history.rows_of(series)[history.column("usable")[series.rows]]
    _, first, epoch, lengths = np.unique(
        history.column("epoch")[usable], return_index=True, return_inverse=True, return_counts=True
    )
    sampled = ~np.isnan(history.column("relative_error")[usable])
    enough = lengths[epoch] >= np.where(sampled, _LEAST_SAMPLED_VALUES, _LEAST_VALUES)
    enough[first] = False
    return usable[enough]


def statuses_of(history: History, series: Series) -> np.ndarray:
    """As in the gate, a case fails from when its timed calls first seem not to do the work."""
    statuses = history.column("status")[series.rows]
    doubted = (history.column("stale")[series.rows] | history.column("impossible")[series.rows]) > 0
    if not doubted.any():
        return statuses
    statuses, epochs = statuses.copy(), history.column("epoch")[series.rows]
    for epoch in np.unique(epochs[doubted]):
        rows = np.flatnonzero((statuses == OK) & (epochs == epoch))
        # A call that works in place is doubted from its first value, or comes and goes by chance.
        turns = np.cumsum(np.diff(doubted[rows], prepend=0) != 0)
        statuses[rows[turns == 1]] = FAILED if turns.size and not turns[0] else OK
    return statuses


def _attempts(history: History, series: Series) -> tuple[np.ndarray, np.ndarray]:
    """The commits that passed or failed, with their statuses."""
    commits, statuses = history.column("commit")[series.rows], statuses_of(history, series)
    counted = history.in_history[commits] | (commits == history.newest[series.track])
    counted &= statuses != SKIPPED
    return commits[counted], statuses[counted]


def _is_long_ago(history: History, commit: int) -> bool:
    newest = history.tip
    days = (history.commits[newest].date - history.commits[commit].date) / 86_400_000
    return any(newest - commit >= missed and days >= idle for missed, idle in _RETIRED_AFTER)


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
    if statuses_of(history, series)[row - series.rows.start] == FAILED:
        return "quicker than the hardware can be"
    if row in judged_rows(history, series):
        return ""
    return TOO_SHORT if comparable.all() else history.break_reason(usable[~comparable][-1], row)
