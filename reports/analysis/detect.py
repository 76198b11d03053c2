"""Turn a fitted series into the moves worth telling: steps, drifts and a jump at the tip."""

import itertools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from reports.analysis.steps import Fit, Floats
from reports.settings import DEFAULT_THRESHOLD

# A vague step is real, but too faint to pin on a commit.
Shape = Literal["step", "drift", "vague", "unconfirmed"]

_FALSE_JUMP_RATE = 1e-4  # per series; a suite has hundreds
_DRIFT_MARGIN = 1.5  # every machine wanders a little, so a drift must be plainer than a step
_UNCONFIRMED_SHARE = 0.85  # of a sure jump's size; it is only shown, so it may be less sure
_SAMPLE_ERRORS = 4  # standard errors, about as rare as `_FALSE_JUMP_RATE`


@dataclass(frozen=True)
class Move:
    """A change of level between the points `start` and `end`, half done or more at `at`."""

    shape: Shape
    at: int
    before: float
    after: float
    start: int
    end: int
    elsewhere: tuple[int, ...] = ()  # other likely places of a faint step


@dataclass(frozen=True)
class Evidence:
    """What else is known of one point."""

    error: float  # standard error from its samples; NaN without any, or if they were disturbed
    runs: int  # separate measurements of its commit, from `lowest` to `highest`
    lowest: float
    highest: float


def find_moves(fit: Fit, threshold: float = DEFAULT_THRESHOLD) -> list[Move]:
    """Steps of at least `threshold`, and slopes or lesser steps that add up to as much."""
    least = math.log1p(threshold)
    moves: list[Move] = []
    creep: list[tuple[int, int]] = []  # stretches of points over which the level moves gently
    for before, piece in zip([None, *fit.pieces], fit.pieces, strict=False):
        if before is not None:
            if piece.jumps and abs(piece.first - before.last) >= least:
                moves += _drifts(fit, creep, least)
                creep = []
                at, others = piece.start, piece.other_starts
                span = (others[0] - 1, others[-1]) if piece.vague else (at - 1, at)
                shape: Shape = "vague" if piece.vague else "step"
                moves.append(Move(shape, at, before.last, piece.first, *span, others))
            else:
                creep.append((piece.start - 1, piece.start))
        if piece.first != piece.last:
            creep.append((piece.start, piece.stop - 1))
    return moves + _drifts(fit, creep, least)


def _drifts(fit: Fit, creep: list[tuple[int, int]], least: float) -> list[Move]:
    level = fit.level
    drifts = []
    for _, group in itertools.groupby(creep, lambda span: level[span[1]] > level[span[0]]):
        spans = list(group)
        start, end = spans[0][0], spans[-1][1]
        before, after = float(level[start]), float(level[end])
        if end - start > 1 and abs(after - before) >= _DRIFT_MARGIN * max(least, fit.noise.seen):
            path = level[start : end + 1]
            halfway = start + int(np.argmax(np.abs(path - after) < np.abs(path - before)))
            drifts.append(Move("drift", halfway, before, after, start, end))
    return drifts


def edge_jump(y: Floats, fit: Fit, at: int, threshold: float, proof: Evidence) -> Move | None:
    """Judge the first or the last point, which has no neighbour beyond to bear it out."""
    inner = at - 1 if at else 1
    level = float(fit.level[inner])
    size, sign = abs(y[at] - level), math.copysign(1, y[at] - level)
    # The level is uncertain too, and the more so the fewer points it rests on.
    piece = fit.pieces[-1 if at else 0]
    reach = fit.noise.reach(_FALSE_JUMP_RATE) * math.sqrt(1 + 1 / (piece.stop - piece.start - 1))
    if size < max(math.log1p(threshold), _UNCONFIRMED_SHARE * reach) or (at == 0 and len(y) == 2):
        return None

    nearest = min(sign * (proof.lowest - level), sign * (proof.highest - level))
    by_rerun = proof.runs > 1 and nearest > max(size, reach) / 2
    # Samples share one process. Where lone points have strayed as far before, they prove nothing.
    strays = np.delete(np.where(fit.inlier, 0, sign * (y - fit.level)), at)
    by_samples = (
        proof.runs == 1
        and size > math.hypot(reach, _SAMPLE_ERRORS * proof.error)
        and not (strays > (size / 2 if at else 0)).any()
    )
    shape: Shape = "step" if by_rerun or by_samples else "unconfirmed"
    if at == 0:
        return Move(shape, 1, float(y[0]), level, 0, 1)
    return Move(shape, at, level, float(y[at]), inner, at)
