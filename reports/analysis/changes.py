"""Run detection over a whole history, and say what became of each change."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from reports.analysis.acceptance import AcceptedCommits
from reports.analysis.coverage import Coverage, find_coverage
from reports.analysis.detect import Evidence, Move, Shape, edge_jump, moves_of_machine
from reports.analysis.history import History, Series, Stretch, Upgrade
from reports.analysis.suspects import narrow
from reports.results.folder import FAILED
from reports.text import relative_change

Status = Literal["open", "fixed", "accepted"]

_LEFT_WHEN_FIXED = 0.25  # of a change; a fix seldom restores the old level exactly
_MARGIN_SIGMAS = 3


@dataclass(frozen=True)
class Change:
    """Commits are indices into `History.commits`."""

    series: Series
    shape: Shape
    kind: Literal["regression", "improvement"]
    commit: int  # the first that this series measured at the new level
    since: int  # the last at the old level
    until: int  # where a drift ends, or the latest place of a vague step
    before: float
    after: float
    cause: tuple[int, int]  # `since` and `until`, narrowed by what other machines measured
    fixed_by: int | None  # the commit that went back to the old level, or beyond
    reason: str  # why it was accepted, if it was
    upgrades: tuple[Upgrade, ...]
    new_card: bool

    @property
    def size(self) -> float:
        return relative_change(self.before, self.after)

    @property
    def status(self) -> Status:
        return "fixed" if self.fixed_by is not None else "accepted" if self.reason else "open"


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

    @property
    def confirmed(self) -> list[Change]:
        """The changes that are sure, and that have a commit to their name."""
        return [change for change in self.changes if change.shape in ("step", "drift")]

    @property
    def too_little_history(self) -> bool:
        return not any(track.judged for track in self.coverage)

    def margin(self, series: Series) -> float:
        """How far one value lies from its level by chance, on one card."""
        return _MARGIN_SIGMAS * self.noise[series]


def analyse(history: History) -> Findings:
    found = Findings([], [], [], {}, {}, find_coverage(history))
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
        fixed = _undoing(stretch, move, moves[number + 1 :])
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
        )


def _undoing(stretch: Stretch, move: Move, later: list[Move]) -> int | None:
    """The point at which the series went back to where it was before this move."""
    rise = move.after - move.before
    back = (stretch.fit.level - move.before) / rise < _LEFT_WHEN_FIXED
    sure = [other for other in later if other.shape != "unconfirmed"]
    for other in sure:
        returns = (other.after - other.before) / rise < 0
        if returns and (other.after - move.before) / rise < _LEFT_WHEN_FIXED:
            gradual = other.shape == "drift"
            return other.start + int(back[other.start :].argmax()) if gradual else other.at
    # It may also have ebbed away in moves too small to tell.
    away = np.flatnonzero(~back[move.end :])
    return move.end + int(away[-1]) + 1 if back[-1] and len(away) else None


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
