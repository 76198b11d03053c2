"""The step in which a GPU's timer counts: 32 ns on some, and a microsecond on others."""

import itertools
import statistics
from collections.abc import Iterable

_FINEST = 2e-9  # samples are stored to five digits, which can part two equal readings by this
_COARSEST = 2.1e-6  # a wider gap is a difference in the work


def tick_of(cases: Iterable[Iterable[float]]) -> float:
    """From each case's readings: the gap that usually parts its two nearest. Zero if none shows."""
    nearest = []
    for readings in cases:
        gaps = (high - low for low, high in itertools.pairwise(sorted(set(readings))))
        if gap := min((gap for gap in gaps if _FINEST < gap < _COARSEST), default=0):
            nearest.append(gap)
    return statistics.median_low(nearest) if nearest else 0.0
