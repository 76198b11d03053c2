"""Wall time: what one call costs in a plain loop.

The loop is cut into batches. Each gives a mean, so that stalls which keep coming count, and the
wall time is the median of those, so that one hiccup of the machine does not.
"""

import math
import statistics
from collections.abc import Callable
from time import perf_counter

from .sampling import Rule, Samples, is_steady

#: A batch is a multiple of this many calls, so each holds the same share of the commonest stalls.
PERIOD = 8
FEWEST_BATCHES, USUAL_BATCHES = 3, 5
AGREEING = 0.03  # batches that lie this close need no more
HIDDEN_SHARE = 0.05  # a median this far from the mean may be passing over a rarer stall
# A batch stands out if it alone adds this share to the whole loop, or is this many times the usual.
OUTLIER_SHARE, GREATEST_NOISE = 0.1, 3
GROWTH = 4
# In turns with another commit, batches go on for this long, unless they are this steady first.
TURNS_SECONDS, TURNS_ERROR, FEWEST_TURNS = 0.06, 0.003, 10

Batch = Callable[[int], float]  # runs so many calls and waits; gives the seconds of one


def loop_time(batch: Batch, rule: Rule, pause: Callable[[], None] | None = None) -> Samples:
    """Of a call that is warmed up. `pause` lets another commit take its turn."""
    if pause:
        pause()
    began = perf_counter()
    first = batch(1)
    each = perf_counter() - began  # with whatever is done between calls
    if each > rule.longest_loop / 2:
        return Samples([first])
    if PERIOD * each > rule.longest_loop:
        number = int(rule.longest_loop / each)
        return Samples([batch(number)], number)

    number, values, each = _size_batches(batch, rule)
    most = max(1, min(USUAL_BATCHES, int(rule.longest_loop / (number * each))))
    while True:
        queued = 0.0
        while not _are_enough(values, most, number * each, number == PERIOD, bool(pause)):
            if pause:
                pause()
            before = _seconds_queued()
            values.append(batch(number))
            queued += _seconds_queued() - before
        # What other programs took of our core is no stall of the call's.
        uneven = _may_hide_stalls(values, queued / (number * len(values)))
        if not uneven or most * GROWTH * number * each > rule.longest_loop / 2:
            return Samples(values, number)
        number, values = GROWTH * number, []


def _size_batches(batch: Batch, rule: Rule) -> tuple[int, list[float], float]:
    """The calls in a batch, the last trial if it was one of that size, and each call's length."""
    number = PERIOD
    while True:
        began = perf_counter()
        value = batch(number)
        each = (perf_counter() - began) / number
        if number * each > rule.batch_seconds / 2:
            return number, [value], each
        # Not at once, since the wait at its end is much of a short trial.
        number = min(PERIOD * number, PERIOD * math.ceil(rule.batch_seconds / each / PERIOD))


def _may_hide_stalls(values: list[float], taken: float) -> bool:
    """Whether some batches stand so far out that their median is not their mean."""
    median = statistics.median(values)
    excess, least = statistics.mean(values) - median, HIDDEN_SHARE * median + taken
    stands_out = max(values) > median * min(1 + OUTLIER_SHARE * len(values), GREATEST_NOISE)
    return (excess > least and stands_out) or -excess > least


def _are_enough(values: list[float], most: int, each: float, heavy: bool, in_turns: bool) -> bool:
    """`each` is the length of a batch."""
    if (
        (heavy or not in_turns)
        and len(values) >= FEWEST_BATCHES
        and max(values) < (1 + AGREEING) * min(values)
    ):
        return True
    if in_turns and len(values) * each < TURNS_SECONDS:
        return len(values) >= FEWEST_TURNS and is_steady(values, TURNS_ERROR)
    return len(values) >= most


def _seconds_queued() -> float:
    """How long this thread has been ready to run and had no core, where Linux tells."""
    try:
        with open("/proc/thread-self/schedstat", "rb") as counts:
            return int(counts.read().split()[1]) / 1e9
    except OSError:
        return 0.0
