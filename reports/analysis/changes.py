"""Run detection over a whole history, and say which way each change went."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from reports.analysis.detect import Evidence, Move, Shape, edge_jump, find_moves
from reports.analysis.history import History, Series, Stretch
from reports.results.folder import FAILED
from reports.text import relative_change


@dataclass(frozen=True)
class Change:
    """Commits are indices into `History.commits`."""

    series: Series
    shape: Shape
    kind: Literal["regression", "improvement"]
    commit: int  # the first at the new level
    since: int  # the last at the old level
    until: int  # where a drift ends, or the latest place of a vague step
    before: float
    after: float
    undone: bool  # a later commit went back to the old level, or beyond
    elsewhere: tuple[tuple[int, int], ...]  # other likely pairs of `since` and `commit`

    @property
    def size(self) -> float:
        return relative_change(self.before, self.after)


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
    noise: dict[Series, float]  # of the newest stretch, where it is long enough to tell

    @property
    def confirmed(self) -> list[Change]:
        """The changes that are sure, and that have a commit to their name."""
        return [change for change in self.changes if change.shape in ("step", "drift")]


def analyse(history: History) -> Findings:
    found = Findings([], [], [], {})
    in_history = np.array([commit.in_history for commit in history.commits])
    for series in history.series:
        for stretch in history.stretches(series):
            found.changes.extend(_changes(history, series, stretch))
            if stretch.fit.noise.dof > 3:
                found.noise[series] = stretch.fit.noise.seen
        found.breaks.extend(_breaks(history, series))

        commits = history.column("commit")[series.rows]
        counted = in_history[commits] | (commits == history.newest[series.track])
        commits, failed = commits[counted], history.column("status")[series.rows][counted] == FAILED
        if len(commits) and failed[-1] and commits[-1] == history.newest[series.track]:
            began = max(np.flatnonzero(~failed), default=-1) + 1
            found.failures.append(Failure(series, int(commits[began])))
    return replace(found, changes=_gathered(found.changes))


def _gathered(changes: list[Change]) -> list[Change]:
    """One series can place a faint step a commit or two off. Many together know better."""
    votes = Counter((c.kind, c.commit) for c in changes if c.shape in ("step", "vague"))

    def moved(change: Change) -> Change:
        backing = {pair: votes[change.kind, pair[1]] for pair in change.elsewhere}
        own = votes[change.kind, change.commit] if change.shape == "step" else 0
        if max(backing.values(), default=0) < max(5, 3 * own):
            return change
        since, commit = max(backing, key=backing.__getitem__)
        return replace(change, shape="step", since=since, commit=commit, until=commit)

    return [moved(change) for change in changes]


def _changes(history: History, series: Series, stretch: Stretch) -> list[Change]:
    policy, fit = history.policies[series.case], stretch.fit
    commits = history.column("commit")[stretch.rows].tolist()
    last = len(commits) - 1
    moves: list[Move] = find_moves(fit, policy.threshold)
    for at in (0, last) if last else ():
        jump = edge_jump(stretch.y, fit, at, policy.threshold, _evidence(history, stretch, at))
        is_tip = at == last and commits[at] == history.newest[series.track]
        if jump and (jump.shape == "step" or is_tip):
            moves.insert(len(moves) if at else 0, jump)

    now = next((m.after for m in moves[-1:] if m.shape == "step" and m.at == last), fit.level[-1])
    changes = []
    for move in moves:
        rise = move.after - move.before
        changes.append(
            Change(
                series=series,
                shape=move.shape,
                kind="regression" if rise * policy.worse > 0 else "improvement",
                commit=commits[move.at],
                since=commits[move.start],
                until=commits[move.end],
                before=stretch.scale.back(move.before),
                after=stretch.scale.back(move.after),
                undone=move.end < last and bool((now - move.before) / rise < 0.25),
                elsewhere=tuple((commits[at - 1], commits[at]) for at in move.elsewhere),
            )
        )
    return changes


def _evidence(history: History, stretch: Stretch, at: int) -> Evidence:
    row = stretch.rows[at]
    error = np.nan if history.column("disturbed")[row] else history.column("relative_error")[row]
    extremes = np.array([history.column("lowest")[row], history.column("highest")[row]])
    with np.errstate(all="ignore"):  # a rerun may be zero where the median is not
        lowest, highest = stretch.scale.forward(extremes)
    return Evidence(float(error), int(history.column("runs")[row]), lowest, highest)


def _breaks(history: History, series: Series) -> list[Break]:
    rows = history.rows_of(series)[history.column("usable")[series.rows]]
    breaks = []
    for i in np.flatnonzero(np.diff(history.column("epoch")[rows])):
        commit = int(history.column("commit")[rows[i + 1]])
        breaks.append(Break(series, commit, break_reason(history, rows[i], rows[i + 1])))
    return breaks


def break_reason(history: History, old_row: int, new_row: int) -> str:
    old, new = (history.results.sources[history.column("source")[r]] for r in (old_row, new_row))
    if old.driver != new.driver:
        return f"new driver ({old.driver} to {new.driver})"
    return "new benchmark version"
