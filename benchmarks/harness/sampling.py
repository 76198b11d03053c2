"""When to start taking samples, and when to stop."""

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
    #: Warm up for at least this many calls and while they get quicker, or for this long.
    warm_calls: int = 1
    warm_seconds: float = 0


FULL = Rule(least=3, enough=12, most=60, seconds=0.1, error=0.002, warm_calls=8, warm_seconds=2)
QUICK = Rule(least=3, enough=7, most=20, seconds=0.02, error=0.005, warm_calls=6, warm_seconds=1)
# A peer that spends this long on one call loses by far more than its noise.
PEER = Rule(
    least=1, enough=12, most=60, seconds=0.025, error=0.002, warm_calls=6, warm_seconds=0.025
)

WINDOW = 3  # calls; the fewest whose median is safe from one hiccup
STILL_FALLING = 0.98  # one window's median over that of the window before
NEW_LEVEL = 0.75  # of the median; a whole window under this shows that the warm-up ended late
MOST_RESTARTS = 2


@dataclass
class Samples:
    values: list[float]  # seconds a call
    number: int = 1  # calls a sample
    flags: Flag = Flag(0)
    clock: float = 0  # of the SMs, in MHz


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


def settle(sample: Callable[[], float], rule: Rule) -> float:
    """Call until compiling, tuning and caching are over. Gives the last call's seconds."""
    deadline = perf_counter() + rule.warm_seconds
    values = [sample()]
    while perf_counter() < deadline and (len(values) < rule.warm_calls or _is_falling(values)):
        values.append(sample())
    return values[-1]


def _is_falling(values: Sequence[float]) -> bool:
    before, latest = values[-2 * WINDOW : -WINDOW], values[-WINDOW:]
    return _has_just_dropped(latest) or (
        bool(before) and statistics.median(latest) < STILL_FALLING * statistics.median(before)
    )


def _has_just_dropped(values: Sequence[float]) -> bool:
    """Whether more calls are needed to tell a new level from one quick call."""
    low = NEW_LEVEL * statistics.median(values)
    return values[-1] < low <= max(values[-WINDOW:])


def collect(sample: Callable[[], float], rule: Rule) -> Samples:
    """Gives the latest samples. It starts again if they turn out to have been a warm-up."""
    for _ in range(1 + MOST_RESTARTS):
        samples = _collect_once(sample, rule)
        values, median = samples.values, statistics.median(samples.values)
        dropped_late = max(values[-WINDOW:]) < NEW_LEVEL * median
        dropped_early = median < NEW_LEVEL * min(values[: WINDOW - 1])
        if not dropped_late and not dropped_early:
            return samples
    return Samples(values, flags=Flag.UNSTEADY)


def _collect_once(sample: Callable[[], float], rule: Rule) -> Samples:
    deadline = perf_counter() + rule.seconds
    values: list[float] = []
    while True:
        values.append(sample())
        if len(values) < rule.most and _has_just_dropped(values):
            continue
        late = len(values) >= rule.least and perf_counter() > deadline
        at_limit = len(values) >= rule.most or late
        if at_limit or len(values) >= rule.enough:
            if is_steady(values, rule.error):
                return Samples(values)
            if at_limit:
                return Samples(values, flags=Flag.UNSTEADY)
