"""When to stop taking samples."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import perf_counter

from .format.stored import Flag


@dataclass(frozen=True)
class Rule:
    """Take `enough` to `most` samples, or as few as `least` once `seconds` have passed."""

    least: int
    enough: int
    most: int
    seconds: float
    error: float  # the median's relative standard error that counts as steady


FULL = Rule(least=3, enough=12, most=60, seconds=0.1, error=0.002)
QUICK = Rule(least=3, enough=7, most=20, seconds=0.02, error=0.005)
# A peer that spends this long on one call loses by far more than its noise.
PEER = Rule(least=1, enough=12, most=60, seconds=0.025, error=0.002)


@dataclass
class Samples:
    values: list[float]  # seconds a call
    number: int = 1  # calls a sample
    flags: Flag = Flag(0)


def is_steady(values: Sequence[float], error: float) -> bool:
    """Whether the median is known to within `error`, and is not drifting."""
    if len(values) < 3:
        return False
    median = statistics.median(values)
    deviation = 1.4826 * statistics.median(abs(value - median) for value in values)
    # The median of normal samples scatters 1.2533 times as much as their mean.
    if 1.2533 * deviation / math.sqrt(len(values)) > error * median:
        return False
    half = len(values) // 2
    drift = statistics.median(values[half:]) - statistics.median(values[:half])
    return abs(drift) <= 4 * error * median


def collect(
    sample: Callable[[], float], rule: Rule, clock: Callable[[], float] = perf_counter
) -> Samples:
    deadline = clock() + rule.seconds
    values: list[float] = []
    while True:
        values.append(sample())
        at_limit = len(values) >= rule.most or (len(values) >= rule.least and clock() > deadline)
        if at_limit or len(values) >= rule.enough:
            if is_steady(values, rule.error):
                return Samples(values)
            if at_limit:
                return Samples(values, flags=Flag.UNSTEADY)
