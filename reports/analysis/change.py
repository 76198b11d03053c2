"""One change of one series, and what became of it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from reports.analysis.detect import Move, Shape
from reports.analysis.history import Series, Stretch, Upgrade
from reports.text import relative_change

Status = Literal["open", "fixed", "accepted"]

_LEFT_WHEN_FIXED = 0.25  # of a change; a fix seldom restores the old level exactly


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
    turns_stale: bool

    @property
    def size(self) -> float:
        return relative_change(self.before, self.after)

    @property
    def status(self) -> Status:
        return "fixed" if self.fixed_by is not None else "accepted" if self.reason else "open"


def magnitude(change: Change) -> float:
    """Halving counts as much as doubling."""
    return abs(math.log1p(change.size)) if change.size > -1 else math.inf


def undoing(stretch: Stretch, move: Move, later: list[Move]) -> int | None:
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
