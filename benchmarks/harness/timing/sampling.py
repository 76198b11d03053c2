"""When to start taking samples, and when to stop."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from time import perf_counter

from ..record.case import Value
from ..record.flags import Flag
from ..record.ticks import tick_of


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
    #: For the wall time: the length of one batch of quick calls, and of the loop of slow ones.
    batch_seconds: float = 0
    longest_loop: float = 0


FULL = Rule(
    least=3,
    enough=12,
    most=60,
    seconds=0.1,
    error=0.002,
    warm_calls=8,
    warm_seconds=2,
    batch_seconds=2e-3,
    longest_loop=3,
)
QUICK = replace(
    FULL,
    enough=7,
    most=20,
    seconds=0.02,
    error=0.005,
    warm_calls=6,
    warm_seconds=1,
    longest_loop=0.5,
)
# A peer that spends this long on one call loses by far more than its noise.
PEER = replace(FULL, least=1, seconds=0.025, warm_calls=6, warm_seconds=0.025, longest_loop=0.025)

#: A median is unsteady if its standard error is more than this share, and than the GPU's jitter.
GPU_DOUBT, WALL_DOUBT, JITTER_SECONDS = 0.01, 0.03, 0.15e-6
FINEST_SECONDS = 20e-9  # a GPU's times differ by several times as much from process to process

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
    empty_launch: float = 0  # seconds, if the call may have many launches
    loop: "Samples | None" = None  # the wall time, if it had to be taken on the way

    @property
    def value(self) -> Value:
        """Cut to the digits that mean something."""
        return Value.of([float(f"{value:.5g}") for value in self.values], self.number)


def scatter_of_median(values: Sequence[float]) -> float:
    """Its standard error, which for normal samples is 1.2533 times their mean's."""
    median = statistics.median(values)
    deviation = 1.4826 * statistics.median(abs(value - median) for value in values)
    return 1.2533 * deviation / math.sqrt(len(values))


def is_steady(values: Sequence[float], share: float, seconds: float = 0) -> bool:
    """Whether the median is known to this share of it, or these seconds, and is not drifting."""
    if len(values) < 3:
        return False
    error, half = max(share * statistics.median(values), seconds), len(values) // 2
    drift = statistics.median(values[half:]) - statistics.median(values[:half])
    return scatter_of_median(values) <= error and abs(drift) <= 4 * error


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


def collect(sample: Callable[[], float], rule: Rule, on_gpu: bool = False) -> Samples:
    """Gives the latest samples. It starts again if they turn out to have been a warm-up."""
    for _ in range(1 + MOST_RESTARTS):
        values = _collect_once(sample, rule, FINEST_SECONDS if on_gpu else 0)
        median = statistics.median(values)
        dropped_late = max(values[-WINDOW:]) < NEW_LEVEL * median
        dropped_early = median < NEW_LEVEL * min(values[: WINDOW - 1])
        if not dropped_late and not dropped_early:
            doubt = (GPU_DOUBT, max(JITTER_SECONDS, tick_of([values]))) if on_gpu else (WALL_DOUBT,)
            steady = is_steady(values, *doubt)
            return Samples(values, flags=Flag(0) if steady else Flag.UNSTEADY)
    return Samples(values, flags=Flag.UNSTEADY)


def _collect_once(sample: Callable[[], float], rule: Rule, finest: float) -> list[float]:
    deadline = perf_counter() + rule.seconds
    values: list[float] = []
    while True:
        values.append(sample())
        if len(values) < rule.most and _has_just_dropped(values):
            continue
        late = len(values) >= rule.least and perf_counter() > deadline
        is_known = len(values) >= rule.enough and is_steady(values, rule.error, finest)
        if late or is_known or len(values) >= rule.most:
            return values
