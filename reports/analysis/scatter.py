"""The scatter at each point of a series, from the differences between neighbours.

Steps and outliers touch few differences and a slope shifts them all alike, so the scatter can be
known before the levels are.
"""

import math

import numpy as np
from scipy import special

from reports.analysis.scale import Floats

_SHORT = 6  # below this many values, steps can be most of the differences
_SHORT_CAP = 2  # times the assumed noise: more than that is taken for steps
_LEAST_TRUSTED = 20
_ASSUMED_SHARE = 1 / 3  # the assumed noise is cautious
_MOST_ASSUMED = 0.015  # or a very cautious assumption would outweigh steady values
_LEAST_FOR_SLOPE = 8
_LEAST_FOR_LOW_START = 30
_LOW_START = 0.35  # a quantile that stays within one speed even if every other value is slow
_TRIM_SIGMAS = 3
_TRIMMING_LOSS = 1.015  # restores the spread that this trimming takes from a normal
_TRIM_PASSES = 3
_DIGITS = 15  # smaller differences are rounding, and their squares can vanish
_TICK_SHARE = 0.07  # of the differences, each way: a smallest move this common is a timer's tick
_LEAST_SPAN = 6  # differences, on each side of a change of scatter
_CHANGE_SIGMAS = 3.9  # steady noise passes it in about one series of 50
_FURTHER_CHANGE_SIGMAS = 2.2  # noise that has changed once may well be changing all along
_SPAN_DOUBT = 1.5  # standard errors; a span picked for being unlike the rest flatters itself
_SPILL = 4  # points by which a noisy span is widened, since its ends are not known exactly


def local_scatter(y: Floats, floor: float, assumed: float) -> Floats:
    """A standard deviation for each point, constant over spans. `assumed` serves a short series."""
    moves = np.diff(y)
    if len(y) < _SHORT:
        seen = _deviation(moves) if len(y) > 3 else assumed
        return np.full(len(y), max(min(seen, _SHORT_CAP * assumed), assumed if seen else 0, floor))
    slope = float(np.median(moves)) if len(moves) >= _LEAST_FOR_SLOPE else 0.0
    # Without the slope, no two points of a clean slope would share a level.
    scatter = np.full(len(y), max(floor, abs(slope), _tick(moves) / 2))
    spans = _spans(np.abs(moves - slope), 0, _CHANGE_SIGMAS)
    for start, stop in spans:
        doubt = 1 + _SPAN_DOUBT * (len(spans) > 1) / math.sqrt(stop - start)
        reached = scatter[max(start - _SPILL, 0) : stop + 1 + _SPILL]
        np.maximum(reached, doubt * _deviation(moves[start:stop] - slope), out=reached)
    return scatter


def least_scatter(y: Floats, assumed: float) -> float:
    """A few values can agree by luck, so a short series is held to a part of the assumed noise.

    A series that mostly repeats itself to the last digit is exact, and is held to nothing.
    """
    if not _SHORT <= len(y) < _LEAST_TRUSTED or np.median(np.abs(np.diff(y))) == 0:
        return 0.0
    return min(_ASSUMED_SHARE * assumed, _MOST_ASSUMED)


def _deviation(moves: Floats) -> float:
    sizes = np.sort(np.abs(moves)).round(_DIGITS)
    share = _LOW_START if len(sizes) >= _LEAST_FOR_LOW_START else 0.5
    spread = sizes[int(share * (len(sizes) - 1))] / special.ndtri((1 + share) / 2)
    for _ in range(_TRIM_PASSES):
        kept = sizes[sizes <= _TRIM_SIGMAS * spread]
        spread = _TRIMMING_LOSS * math.sqrt(kept @ kept / len(kept))
    return spread / math.sqrt(2)


def _tick(moves: Floats) -> float:
    """A coarse timer makes most differences zero, which is not the same as no noise."""
    moved = moves[moves != 0]
    if len(moved) in (0, len(moves)):
        return 0.0
    tick = float(np.abs(moved).min())
    single = moved[np.abs(moved) < 1.5 * tick]
    each_way = min(np.count_nonzero(single > 0), np.count_nonzero(single < 0))
    return tick if each_way >= max(2, _TICK_SHARE * len(moves)) else 0.0


def _spans(sizes: Floats, offset: int, least: float) -> list[tuple[int, int]]:
    """Split wherever the sizes before rank plainly apart from those after."""
    n = len(sizes)
    if n >= 3 * _LEAST_SPAN:
        ordered = np.sort(sizes)
        ranks = (ordered.searchsorted(sizes) + ordered.searchsorted(sizes, "right")) / (2 * n)
        scores = special.ndtri(ranks)
        before = np.arange(_LEAST_SPAN, n - _LEAST_SPAN + 1)
        sums = np.cumsum(scores - scores.mean())[before - 1]
        contrast = np.abs(sums) / np.sqrt(before * (n - before) / n)
        if contrast.max() > least:
            cut = int(before[contrast.argmax()])
            earlier = _spans(sizes[:cut], offset, _FURTHER_CHANGE_SIGMAS)
            return earlier + _spans(sizes[cut:], offset + cut, _FURTHER_CHANGE_SIGMAS)
    return [(offset, offset + n)]
