"""Run detection over a whole history, and say what became of each change."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reports.analysis.acceptance import AcceptedCommits
from reports.analysis.change import Change, before_dip, undoing
from reports.analysis.coverage import (
    Coverage,
    Failure,
    find_coverage,
    find_failures,
    find_retired,
    find_silent,
)
from reports.analysis.detect import Evidence, Move, edge_jump, moves_of_machine, newest_level
from reports.analysis.history import History, Series, Stretch
from reports.analysis.machine import without_climbs, without_stray_runs
from reports.analysis.margins import Margins
from reports.analysis.suspects import narrow

_MARGIN_SIGMAS = 3


@dataclass(frozen=True)
class Level:
    """A flat or sloping piece of a series with one scatter, in the case's unit."""

    first_commit: int
    last_commit: int
    first_value: float
    last_value: float
    noise: float  # how far one value lies from it by chance, as a share


@dataclass(frozen=True)
class Break:
    """Values before and from this commit are not compared."""

    series: Series
    commit: int
    reason: str


@dataclass(frozen=True)
class Findings:
    changes: list[Change]
    breaks: list[Break]
    failures: list[Failure]
    margins: Margins
    levels: dict[Series, list[Level]]
    coverage: list[Coverage]
    retired: set[Series]  # no longer run
    silent: set[Series]  # those, and any other that has no value today

    @property
    def confirmed(self) -> list[Change]:
        """The changes that are sure."""
        return [c for c in self.changes if c.shape != "unconfirmed" and not c.faint]


def analyse(history: History) -> Findings:
    changes: list[Change] = []
    levels: dict[Series, list[Level]] = {series: [] for series in history.series}
    accepted, margins = AcceptedCommits(history), Margins(history, history.series)
    silent = find_silent(history)
    for _, group in itertools.groupby(history.series, lambda series: series.track):
        whole = [(series, list(history.stretches(series))) for series in group]
        margins.learn(whole)
        fitted = [(series, stretch) for series, own in whole for stretch in own]
        commits = [history.column("commit")[stretch.rows].tolist() for _, stretch in fitted]
        thresholds = [history.policies[series.case].threshold for series, _ in fitted]
        moves = moves_of_machine([stretch.fit for _, stretch in fitted], thresholds, commits)
        moves = [_with_edges(history, *one, own) for one, own in zip(fitted, moves, strict=True)]
        moves = without_climbs(history, fitted, without_stray_runs(history, fitted, moves))
        for (series, stretch), own in zip(fitted, moves, strict=True):
            usable = history.rows_of(series)[history.column("usable")[series.rows]]
            epochs = history.column("epoch")[[usable[-1], stretch.rows[-1]]]
            current = series not in silent and epochs[0] == epochs[1]
            changes += _changes(history, series, stretch, own, accepted, current) if own else ()
            levels[series] += _levels(history, stretch)
    return Findings(
        changes=narrow(history, changes),
        breaks=[mark for series in history.series for mark in _breaks(history, series)],
        failures=find_failures(history),
        margins=margins,
        levels=levels,
        coverage=find_coverage(history),
        retired=find_retired(history),
        silent=silent,
    )


def _with_edges(
    history: History, series: Series, stretch: Stretch, inner: list[Move]
) -> list[Move]:
    threshold = history.policies[series.case].threshold
    moves, last = list(inner), len(stretch.rows) - 1
    at_tip = history.column("commit")[stretch.rows[last]] == history.newest[series.track]
    for at in (0, last) if last else ():
        jump = edge_jump(stretch.fit, at, threshold, _evidence(history, stretch, at))
        if jump and (jump.shape == "step" or (at and at_tip)):
            moves.insert(len(moves) if at else 0, jump)
    return moves


def _changes(
    history: History,
    series: Series,
    stretch: Stretch,
    moves: list[Move],
    accepted: AcceptedCommits,
    current: bool,
) -> Iterator[Change]:
    """A stretch is `current` if its newest values are the case's of today."""
    policy, fit, rows = history.policies[series.case], stretch.fit, stretch.rows
    commits, values = history.column("commit")[rows].tolist(), history.column("value")[rows]
    sure = [move for move in moves if move.shape != "unconfirmed"]
    newest = newest_level(fit, (sure or moves)[-1])

    def value_of(y: float, at: int) -> float:
        """As the card at this point would have measured it."""
        value = stretch.scale.back(y + fit.cards.offsets[at])
        return float(np.clip(value, values.min(), values.max()))

    for number, move in enumerate(moves):
        worse = (move.after - move.before) * policy.worse > 0
        since, until = commits[move.start], commits[move.end]
        fixed = undoing(stretch, move, moves[number + 1 :])
        now = move.after if move.shape == "unconfirmed" else newest
        dip = before_dip(stretch, move) if worse else None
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
            before=value_of(move.before, move.at),
            after=value_of(move.after, move.at),
            now=value_of(now, move.at) if current else None,
            dip=None if dip is None else value_of(dip, move.at),
            cause=(since, until),
            fixed_by=None if fixed is None else commits[fixed],
            reason=reasons[-1] if worse and reasons else "",
            upgrades=history.upgrades(rows[move.start], rows[move.end]),
            new_card=history.cards_differ(rows[move.start], rows[move.end]),
            turns_stale=history.turns_stale(rows[move.start], rows[move.end]),
            faint=move.faint,
        )


def _levels(history: History, stretch: Stretch) -> Iterator[Level]:
    commits, fit = history.column("commit")[stretch.rows], stretch.fit
    louder = (np.flatnonzero(np.diff(fit.loudness)) + 1).tolist()
    for piece in fit.pieces:
        offset = float(fit.cards.offsets[piece.start : piece.stop].mean())
        inner = (at for at in louder if piece.start < at < piece.stop)
        for start, stop in itertools.pairwise([piece.start, *inner, piece.stop]):
            ends = [start, stop - 1]
            first, last = (stretch.scale.back(y + offset) for y in fit.level[ends])
            noise = _MARGIN_SIGMAS * fit.noise.typical * float(fit.loudness[start])
            yield Level(int(commits[start]), int(commits[stop - 1]), first, last, noise)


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
