"""Turn a fitted series into the moves worth telling: steps, drifts and a jump at the tip."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from reports.analysis.cards import CARD_NOISE
from reports.analysis.levels import OUTLIER_SIGMAS
from reports.analysis.noise import LEARNT_DOF, critical_t
from reports.analysis.scale import Floats
from reports.analysis.steps import Fit, Piece
from reports.analysis.wander import USUAL_KINDS, common_kinds
from reports.settings import DEFAULT_THRESHOLD

# A vague step is real, but cannot be pinned on a commit.
Shape = Literal["step", "drift", "vague", "unconfirmed"]

_FALSE_JUMP_RATE = 1e-4  # per series; a suite has hundreds
_DRIFT_MARGIN = 1.5  # every machine wanders a little, so a drift must be plainer than a step
_UNCONFIRMED_SHARE = 0.85  # of a sure jump's size; it is only shown, so it may be less sure
_SAMPLE_ERRORS = 4  # standard errors, about as rare as `_FALSE_JUMP_RATE`
# To move a step takes so many series, and so many times both its own votes and those of the average
# commit this far around.
_LEAST_VOTES, _OUTVOTED, _AROUND = 5, 3, 10
_LARGE_STEP = math.log(1.4)  # it dwarfs common strays, so it lies where the values pass halfway
# So many visits to the other level, within so many points of a step, show two speeds. So many
# points with none are more than luck in the draw of runners.
_SPEED_SPELLS, _SPEEDS_WINDOW, _FREE_POINTS = 3, 35, 20
_FAINT_STEP = math.log(1.15)
_NEAR_SPEED = 0.25  # of the step
_LEAST_LEVEL_POINTS = 7
_LEVEL_ERRORS = 15  # a level takes as many points as make its error this small a part of the step


@dataclass(frozen=True)
class Move:
    """A change of level between the points `start` and `end`, half done or more at `at`.

    `before` and `after` are medians of the values on either side.
    """

    shape: Shape
    at: int
    before: float
    after: float
    start: int
    end: int
    elsewhere: tuple[int, ...] = ()  # other likely places of a faint step

    @property
    def faint(self) -> bool:
        """It is both hard to place and small, as the last of the false alarms are."""
        return self.shape == "vague" and abs(self.after - self.before) < _FAINT_STEP


@dataclass(frozen=True)
class Evidence:
    """What else is known of one point."""

    error: float  # standard error from its samples; NaN without any, or if they were disturbed
    runs: int  # separate measurements of its commit, from `lowest` to `highest`
    lowest: float
    highest: float
    new_card: bool  # its neighbour was measured on another


def moves_of_machine(
    fits: Sequence[Fit], thresholds: Sequence[float], commits: Sequence[Sequence[int]] = ()
) -> list[list[Move]]:
    """The moves of series that share a machine. `commits` has those of each one's points."""
    kinds = common_kinds([fit.explanations for fit in fits])
    found = [find_moves(fit, least, kinds) for fit, least in zip(fits, thresholds, strict=True)]
    commits = commits or [range(len(fit.y)) for fit in fits]
    votes = Counter(
        (move.after > move.before, measured[move.at])
        for moves, measured in zip(found, commits, strict=True)
        for move in moves
        if move.shape != "drift"
    )

    def gathered(move: Move, measured: Sequence[int]) -> Move:
        """One series can place a faint step a commit or two off. Many together know better."""
        rises = move.after > move.before
        backing = {at: votes[rises, measured[at]] for at in move.elsewhere}
        own = votes[rises, measured[move.at]] if move.shape == "step" else 0
        at = max(backing, key=backing.__getitem__, default=move.at)
        around = [votes[rises, c] for c in measured[max(at - _AROUND, 0) : at + _AROUND + 1]]
        if backing.get(at, 0) < max(_LEAST_VOTES, _OUTVOTED * max(own, sum(around) / len(around))):
            return move
        return replace(move, shape="step", at=at, start=at - 1, end=at)

    return [[gathered(m, c) for m in moves] for moves, c in zip(found, commits, strict=True)]


def find_moves(
    fit: Fit, threshold: float = DEFAULT_THRESHOLD, kinds: Floats = USUAL_KINDS
) -> list[Move]:
    """Steps of at least `threshold`, and slopes or lesser steps that add up to as much.

    `kinds` is how common each kind of noise is on this machine.
    """
    least = math.log1p(threshold)
    standing = [False, *fit.explanations.standing(kinds)]
    moves: list[Move] = []
    creep: list[tuple[int, int]] = []  # stretches of points over which the level moves gently
    for i, piece in enumerate(fit.pieces):
        if standing[2 * i]:
            step = _among_speeds(fit, _step(fit, fit.pieces[i - 1], piece))
            way = math.copysign(1, piece.first - fit.pieces[i - 1].last)
            if step is None:
                moves += _drifts(fit, creep, least)
                creep = []
            elif piece.jumps and way * (step.after - step.before) >= max(least, math.ulp(0)):
                moves += [*_drifts(fit, creep, least), step]
                creep = []
            else:
                creep.append((piece.start - 1, piece.start))
        if standing[2 * i + 1]:
            creep.append((piece.start, piece.stop - 1))
    return moves + _drifts(fit, creep, least)


def _step(fit: Fit, old: Piece, new: Piece) -> Move:
    at = new.start
    faintness = (
        fit.noise.seen
        * fit.loudness[old.start : at + 1][-_SPEEDS_WINDOW:].max()
        / max(abs(new.first - old.last), math.ulp(1))
    )
    points = max(_LEAST_LEVEL_POINTS, int((_LEVEL_ERRORS * faintness) ** 2))
    before = _measured(fit, np.arange(at - 1, old.start - 1, -1), points, old.first != old.last)
    after = _measured(fit, np.arange(at, new.stop), points, new.first != new.last)
    if abs(after - before) > _LARGE_STEP and (
        crossings := _crossings(fit, old, new, before, after)
    ):
        at = min(crossings, key=lambda crossing: abs(crossing - new.start))
        return Move("step", at, before, after, at - 1, at)
    others = new.place.possible if new.place else ()
    if new.place and new.place.vague:
        return Move("vague", at, before, after, others[0] - 1, others[-1], others)
    # A value beside the step that is far from both levels does not say which side it is on.
    placed = fit.inlier | (np.abs(fit.y - fit.level) < abs(after - before) / 2)
    start = at - 1 - int(placed[old.start : at][::-1].argmax())
    end = at + int(placed[at : new.stop].argmax())
    return Move("step", at, before, after, start, end, others)


def _among_speeds(fit: Fit, step: Move) -> Move | None:
    """What is left of a step if the series keeps going back and forth between its two levels.

    They are then the speeds of different runners, and only the mix of those has changed. A side
    that is long free of the other's level is a change all the same. If both sides settle on their
    own level, the change lies somewhere between.
    """
    stray = OUTLIER_SIGMAS * fit.noise.seen * fit.loudness[step.at]
    size = abs(step.after - step.before)
    # Speeds drift, so a stray need only be near the other level. Another level must be on it.
    leapt = np.abs(fit.y - fit.level) > size / 2
    reach = np.minimum(size / 2, np.maximum(stray, leapt * size * _NEAR_SPEED))
    spells, settled = 0, []
    for side, own, other in (
        (np.arange(step.at)[::-1], step.before, step.after),
        (np.arange(step.at, len(fit.y)), step.after, step.before),
    ):
        side = side[: _SPEEDS_WINDOW + _FREE_POINTS]
        visits = (np.abs(fit.y[side] - own) > stray) & (np.abs(fit.y[side] - other) < reach[side])
        spells += int(np.sum(np.diff(visits[:_SPEEDS_WINDOW], prepend=0) > 0))
        starts = np.r_[0, np.flatnonzero(visits) + 1]
        free = np.diff(starts, append=len(side) + 1) > _FREE_POINTS
        settled += starts[free][:1].tolist()
    if spells < _SPEED_SPELLS or settled in ([0], [0, 0]):
        return step
    if len(settled) < 2:
        return None
    start, end = step.at - 1 - settled[0], step.at + settled[1]
    return replace(step, shape="vague", start=start, end=end, elsewhere=())


def _crossings(fit: Fit, old: Piece, new: Piece, before: float, after: float) -> list[int]:
    """The points of two pieces that are nearer the new level, right after one nearer the old."""
    moved = (fit.y[old.start : new.stop] - before) / (after - before) > 0.5
    return list(map(int, old.start + 1 + np.flatnonzero(moved[1:] & ~moved[:-1])))


def _measured(fit: Fit, outwards: np.ndarray, points: int, slopes: bool) -> float:
    """The median of the nearest values that are no strays. On a slope only the very nearest do."""
    steady = outwards[fit.inlier[outwards]] if fit.inlier[outwards].any() else outwards
    return float(np.median(fit.y[steady[: 3 if slopes else points]]))


def _drifts(fit: Fit, creep: list[tuple[int, int]], least: float) -> list[Move]:
    level = fit.level
    drifts = []
    for rises, group in itertools.groupby(creep, lambda span: level[span[1]] > level[span[0]]):
        spans = list(group)
        start, end = spans[0][0], spans[-1][1]
        path, values = level[start : end + 1], fit.y[start : end + 1]
        before, after = np.clip(path[[0, -1]], values.min(), values.max()).tolist()
        size = after - before if rises else before - after
        noise = fit.noise.seen * fit.loudness[start : end + 1].mean()
        if end - start > 1 and size >= _DRIFT_MARGIN * max(least, noise):
            halfway = start + int(np.argmax(np.abs(path - after) < np.abs(path - before)))
            drifts.append(Move("drift", halfway, before, after, start, end))
    return drifts


def newest_level(fit: Fit, last: Move) -> float:
    """Where the series stands, after the last of its moves.

    Values that stay at that move's level count before others, which may be at another speed.
    """
    if last.end == len(fit.y) - 1:
        return last.after
    recent = fit.y[last.end :][-_LEAST_LEVEL_POINTS:]
    stayed = np.abs(recent - last.after) <= OUTLIER_SIGMAS * fit.noise.seen * fit.loudness[-1]
    return float(np.median(recent[stayed] if stayed.any() else recent))


def wander_of(fit: Fit) -> float:
    """The deviation of the level between the moves that stand: what noise adds in the long run."""
    standing = [False, *fit.explanations.standing(USUAL_KINDS)]
    group = np.zeros(len(fit.y), int)
    for i, piece in enumerate(fit.pieces):
        group[piece.start] = standing[2 * i]
        group[piece.start + 1 : piece.stop] = standing[2 * i + 1]
    group = group.cumsum()
    means = np.bincount(group, fit.level) / np.bincount(group)
    return float(np.std(fit.level - means[group]))


def edge_jump(fit: Fit, at: int, threshold: float, proof: Evidence) -> Move | None:
    """Judge the first or the last point, which has no neighbour beyond to bear it out."""
    y, piece = fit.y, fit.pieces[-1 if at else 0]
    inwards = np.arange(at - 1, piece.start - 1, -1) if at else np.arange(1, piece.stop)
    if len(y) > 2 and not fit.inlier[inwards].any():  # there is no level to jump from
        return None
    level = _measured(fit, inwards, _LEAST_LEVEL_POINTS, piece.first != piece.last)
    size, sign = abs(y[at] - level), math.copysign(1, y[at] - level)
    # The level is uncertain too, and the more so the fewer points it rests on.
    doubt = math.sqrt(1 + 1 / min(len(inwards), _LEAST_LEVEL_POINTS))
    reach = fit.noise.reach(_FALSE_JUMP_RATE) * fit.loudness[inwards[0]] * doubt
    if proof.new_card or fit.cards.noise[at]:
        reach = math.hypot(
            reach, critical_t(math.inf, _FALSE_JUMP_RATE) * math.sqrt(2) * CARD_NOISE
        )
    shown = _UNCONFIRMED_SHARE * reach
    if fit.noise.dof < LEARNT_DOF:  # noise that is only assumed must not hide a large jump
        shown = min(shown, max(_LARGE_STEP, 2 * float(np.ptp(np.delete(y, at)))))
    if size < max(math.log1p(threshold), shown) or (at == 0 and len(y) == 2):
        return None

    nearby = y[:-1][-_SPEEDS_WINDOW:] if at else y[1:][:_SPEEDS_WINDOW]
    alike = np.abs(nearby - y[at]) < size * _NEAR_SPEED
    if np.sum(np.diff(alike, prepend=0) > 0) >= _SPEED_SPELLS:  # it is another of its speeds
        return None

    extremes = np.array([proof.lowest, proof.highest]) - fit.cards.offsets[at]
    by_rerun = proof.runs > 1 and (sign * (extremes - level)).min() > max(size, reach) / 2
    # Samples share one process. Where lone points have strayed as far, they prove nothing. A point
    # at either end has not been seen to return, so it is no such precedent.
    strays = np.where(fit.inlier, 0, sign * (y - fit.level))[1:-1]
    by_samples = (
        proof.runs == 1
        and size > math.hypot(reach, _SAMPLE_ERRORS * proof.error)
        and not (strays > size / 2).any()
    )
    shape: Shape = "step" if by_rerun or by_samples else "unconfirmed"
    if at == 0:
        return Move(shape, 1, float(y[0]), level, 0, 1)
    return Move(shape, at, level, float(y[at]), at - 1, at)
