"""Propose the levels of a series, and set aside the values that stray from them.

A value lies near its level, or is a stray. Strays of any size are rare. Strays of a size that
recurs, as when some runners are slower than others, are as common, and come in spells as long, as
the series shows. The Viterbi algorithm finds the likeliest levels under that noise. It weighs all
steps at once, so a big one cannot hide a small one.
"""

import math
from dataclasses import dataclass

import numpy as np

from reports.analysis.scale import Floats, Mask

OUTLIER_SIGMAS = 3.5

_STEP_COST = 4.8  # in log-likelihood; generous, since later tests have the last word
_STRAY_RATE = 0.03
# Beyond this many deviations, each doubling of a stray's size is as likely as the last. So a value
# that fits neither side of a step still belongs to the nearer.
_STRAY_KNEE = 10
_STRAY_RANGE = 100  # deviations; strays reach at least this far, and at least a factor of e
_BINS_PER_SIGMA = 4
_MOST_SIGMAS = 4000  # in the range of a series, which bounds the tables
_MOST_LEVELS = 300
_SIZE_SIGMAS = 1.5  # how alike recurring sizes are: each is a difference of noisy values
_JUMPS_BY_CODE = 3  # this many jumps of one size may be a change, its revert and its return
_FIRST_STAY = 0.8  # the chance that a spell goes on, until spells have been seen
_MOST_STAY = 0.9  # so that a spell which never ends becomes a step
_ALIKE_LOW, _ALIKE_HIGH = 0.6, 1.7  # strays within these factors of a level could have made it
_LEAST_SPELLS = 3  # fewer say nothing of their length
_FALSE_RUN_RATE = 0.003  # per series
_SURE_OF_PLACE = 0.77  # the chance of lying within two points, below which a step is vague
_PLACE_WEIGHTS = [1, 1, 1.3, 1, 1]  # within two points counts, and the exact point breaks ties
_POSSIBLE_PLACE = 0.01  # of the likeliest place's chance
_NAMEABLE_PLACE = 0.2  # likewise; the middle of two likely places may itself be impossible


@dataclass(frozen=True)
class Place:
    """Where a step lies: at the first point of the new level."""

    best: int
    possible: tuple[int, ...]
    vague: bool  # it may easily lie more than two points from the best


class LevelFinder:
    """Holds the cost (minus log-likelihood) of each residual, tabulated on a grid."""

    def __init__(self, y: Floats, scatter: Floats) -> None:
        self._y = y
        self._scatter = np.maximum(scatter, np.ptp(y) / _MOST_SIGMAS)
        sigmas, self._span = np.unique(self._scatter, return_inverse=True)
        self._bin = sigmas[0] / _BINS_PER_SIGMA
        self._ticks = np.rint((y - y.min()) / self._bin).astype(np.int32)
        self._reach = int(self._ticks.max())
        size = np.abs(np.arange(-self._reach, self._reach + 1) * self._bin)
        sigma = sigmas[:, None]
        knee = _STRAY_KNEE * sigma
        total = 2 * np.log1p(np.maximum(1, _STRAY_RANGE * sigma) / knee)
        self._usual = np.exp(-0.5 * (size / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))
        self._rare = _STRAY_RATE / total / (knee + size)
        self._costs = -np.log(self._usual + self._rare)
        self._costs_in_spell: Floats | None = None  # after a stray, where strays recur

    def cuts(self) -> list[int]:
        """Boundaries of the levels, from 0 to the length of the series."""
        moves = np.diff(self._y)
        jumps = np.abs(moves[np.abs(moves) > math.sqrt(2) * OUTLIER_SIGMAS * self._scatter[1:]])
        excused = max(_JUMPS_BY_CODE, int(_STRAY_RATE * len(moves)))
        # Jumps show how large strays are. Only levels show which way they go, and for how long.
        paths = [
            self._likeliest_cuts()
            for way in (1, -1)
            if self._expect(way * jumps, excused, len(self._y) * 2, _FIRST_STAY)
        ]
        if paths:
            level, inlier = self.levels(self._without_runs_of_strays(min(paths)[1]))
            self._expect_spells(self._y - level, inlier)
        return self._without_runs_of_strays(self._likeliest_cuts()[1])

    def levels(self, cuts: list[int]) -> tuple[Floats, Mask]:
        """The level at each point, and whether the point lies near it."""
        y, starts, lengths = self._y, np.array(cuts[:-1]), np.diff(cuts)
        part = np.repeat(np.arange(len(starts)), lengths)
        # Start from the best of the median and the quartiles, which are all real points.
        tried = y[np.lexsort([y, part])][starts + (lengths - 1) * np.array([[2], [1], [3]]) // 4]
        costs = np.add.reduceat(self._cost(y - tried[:, part], 0), starts, axis=1)
        level = tried[costs.argmin(axis=0)[part], part]
        reach = OUTLIER_SIGMAS + 2 / np.sqrt(lengths)[part]  # the level is uncertain too
        for slack in (1, 0):
            near = np.abs(y - level) <= (reach + slack) * self._scatter
            weights = near / self._scatter**2
            sums = np.add.reduceat([weights * (y - level), weights], starts, axis=1)
            level = level + (sums[0] / sums[1])[part]
        return level, near

    def place(self, start: int, cut: int, stop: int, before: float, after: float) -> Place:
        """Where, between `start` and `stop`, the step that was proposed at `cut` probably lies."""
        span = self._y[start:stop]
        cost = np.cumsum(self._cost(span - before, start) - self._cost(span - after, start))
        first, last = min(start + 2, cut), max(stop - 2, cut)
        cost = cost[first - start - 1 : last - start]
        chance = np.exp(cost.min() - cost)
        nearby = np.convolve(chance, _PLACE_WEIGHTS)[2:-2]
        at = int(np.where(chance >= _NAMEABLE_PLACE, nearby, 0).argmax())
        vague = chance[max(at - 2, 0) : at + 3].sum() < _SURE_OF_PLACE * chance.sum()
        possible = first + np.flatnonzero(chance > _POSSIBLE_PLACE)
        return Place(first + at, tuple(possible.tolist()), bool(vague))

    def _cost(self, residuals: Floats, start: int) -> Floats:
        index = np.rint(residuals / self._bin).astype(int) + self._reach
        span = self._span[start : start + residuals.shape[-1]]
        cost: Floats = self._costs[span, index.clip(0, 2 * self._reach)]
        return cost

    def _expect_spells(self, residuals: Floats, inlier: Mask) -> None:
        side = np.where(inlier, 0, np.sign(residuals))
        starts = np.flatnonzero(np.diff(side, prepend=np.nan))
        lengths = np.diff(starts, append=len(side))
        sizes = np.add.reduceat(residuals, starts) / lengths
        sizes, lengths = sizes[side[starts] != 0], np.sort(lengths[side[starts] != 0])
        # The longest spell may be a change of code, and must not vouch for itself.
        stay = 1 - len(lengths[:-1]) / max(lengths[:-1].sum(), 1)
        self._expect(sizes, 1, int(inlier.sum()), min(stay, _MOST_STAY))

    def _expect(self, sizes: Floats, excused: int, chances: int, stay: float) -> bool:
        """Expect spells as often as these sizes came in so many chances. False if none recurs."""
        self._costs, self._costs_in_spell = -np.log(self._usual + self._rare), None
        if len(sizes) <= excused:
            return False
        width = _SIZE_SIGMAS * _BINS_PER_SIGMA
        margin = int(4 * width)
        bump = np.exp(-0.5 * (np.arange(-margin, margin + 1) / width) ** 2)
        where = np.rint(sizes / self._bin).astype(int).clip(-self._reach, self._reach) + self._reach
        alike = np.convolve(np.bincount(where, minlength=2 * self._reach + 1), bump)[margin:-margin]
        if alike.max() <= excused + 0.5:
            return False
        alike *= np.clip(alike - excused, 0, 1)
        enter = min(alike.sum() / bump.sum() / chances, _MOST_STAY)
        density = alike / (alike.sum() * self._bin)
        self._costs, self._costs_in_spell = (
            -np.log((1 - rate) * self._usual + rate * density + self._rare)
            for rate in (enter, max(stay, enter))
        )
        return True

    def _likeliest_cuts(self) -> tuple[float, list[int]]:
        """The cost of the likeliest path, and its cuts."""
        n = len(self._y)
        stride = 1 if self._reach < 25 * _BINS_PER_SIGMA else 2
        while len(levels := np.unique(self._ticks // stride) * stride) > _MOST_LEVELS:
            stride *= 2
        offsets = self._ticks[:, None] - np.minimum(levels + stride // 2, self._reach)
        index = offsets + (self._reach + self._span * (2 * self._reach + 1))[:, None]
        cost = self._costs.take(index)
        if self._costs_in_spell is not None:
            strayed = np.abs(offsets[:-1]) > OUTLIER_SIGMAS * self._scatter[:-1, None] / self._bin
            cost[1:] = np.where(strayed, self._costs_in_spell.take(index[1:]), cost[1:])

        # Most series are flat: no run of points would rather be at another level.
        gain = np.cumsum(cost[:, [cost.sum(axis=0).argmin()]] - cost, axis=0)
        if (gain - np.minimum(np.minimum.accumulate(gain), 0)).max() < _STEP_COST:
            return float(cost.sum(axis=0).min()), [0, n]

        switch = np.empty(n)
        for t in range(1, n):
            switch[t] = cost[t - 1].min() + _STEP_COST
            # One point at either end is a stray until a second joins it.
            cost[t] += np.minimum(cost[t - 1], switch[t]) if 1 < t < n - 1 else cost[t - 1]
        cuts, state = [n], cost[-1].argmin()
        for t in range(n - 2, 1, -1):
            if cost[t - 1, state] > switch[t]:
                cuts.append(t)
                state = cost[t - 1].argmin()
        return float(cost[-1].min()), [0, *reversed(cuts)]

    def _without_runs_of_strays(self, cuts: list[int]) -> list[int]:
        while len(cuts) > 2 and (doubtful := self._runs_of_strays(cuts)):
            cuts = [cut for cut in cuts if cut not in doubtful]
        return cuts

    def _runs_of_strays(self, cuts: list[int]) -> set[int]:
        """The cuts around levels that may be no more than a few strays in a row."""
        level, inlier = self.levels(cuts)
        n, strays = len(level), np.where(inlier, 0, self._y - level)
        lengths = np.diff(cuts)
        # One value makes no level of its own beside values that do not agree among themselves.
        alone = np.add.reduceat(inlier, cuts[:-1], dtype=int) == 1
        unsteady = alone[1:] & alone[:-1] & (lengths[1:] + lengths[:-1] > 2)
        if unsteady.any():
            return {cuts[1 + int(unsteady.argmax())]}
        doubtful: set[int] = set()
        spared: set[int] = set()
        for i in np.argsort(lengths, kind="stable"):
            start, stop = cuts[i], cuts[i + 1]
            sides = [at for at in (start - 1, stop) if 0 <= at < n]
            rises = level[start] - level[sides]
            nearer = np.abs(rises).argmin()
            if i in spared or not rises[nearer]:
                continue
            ratios = strays / rises[nearer]
            if rises[0] * rises[-1] < 0:  # a stair on the way up or down
                if lengths[i] == 1 and np.count_nonzero(np.abs(ratios) > _ALIKE_LOW) > 1:
                    doubtful.add(start if sides[nearer] < start else stop)
                    spared |= {i - 1, i + 1}
                continue
            away = (self._y[start:stop] - level[sides[nearer]]) / rises[nearer]
            support = int(np.count_nonzero(away > 0.5))
            alike = (ratios > _ALIKE_LOW) & (ratios < _ALIKE_HIGH)
            returns = len(sides) == 2 or away[0 if start == 0 else -1] < 0.5
            chance = _chance_of_spell(alike, support) * (n if returns else 1)
            if support <= 1 + returns or chance > _FALSE_RUN_RATE:
                # It joins the neighbour nearer in level. The other cut may be a true step.
                doubtful.add(start if sides[nearer] < start else stop)
                spared |= {i - 1, i + 1}
        return doubtful


def _chance_of_spell(astray: Mask, length: int) -> float:
    """That so many values in a row stray, at one place, going by where others did."""
    points, stays = np.count_nonzero(astray), np.count_nonzero(astray[1:] & astray[:-1])
    rate = points / (len(astray) - length + 1)
    if points - stays < _LEAST_SPELLS:
        return float(rate**length)
    # A few spells often understate how long the next will be.
    stay = stays / points
    return float(rate * max(rate, stay + math.sqrt(stay * (1 - stay) / points)) ** (length - 1))
