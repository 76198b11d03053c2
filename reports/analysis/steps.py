"""Split one noisy series into levels and slopes.

Values arrive on a scale where a difference is a relative change (see `scale.py`).

1. The noise is a Gaussian core plus outliers, both learnt from the series.
2. The Viterbi algorithm finds the likeliest piecewise-constant path under that noise. It weighs
   all steps at once, so a big step cannot hide a small one.
3. With outliers set aside, neighbouring segments merge into flat or sloping pieces wherever
   that explains the data as well with fewer parameters.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from reports.analysis.noise import DEFAULT_NOISE, NOISE_FLOOR, Noise, critical_t

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

OUTLIER_SIGMAS = 3.5

_PROPOSAL_COST = 4.5  # in log-likelihood; generous, since step 3 has the last word
_FALSE_STEP_RATE = 0.003  # per series
_SLOPE_COST = 2.0  # in chi-squared
_SURE_OF_PLACE = 0.65
_OUTLIER_RATE = 0.02
_OUTLIER_WIDTH = 0.3
_BINS_PER_SIGMA = 4
_MAX_LEVELS = 400
_NORMAL_MEDIAN, _NORMAL_UPPER_QUARTILE = 0.674, 1.15  # of a standard normal's absolute value
_TRIMMING_LOSS = 1.015  # restores the spread that cutting a normal at three deviations takes away
_ABSORBED_CORRELATION = 0.1  # fitting the levels has already taken this much out of the residuals
_MOST_CORRELATION = 0.8  # beyond it the allowance would hide plain steps
_BUMP_SIGMAS = 1.5  # an outlier's size is itself the difference of two noisy values
_PLACE_WEIGHTS = [1, 1, 1.3, 1, 1]  # within two points counts, and the exact point breaks ties
_POSSIBLE_PLACE = 0.01  # of the likeliest place's chance
_ALIKE_LOW, _ALIKE_HIGH = 0.6, 1.7  # outliers within these factors of a level could have made it
_FALSE_RUN_RATE = 1e-3  # stricter than for a step, since these values do not even agree
_JUMP_SHARE = 0.9  # the cut has passed its own test, so a jump need only nearly pass it again


@dataclass(frozen=True)
class Piece:
    """The points `start` to `stop - 1`, on a line from `first` to `last`."""

    start: int
    stop: int
    first: float
    last: float
    jumps: bool  # whether it starts significantly away from the end of the piece before
    other_starts: tuple[int, ...] = ()  # where else that jump may well lie
    vague: bool = False  # it may easily lie more than two points away


@dataclass(frozen=True)
class Fit:
    pieces: list[Piece]
    level: Floats  # at each point
    inlier: Mask
    noise: Noise  # of the inliers


def fit_series(y: Floats, error: float = 0.0, assumed: float = DEFAULT_NOISE) -> Fit:
    """Fit at least one finite value. A lone point at either end never makes a piece.

    The noise is at least `error`, that of one value's samples. `assumed` serves a short series.
    """
    n = len(y)
    floor = max(error, NOISE_FLOOR)
    sigma = _noise_from_differences(y) if n > 3 else assumed
    if n < 6:  # steps can be most of so few differences
        sigma = min(sigma, 2 * assumed)
    sigma = max(sigma, floor, assumed if n < 6 and sigma else 0)

    def fitted(pieces: list[Piece], spread: float) -> Fit:
        level = np.concatenate([np.linspace(p.first, p.last, p.stop - p.start) for p in pieces])
        inlier = np.abs(y - level) <= OUTLIER_SIGMAS * spread
        return Fit(pieces, level, inlier, _noise((y - level)[inlier], len(pieces), floor, assumed))

    if n < 4:  # too short for two levels, and a median of two would split the difference
        centre = float(np.median(y) if n == 3 else y[0])
        return fitted([Piece(0, n, centre, centre, False)], sigma)
    model = _NoiseModel(y, sigma)
    cuts = model.likeliest_cuts()
    while True:
        level, inlier = _segment_levels(y, cuts, sigma)
        doubtful = _runs_of_outliers(y, cuts, level, inlier)
        if not doubtful:
            break
        cuts = [cut for cut in cuts if cut not in doubtful]
    if scattered := _scattered_levels(y, level, inlier):
        cuts = sorted({*cuts, *scattered})
        level, inlier = _segment_levels(y, cuts, sigma)
    residuals = (y - level)[inlier]
    noise = _noise(residuals, len(cuts) - 1, floor, assumed)
    if len(cuts) == 2:
        return Fit([Piece(0, n, level[0], level[0], False)], level, inlier, noise)

    chance = _FALSE_STEP_RATE / n / 2
    critical = critical_t(math.inf, chance)
    variance = (noise.reach(chance) / critical) ** 2 * _stickiness(residuals)
    pieces = model.centre_steps(_merge(y, inlier, cuts, variance, critical))
    return fitted(pieces, max(noise.seen, sigma))


def _noise_from_differences(y: Floats) -> float:
    """Steps and outliers touch few differences, and a slope shifts them all alike."""
    moves = np.diff(y)
    slope = float(np.median(moves)) if len(y) > 8 else 0.0
    moves = np.abs(moves - slope)
    # A coarse timer makes most differences zero, which the median alone would take for no noise.
    middle, upper = np.quantile(moves, [0.5, 0.75 if len(y) > 12 else 0.5], method="lower")
    rough = max(
        middle / _NORMAL_MEDIAN, upper / _NORMAL_UPPER_QUARTILE if middle < upper / 10 else 0.0
    )
    sigma = _TRIMMING_LOSS * math.sqrt(np.mean(moves[moves <= 3 * rough] ** 2) / 2)
    return max(sigma, abs(slope))  # or no two points of a clean slope would share a level


def _noise(residuals: Floats, levels: int, floor: float, assumed: float) -> Noise:
    dof = max(len(residuals) - levels, 0)
    return Noise(max(math.sqrt(residuals @ residuals / max(dof, 1)), floor), dof, assumed)


def _stickiness(residuals: Floats) -> float:
    """How much correlation between neighbours (a machine's moods) widens a mean's variance."""
    squares = float(residuals @ residuals)
    if len(residuals) < 20 or squares == 0:
        return 1.0
    rho = float(residuals[1:] @ residuals[:-1]) / squares
    if rho < 2 / math.sqrt(len(residuals)):
        return 1.0
    rho = min(rho + _ABSORBED_CORRELATION, _MOST_CORRELATION)
    return (1 + rho) / (1 - rho)


class _NoiseModel:
    """The cost (minus log-likelihood) of each residual, tabulated on a grid."""

    def __init__(self, y: Floats, sigma: float) -> None:
        self.y = y
        self.bin = max(sigma, float(np.ptp(y)) / 4000) / _BINS_PER_SIGMA
        self.ticks = np.rint((y - y.min()) / self.bin).astype(np.int32)
        self.reach = int(self.ticks.max())
        sigma = self.bin * _BINS_PER_SIGMA
        r = np.arange(-self.reach, self.reach + 1) * self.bin
        density = np.exp(-0.5 * (r / sigma) ** 2) / (sigma * math.sqrt(2 * math.pi))
        density += _OUTLIER_RATE / (2 * max(_OUTLIER_WIDTH, 6 * sigma))

        # Outliers recur at the sizes already seen, as when some runners have a slower CPU.
        smooth = np.median(sliding_window_view(np.pad(y, 3, mode="edge"), 7), axis=1)
        seen = (y - smooth)[np.abs(y - smooth) > OUTLIER_SIGMAS * sigma]
        if len(seen) > 1:
            where = np.clip(np.rint(seen / self.bin).astype(int) + self.reach, 0, len(r) - 1)
            bump = np.exp(-0.5 * (np.arange(-24, 25) / (_BUMP_SIGMAS * _BINS_PER_SIGMA)) ** 2)
            spread = np.convolve(np.bincount(where, minlength=len(r)), bump / bump.sum())
            density += spread[24:-24] / (len(y) * self.bin)
        self.costs = -np.log(density)

    def likeliest_cuts(self) -> list[int]:
        """Boundaries of the segments, from 0 to the length of the series."""
        n = len(self.y)
        stride = 1 if self.reach < 100 else 2
        while len(levels := np.unique(self.ticks // stride) * stride) > _MAX_LEVELS:
            stride *= 2
        levels = np.minimum(levels + stride // 2, self.reach)
        cost = self.costs[self.ticks[:, None] - levels + self.reach]

        # Most series are flat: no run of points would rather be at another level.
        gain = np.cumsum(cost[:, [cost.sum(axis=0).argmin()]] - cost, axis=0)
        if (gain - np.minimum(np.minimum.accumulate(gain), 0)).max() < _PROPOSAL_COST:
            return [0, n]

        switch = np.empty(n)
        for t in range(1, n):
            switch[t] = cost[t - 1].min() + _PROPOSAL_COST
            # One point at either end is an outlier until a second joins it.
            cost[t] += np.minimum(cost[t - 1], switch[t]) if 1 < t < n - 1 else cost[t - 1]
        cuts, state = [n], cost[-1].argmin()
        for t in range(n - 2, 1, -1):
            if cost[t - 1, state] > switch[t]:
                cuts.append(t)
                state = cost[t - 1].argmin()
        return [0, *reversed(cuts)]

    def centre_steps(self, pieces: list[Piece]) -> list[Piece]:
        """Move each step between flat pieces to the middle of where it probably lies."""
        pieces = list(pieces)
        for i in range(1, len(pieces)):
            a, b = pieces[i - 1], pieces[i]
            if a.first != a.last or b.first != b.last or b.stop - a.start < 5:
                continue
            span = self.y[a.start : b.stop]
            cost = np.cumsum(self._cost(span - a.last) - self._cost(span - b.first))[1:-2]
            chance = np.exp(cost.min() - cost)
            nearby = np.convolve(chance, _PLACE_WEIGHTS)[2:-2]
            cut = a.start + 2 + int(nearby.argmax())
            others = a.start + 2 + np.flatnonzero(chance > _POSSIBLE_PLACE)
            pieces[i - 1] = replace(a, stop=cut)
            at = cut - a.start - 2
            vague = chance[max(at - 2, 0) : at + 3].sum() < _SURE_OF_PLACE * chance.sum()
            pieces[i] = replace(b, start=cut, other_starts=tuple(others.tolist()), vague=vague)
        return pieces

    def _cost(self, residuals: Floats) -> Floats:
        index = np.rint(residuals / self.bin).astype(int) + self.reach
        cost: Floats = self.costs.take(index, mode="clip")
        return cost


def _runs_of_outliers(y: Floats, cuts: list[int], level: Floats, inlier: Mask) -> set[int]:
    """The cuts around segments that may be no more than a few outliers in a row."""
    strays = (y - level)[~inlier]
    support = np.add.reduceat(inlier, cuts[:-1], dtype=int)
    doubtful: set[int] = set()
    spared: set[int] = set()
    for i in np.argsort(support, kind="stable") if len(support) > 1 else ():
        start, stop = cuts[i], cuts[i + 1]
        sides = [at for at in (start - 1, stop) if 0 <= at < len(y)]
        rises = level[start] - level[sides]
        if i in spared or rises[0] * rises[-1] <= 0:  # a stair on the way up or down
            continue
        rise = rises[np.abs(rises).argmin()]
        alike = np.count_nonzero((strays / rise > _ALIKE_LOW) & (strays / rise < _ALIKE_HIGH))
        places = len(y) if len(sides) == 2 else 1
        chance = (alike / (len(y) - support[i] + 1)) ** support[i] * places
        if support[i] <= len(sides) or chance > _FALSE_STEP_RATE:
            # It joins the neighbour nearer in level. The other cut may be a true step.
            doubtful.add(start if sides[np.abs(rises).argmin()] < start else stop)
            spared |= {i - 1, i + 1}
    return doubtful


def _scattered_levels(y: Floats, level: Floats, inlier: Mask) -> list[int]:
    """Cuts around outliers that disagree in size, but are too many in a row to be chance."""
    side = np.where(inlier, 0, np.sign(y - level))
    edges = [0, *(np.flatnonzero(np.diff(side)) + 1).tolist(), len(y)]
    cuts = []
    for start, stop in zip(edges, edges[1:], strict=False):
        if side[start] and stop - start > 1:
            others = np.count_nonzero(side == side[start]) - (stop - start)
            rate = max(others / len(y), _OUTLIER_RATE)
            places = 1 if stop == len(y) else len(y)
            if (
                stop - start > 1 + (places > 1)
                and rate ** (stop - start) * places < _FALSE_RUN_RATE
            ):
                cuts += [start, stop]
    return [cut for cut in cuts if cut not in (1, len(y) - 1)]


def _segment_levels(y: Floats, cuts: list[int], sigma: float) -> tuple[Floats, Mask]:
    level = np.empty(len(y))
    inlier = np.empty(len(y), bool)
    for start, stop in zip(cuts, cuts[1:], strict=False):
        part = y[start:stop]
        centre = np.sort(part)[(len(part) - 1) // 2]  # a real point, so never without inliers
        reach = (OUTLIER_SIGMAS + 2 / math.sqrt(len(part))) * sigma
        inlier[start:stop] = near = np.abs(part - centre) <= reach
        level[start:stop] = centre + (part[near] - centre).mean()
    return level, inlier


def _merge(y: Floats, inlier: Mask, cuts: list[int], var: float, critical: float) -> list[Piece]:
    """Choose, by dynamic programming, which cuts to keep and which pieces slope."""
    t = np.arange(len(y), dtype=float)
    base = float(np.median(y))
    z = y - base
    terms = np.stack([np.ones_like(t), t, z, t * t, t * z, z * z]) * inlier
    sums = np.pad(terms.cumsum(axis=1), ((0, 0), (1, 0)))[:, cuts]

    best = np.zeros(len(cuts))
    choices = [(0, 0.0, 0.0, 0.0, 0.0, 0.0)]
    for j in range(1, len(cuts)):
        count, st, sz, stt, stz, szz = sums[:, [j]] - sums[:, :j]
        tt, tz = stt - st * st / count, stz - st * sz / count
        slope = np.divide(tz, tt, out=np.zeros(j), where=count >= 6)
        # A slope must beat a flat line as clearly as a step would have to.
        explained = slope * tz / var
        slope[explained < critical**2] = 0
        # It costs a little more than a step, or faint steps would pass for slopes.
        cost = (szz - sz * sz / count) / var - np.where(slope != 0, explained, 0)
        cost += best[:j] + critical**2 + np.where(slope != 0, critical**2 + _SLOPE_COST, 0)
        i = int(cost.argmin())
        best[j] = cost[i]
        choices.append((i, count[i], st[i] / count[i], sz[i] / count[i], slope[i], tt[i]))

    spans, j = [], len(cuts) - 1
    while j:
        spans.append((cuts[choices[j][0]], cuts[j], *choices[j][1:]))
        j = choices[j][0]
    pieces: list[Piece] = []
    doubt_before = 0.0
    for start, stop, points, mid, mean, rise, spread in reversed(spans):
        first, last = (base + mean + rise * (at - mid) for at in (start, stop - 1))
        doubt = var * (1 / points + ((stop - start) ** 2 / 4 / spread if rise else 0))
        jump = abs(first - pieces[-1].last) - abs(rise) if pieces else 0.0
        jumps = jump > _JUMP_SHARE * critical * math.sqrt(doubt + doubt_before)
        pieces.append(Piece(start, stop, float(first), float(last), jumps))
        doubt_before = doubt
    return pieces
