"""Run detection over a whole history, and say what became of each change."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from reports.analysis.acceptance import AcceptedCommits
from reports.analysis.change import Change, undoing
from reports.analysis.coverage import Coverage, find_coverage, find_retired
from reports.analysis.detect import Evidence, Move, edge_jump, moves_of_machine
from reports.analysis.history import History, Series, Stretch
from reports.analysis.suspects import narrow
from reports.results.folder import FAILED

_MARGIN_SIGMAS = 3


@dataclass(frozen=True)
class Level:
    """A flat or sloping piece of a series, in the case's unit."""

    first_commit: int
    last_commit: int
    first_value: float
    last_value: float


@dataclass(frozen=True)
class Break:
    """Values before and from this commit are not compared."""

    series: Series
    commit: int
    reason: str


@dataclass(frozen=True)
class Failure:
    """A case that fails at its track's newest commit."""

    series: Series
    commit: int  # where it began


@dataclass(frozen=True)
class Findings:
    changes: list[Change]
    breaks: list[Break]
    failures: list[Failure]
    noise: dict[Series, float]  # the relative deviation of its newest values; assumed, if few
    levels: dict[Series, list[Level]]
    coverage: list[Coverage]
    retired: set[Series]  # no longer measured

    @property
    def confirmed(self) -> list[Change]:
        """The changes that are sure, and that have a commit to their name."""
        return [change for change in self.changes if change.shape in ("step", "drift")]

    def margin(self, series: Series) -> float:
        """How far one value lies from its level by chance, on one card."""
        return _MARGIN_SIGMAS * self.noise[series]


def analyse(history: History) -> Findings:
    found = Findings([], [], [], {}, {}, find_coverage(history), find_retired(history))
    accepted = AcceptedCommits(history)
    for _, group in itertools.groupby(history.series, lambda series: series.track):
        fitted = [(series, stretch) for series in group for stretch in history.stretches(series)]
        commits = [history.column("commit")[stretch.rows].tolist() for _, stretch in fitted]
        thresholds = [history.policies[series.case].threshold for series, _ in fitted]
        moves = moves_of_machine([stretch.fit for _, stretch in fitted], thresholds, commits)
        for (series, stretch), inner in zip(fitted, moves, strict=True):
            found.changes.extend(_changes(history, series, stretch, inner, accepted))
            found.noise[series] = stretch.fit.noise.typical
            found.levels.setdefault(series, []).extend(_levels(history, stretch))

    in_history = np.array([commit.in_history for commit in history.commits])
    for series in history.series:
        if np.isfinite(history.column("value")[series.rows]).any():
            found.noise.setdefault(series, float(history.column("assumed")[series.rows].max()))
        found.breaks.extend(_breaks(history, series))
        measured = history.column("commit")[series.rows]
        counted = in_history[measured] | (measured == history.newest[series.track])
        measured = measured[counted]
        failed = history.column("status")[series.rows][counted] == FAILED
        if len(measured) and failed[-1] and measured[-1] == history.newest[series.track]:
            began = max(np.flatnonzero(~failed), default=-1) + 1
            found.failures.append(Failure(series, int(measured[began])))
    return replace(found, changes=narrow(history, found.changes))


def _changes(
    history: History, series: Series, stretch: Stretch, inner: list[Move], accepted: AcceptedCommits
) -> Iterator[Change]:
    policy, fit, rows = history.policies[series.case], stretch.fit, stretch.rows
    commits = history.column("commit")[rows].tolist()
    moves, last = list(inner), len(commits) - 1
    for at in (0, last) if last else ():
        jump = edge_jump(fit, at, policy.threshold, _evidence(history, stretch, at))
        is_tip = at == last and commits[at] == history.newest[series.track]
        if jump and (jump.shape == "step" or is_tip):
            moves.insert(len(moves) if at else 0, jump)

    values = history.column("value")[rows]
    for number, move in enumerate(moves):
        worse = (move.after - move.before) * policy.worse > 0
        since, until = commits[move.start], commits[move.end]
        fixed = undoing(stretch, move, moves[number + 1 :])
        # Both levels are given as the card at the step would have measured them.
        levels = [
            stretch.scale.back(y + fit.cards.offsets[move.at]) for y in (move.before, move.after)
        ]
        before, after = np.clip(levels, values.min(), values.max()).tolist()
        # A drift has no one commit behind it, and may go on after it was accepted.
        ends = [move.at, move.end] if move.shape == "drift" else []
        spans = [(commits[at - 1], commits[at]) for at in ends] or [(since, until)]
        reasons = [a.why for span in spans for a in accepted.between(*span, series.case)]
        yield Change(
            series=series,
            shape=move.shape,
            kind="regression" if worse else "improvement",
            commit=commits[move.at],
            since=since,
            until=until,
            before=before,
            after=after,
            cause=(since, until),
            fixed_by=None if fixed is None else commits[fixed],
            reason=reasons[-1] if worse and reasons else "",
            upgrades=history.upgrades(rows[move.start], rows[move.end]),
            new_card=history.cards_differ(rows[move.start], rows[move.end]),
            turns_stale=history.turns_stale(rows[move.start], rows[move.end]),
        )


def _levels(history: History, stretch: Stretch) -> Iterator[Level]:
    commits, back = history.column("commit")[stretch.rows], stretch.scale.back
    for piece in stretch.fit.pieces:
        offset = float(stretch.fit.cards.offsets[piece.start : piece.stop].mean())
        first, last = int(commits[piece.start]), int(commits[piece.stop - 1])
        yield Level(first, last, back(piece.first + offset), back(piece.last + offset))


def _evidence(history: History, stretch: Stretch, at: int) -> Evidence:
    row, neighbour = stretch.rows[at], stretch.rows[at - 1 if at else 1]
    error = np.nan if history.column("disturbed")[row] else history.column("relative_error")[row]
    extremes = np.array([history.column("lowest")[row], history.column("highest")[row]])
    with np.errstate(all="ignore"):  # a rerun may be zero where the median is not
        lowest, highest = stretch.scale.forward(extremes)
    runs, new_card = int(history.column("runs")[row]), history.cards_differ(row, neighbour)
    return Evidence(float(error), runs, lowest, highest, new_card)


def _breaks(history: History, series: Series) -> list[Break]:
    rows = history.rows_of(series)[history.column("usable")[series.rows]]
    breaks = []
    for i in np.flatnonzero(np.diff(history.column("epoch")[rows])):
        commit = int(history.column("commit")[rows[i + 1]])
        breaks.append(Break(series, commit, history.break_reason(rows[i], rows[i + 1])))
    return breaks
