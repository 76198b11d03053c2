"""Split one noisy series into levels and slopes.

Values arrive on a scale where a difference is a relative change (see `scale.py`).

1. What each card adds is taken out (`cards.py`), and the scatter at each point is measured
   (`scatter.py`).
2. Levels are proposed generously, and strays are set aside (`levels.py`).
3. Neighbouring levels merge into flat or sloping pieces wherever that explains the data as well
   with fewer parameters.
4. Each step and slope that is left is tested against noise that wanders (`wander.py`).
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from reports.analysis.cards import Cards, fit_cards
from reports.analysis.levels import OUTLIER_SIGMAS, LevelFinder, Place
from reports.analysis.noise import DEFAULT_NOISE, NOISE_FLOOR, Noise, critical_t
from reports.analysis.scale import Floats, Mask
from reports.analysis.scatter import least_scatter, local_scatter
from reports.analysis.wander import Explanations, explain_noise

_FALSE_STEP_RATE = 0.004  # per series
_SLOPE_COST = 2.0  # in chi-squared, or faint steps would pass for slopes
_LEAST_SLOPE_POINTS = 6
_JUMP_SHARE = 0.9  # the cut has passed its own test, so a jump need only nearly pass it again
_LEAST_FOR_LEVELS = 4  # one point at either end makes no level


@dataclass(frozen=True)
class Piece:
    """The points `start` to `stop - 1`, on a line from `first` to `last`."""

    start: int
    stop: int
    first: float
    last: float
    jumps: bool = False  # whether it starts significantly away from the end of the piece before
    place: Place | None = None  # of that jump, between flat pieces


@dataclass(frozen=True)
class Fit:
    y: Floats  # less what the cards add
    cards: Cards
    pieces: list[Piece]
    level: Floats  # at each point
    inlier: Mask
    noise: Noise  # of the inliers, as it is at the newest point
    loudness: Floats  # the scatter at each point, over that at the newest; cards aside
    #: Its moves are two for each piece but the first: the way into it, and then its own slope.
    #: The first piece has only its slope.
    explanations: Explanations


def fit_series(
    y: Floats,
    floor: float = NOISE_FLOOR,
    assumed: float = DEFAULT_NOISE,
    card: NDArray[np.integer] | None = None,
) -> Fit:
    """Fit at least one finite value. A lone point at either end never makes a piece.

    The noise is at least `floor`. `assumed` serves a short series. `card` is each point's.
    """
    n, cards = len(y), fit_cards(y, card)
    floor = max(floor, least_scatter(y, assumed))
    measured, y = y, y - cards.offsets
    own_scatter = local_scatter(y, floor, assumed)
    scatter = np.maximum(own_scatter, cards.noise)
    loudness = scatter / own_scatter[-1]
    chance = _FALSE_STEP_RATE / n / 2
    critical = critical_t(math.inf, chance)

    def noise_about(level: Floats, inlier: Mask, levels: int) -> Noise:
        residuals = ((y - level) / loudness)[inlier]
        dof = max(len(residuals) - levels, 0)
        return Noise(max(math.sqrt(residuals @ residuals / max(dof, 1)), floor), dof, assumed)

    spread = own_scatter[-1]
    if n < _LEAST_FOR_LEVELS:  # a median of two would split the difference
        centre = float(np.median(y) if n == 3 else y[0])
        pieces = [Piece(0, n, centre, centre)]
    else:
        finder = LevelFinder(y, scatter)
        cuts = finder.cuts()
        level, inlier = finder.levels(cuts)
        noise = noise_about(level, inlier, len(cuts) - 1)
        weights = inlier / (loudness * noise.reach(chance) / critical) ** 2
        pieces = _placed(_merge(y, weights, cuts, critical), finder)
        spread = max(spread, noise.seen)

    level = np.concatenate([np.linspace(p.first, p.last, p.stop - p.start) for p in pieces])
    inlier = np.abs(y - level) <= OUTLIER_SIGMAS * spread * loudness
    inlier[np.abs(y - level).argmin()] = True
    shapes = _shapes(pieces)[:, inlier]
    real = np.ptp(shapes, axis=1) > 0
    found = explain_noise(
        measured[inlier], scatter[inlier], shapes[real], cards.shapes[:, inlier], critical**2
    )
    kept = np.zeros((len(found.kept), len(shapes)), bool)
    kept[:, real] = found.kept
    noise = noise_about(level, inlier, len(pieces))
    own_loudness = own_scatter / own_scatter[-1]
    return Fit(y, cards, pieces, level, inlier, noise, own_loudness, replace(found, kept=kept))


def _shapes(pieces: list[Piece]) -> Floats:
    """Each move as a rise from 0 to 1. The slope of a flat piece stays at 0."""
    t = np.arange(pieces[-1].stop)
    shapes = []
    for piece in pieces:
        along = np.clip((t - piece.start) / (piece.stop - piece.start), 0, 1)
        shapes += [t >= piece.start, along * (piece.first != piece.last)]
    return np.array(shapes[1:], float)


def _placed(pieces: list[Piece], finder: LevelFinder) -> list[Piece]:
    """Move each step between flat pieces to where it probably lies."""
    pieces = list(pieces)
    for i in range(1, len(pieces)):
        a, b = pieces[i - 1], pieces[i]
        if a.first == a.last and b.first == b.last:
            place = finder.place(a.start, b.start, b.stop, a.last, b.first)
            pieces[i - 1] = replace(a, stop=place.best)
            pieces[i] = replace(b, start=place.best, place=place)
    return pieces


def _merge(y: Floats, weights: Floats, cuts: list[int], critical: float) -> list[Piece]:
    """Choose, by dynamic programming, which cuts to keep and which pieces slope."""
    t = np.arange(len(y), dtype=float)
    base = float(np.median(y))
    z = y - base
    terms = np.stack([np.ones_like(t), t, z, t * t, t * z, z * z]) * weights
    sums = np.pad(np.vstack([terms, weights > 0]).cumsum(axis=1), ((0, 0), (1, 0)))[:, cuts]

    best = np.zeros(len(cuts))
    choices = [(0, 0.0, 0.0, 0.0, 0.0, 0.0)]
    for j in range(1, len(cuts)):
        weight, st, sz, stt, stz, szz, points = sums[:, [j]] - sums[:, :j]
        tt, tz = stt - st * st / weight, stz - st * sz / weight
        slope = np.divide(tz, tt, out=np.zeros(j), where=points >= _LEAST_SLOPE_POINTS)
        # A slope must beat a flat line as clearly as a step would have to.
        gain = np.maximum(slope * tz - critical**2 - _SLOPE_COST, 0)
        slope[gain == 0] = 0
        cost = best[:j] + szz - sz * sz / weight - gain + critical**2
        i = int(cost.argmin())
        best[j] = cost[i]
        choices.append((i, weight[i], st[i] / weight[i], sz[i] / weight[i], slope[i], tt[i]))

    spans, j = [], len(cuts) - 1
    while j:
        spans.append((cuts[choices[j][0]], cuts[j], *choices[j][1:]))
        j = choices[j][0]
    pieces: list[Piece] = []
    doubt_before = 0.0
    for start, stop, total, mid, mean, rise, spread in reversed(spans):
        first, last = (base + mean + rise * (at - mid) for at in (start, stop - 1))
        doubt = 1 / total + ((stop - start) ** 2 / 4 / spread if rise else 0)
        jump = abs(first - pieces[-1].last) - abs(rise) if pieces else 0.0
        jumps = jump > _JUMP_SHARE * critical * math.sqrt(doubt + doubt_before)
        pieces.append(Piece(start, stop, float(first), float(last), jumps))
        doubt_before = doubt
    return pieces
