"""Wall time: what one call costs in a plain loop.

The loop is cut into batches. Each gives a mean, so that stalls which keep coming count, and the
wall time is the median of those, so that one hiccup of the machine does not.
"""

import math
import statistics
from collections.abc import Callable
from time import perf_counter

from ..record.offer import Offer
from .sampling import Rule, Samples, scatter_of_median

#: A batch is a multiple of this many calls, so each holds the same share of the commonest stalls.
PERIOD = 8
FEWEST_BATCHES, USUAL_BATCHES = 3, 5
AGREEING = 0.03  # batches that lie this close need no more
HIDDEN_SHARE = 0.05  # a median this far from the mean may be passing over a rarer stall
# A batch stands out if it alone adds this share to the whole loop, or is this many times the usual.
OUTLIER_SHARE, GREATEST_NOISE = 0.1, 3
BEYOND_THE_OTHER = 1.25  # or so many times as far out as any of the other commit's
GROWTH = 4
# In turns with another commit: the batches that quick calls get, and the seconds that all get.
FEWEST_TURNS, TURNS_SECONDS = 10, 0.06
# They go on for this long at most, until the commits' ratio is this sharp or plainly settled.
SHARP_SECONDS, SHARP_ERROR = 0.3, 0.012
DECIDING_CHANGE, PLAINLY = 0.05, 2.5  # so many errors away from what usually counts as a change

Batch = Callable[[int], float]  # runs so many calls and waits; gives the seconds of one
Pause = Callable[[Offer], Offer]  # lets another commit take its turn
#: In place of a size: it is still taking its other samples, or it could take turns call by call.
NOT_LOOPING, CALL_BY_CALL = -1, -2
SHORTEST_ALONE = 1e-3  # seconds; the change of turn weighs too much in a quicker call


def loop_time(
    batch: Batch,
    rule: Rule,
    lost: Callable[[], float],
    pause: Pause | None = None,
    stands_alone: Callable[[], bool] = bool,
) -> Samples:
    """Of a call that is warmed up. It `stands_alone` if nothing of it overlaps the next call.

    `lost` counts the seconds of the batches that other programs took.
    """
    while pause and pause(Offer()).batch == NOT_LOOPING:
        pass
    began = perf_counter()
    first = batch(1)
    each = perf_counter() - began  # with whatever is done between calls
    if each > rule.longest_loop / 2:
        return Samples([first])
    if PERIOD * each > rule.longest_loop:
        number = int(rule.longest_loop / each)
        return Samples([batch(number)], number)

    loop = _Loop(rule, lost, *_size_batches(batch, rule))
    if pause:
        own = CALL_BY_CALL if loop.each > SHORTEST_ALONE and stands_alone() else loop.number
        # Twice, since the one that goes second hears only what the other says next.
        heard = [pause(Offer(own)).batch for _ in range(2)]
        if own == CALL_BY_CALL and own in heard:
            batch, loop.keeps_pace = _call_by_call(batch, pause), True
        if loop.keeps_pace or loop.number != PERIOD or PERIOD not in heard:
            loop.values.clear()  # the trial had no counterpart
    while number := loop.agree(pause) if pause else loop.wanted():
        loop.add(batch, number)
    return Samples(loop.values, loop.number)


def _call_by_call(batch: Batch, pause: Pause) -> Batch:
    """A host's pace can change by half within a batch, and then does so for both commits."""

    def shared(number: int) -> float:
        seconds = batch(1)
        for _ in range(number - 1):
            pause(Offer(number))
            seconds += batch(1)
        return seconds / number

    return shared


class _Loop:
    """Batches of one size. `each` is the length of a call, with whatever is done between calls."""

    def __init__(
        self, rule: Rule, lost: Callable[[], float], number: int, values: list[float], each: float
    ) -> None:
        self.number, self.values, self.each = number, values, each
        self._longest = rule.longest_loop
        self._most = max(1, min(USUAL_BATCHES, int(rule.longest_loop / (number * each))))
        self._lost, self._seconds_lost = lost, 0.0
        self._pairs: list[tuple[float, float]] = []  # each with the other commit's of that moment
        self.keeps_pace = False  # with the other commit, however long its own batches are

    def add(self, batch: Batch, number: int) -> None:
        if number != self.number:
            self.number, self.values, self._pairs, self._seconds_lost = number, [], [], 0.0
        before = self._lost()
        self.values.append(batch(number))
        self._seconds_lost += self._lost() - before

    def wanted(self) -> int:
        """The size of the next batch, or zero."""
        if len(self.values) < self._most and not self._all_agree():
            return self.number
        return self._grown(self.values)

    def agree(self, pause: Pause) -> int:
        """Likewise for two commits, whose batches compare only if as long and taken as late."""
        own = Offer(self._wanted_in_turns(), self.values[-1] if self.values else 0.0)
        other = pause(own)
        if own.seconds and other.seconds:
            self._pairs.append((own.seconds, other.seconds))
        if self.number < other.batch <= GROWTH * self.number and self._has_room(other.batch):
            return max(own.batch, other.batch)
        may_follow = self._seconds < SHARP_SECONDS or (self.keeps_pace and self._may_go_on)
        return own.batch or (self.number if other.batch > 0 and may_follow else 0)

    def _wanted_in_turns(self) -> int:
        values, half = self.values, len(self.values) // 2
        if self.number == PERIOD and self._all_agree():
            return 0
        if len(values) < (FEWEST_TURNS if self._seconds < TURNS_SECONDS else self._most):
            return self.number
        if self._is_uneven(values):
            if self._may_go_on:
                return self.number
            # Longer batches hold more of the host's noise, so the stall must have come again.
            if larger := self._grown(values[:half]) and self._grown(values[half:]):
                return larger
        return self.number if self._seconds < SHARP_SECONDS and self._is_in_doubt() else 0

    def _is_in_doubt(self) -> bool:
        """Further batches cost far less than a further pair of processes would."""
        ratios = [math.log(own / other) for own, other in self._pairs]
        if len(ratios) < FEWEST_BATCHES:
            return False
        distance = abs(abs(statistics.median(ratios)) - DECIDING_CHANGE)
        allowed = max(SHARP_ERROR, distance / PLAINLY)
        # Few ratios can agree by luck.
        allowed *= min(1.0, len(ratios) / (2 * FEWEST_TURNS)) ** 0.5
        return scatter_of_median(ratios) > allowed

    @property
    def _may_go_on(self) -> bool:
        return self._seconds < 2 * TURNS_SECONDS or len(self.values) < 2 * self._most

    @property
    def _seconds(self) -> float:
        return len(self.values) * self.number * self.each

    def _all_agree(self) -> bool:
        values = self.values
        return len(values) >= FEWEST_BATCHES and max(values) < (1 + AGREEING) * min(values)

    def _grown(self, values: list[float]) -> int:
        larger = GROWTH * self.number
        return larger if self._is_uneven(values) and self._has_room(larger) else 0

    def _has_room(self, number: int) -> bool:
        return self._most * number * self.each <= self._longest / 2

    def _is_uneven(self, values: list[float]) -> bool:
        """Whether some batches stand so far out that their median is not their mean."""
        median, noise = (
            statistics.median(values),
            min(1 + OUTLIER_SHARE * len(values), GREATEST_NOISE),
        )
        if others := [other for _, other in self._pairs]:
            noise = min(noise, BEYOND_THE_OTHER * max(others) / statistics.median(others))
        # What other programs took of our core is no stall of the call's.
        least = HIDDEN_SHARE * median + self._seconds_lost / (self.number * len(self.values))
        excess = statistics.mean(values) - median
        return (excess > least and max(values) > noise * median) or -excess > least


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
