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
_FAIR_PART = 0.25
_LONG_BACK = 20  # values
_LONGEST_DIP = 10  # values
_DIP_EDGE = 3  # values: the fewest that outvote an outlier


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
    now: float | None  # the level today, unless it has none that compares with these
    dip: float | None  # the level before a short dip, if the change only ends that
    cause: tuple[int, int]  # `since` and `until`, narrowed by what other machines measured
    fixed_by: int | None  # the commit that went back to the old level, or beyond
    reason: str  # why it was accepted, if it was
    upgrades: tuple[Upgrade, ...]
    new_card: bool
    turns_stale: bool
    faint: bool

    @property
    def size(self) -> float:
        return relative_change(self.before, self.after)

    @property
    def left(self) -> float:
        """What stands today. A change answers for later ones only if it is a fair part of all."""
        whole = relative_change(self.before, self.after if self.now is None else self.now)
        grown = whole * self.size > 0 and magnitude(self.size) < _FAIR_PART * magnitude(whole)
        return self.size if grown else whole

    @property
    def status(self) -> Status:
        return "fixed" if self.fixed_by is not None else "accepted" if self.reason else "open"


def magnitude(size: float) -> float:
    """Of a relative change. Halving counts as much as doubling."""
    return abs(math.log1p(size)) if size > -1 else math.inf


def before_dip(stretch: Stretch, move: Move) -> float | None:
    """The level that the series had shortly before a step, if the step only went back there."""
    start = max(piece.start for piece in stretch.fit.pieces if piece.start <= move.start)
    rise, y = move.after - move.before, stretch.fit.y
    # A lone first value makes no level of its own.
    start = start or int(((y[: move.start + 1] - move.before) / rise < 0.5).argmax())
    if move.shape == "drift" or not start or move.at - start > _LONGEST_DIP:
        return None
    level = float(np.median(y[max(start - _DIP_EDGE, 0) : start]))
    return level if abs((move.after - level) / rise) < _LEFT_WHEN_FIXED else None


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
    # It may also have ebbed away in moves too small to tell, for good or for long.
    edges = move.end + np.flatnonzero(np.diff(back[move.end :], prepend=False, append=False))
    spells = edges.reshape(-1, 2).tolist()
    lasting = (a for a, b in spells if a > move.end and (b == len(back) or b - a >= _LONG_BACK))
    return next(lasting, None)
