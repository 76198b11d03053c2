"""Timing by the wall clock: the host back end, and the base of the GPU's."""

import os
import statistics
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from ..record.case import Facts
from ..record.flags import Flag
from ..record.offer import Offer
from .crowding import Usage, seconds_queued, stays_crowded
from .loop import NOT_LOOPING, Pause, loop_time
from .sampling import Rule, Samples, collect, settle

Action = Callable[[], object]

SHORTEST_SAMPLE = 1e-3  # seconds; quicker calls are timed in batches
LARGEST_BATCH = 1000
LONGEST_HICCUP = 0.02  # seconds; a reading under this may be a quick call that lost its core
# More than any one core does in a second: from its L1 cache, and with a matrix unit.
CORE_BYTES, CORE_FLOPS = 1e12, 1e13
WAIT_SHARE = 0.02  # of a batch, at most
PACE_SAMPLES, PACE_CALLS = 15, 200


class Host:
    on_gpu = False
    memory = 0  # the GPU's, in bytes
    warm = False  # leave L2 as the call before left it
    idle_workers = 0  # other processes of ours that hold a context
    #: Set while another commit is measured too, with which wall times then take turns.
    wait_for_turn: Pause | None = None
    _stays_crowded = False  # waiting for room has not helped, so no later case waits

    def __init__(self) -> None:
        import numpy

        self.xp: Any = numpy

    def time(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        """Time a call that has already run once. `restore` runs, untimed, before each call."""
        return self.wall_time(call, restore, rule)

    def wall_time(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        def sample(number: int) -> float:
            if restore:
                restore()
            self.synchronize()
            stop = self._start_watch()
            for _ in range(number):
                call()
            self.synchronize()
            return stop() / number

        usage = Usage()
        warm, is_crowded = settle(lambda: sample(1), rule), usage.is_crowded
        if is_crowded and not self._stays_crowded:
            is_crowded = self._stays_crowded = stays_crowded(lambda: sample(1), rule.warm_seconds)
            warm = sample(1)
        if not restore and warm < LONGEST_HICCUP:
            warm = min(warm, sample(1), sample(1))
        number = 1 if restore else max(1, min(LARGEST_BATCH, int(SHORTEST_SAMPLE / warm)))
        if number > 1:  # the calls above also paid for a synchronisation each
            each = min(sample(number), sample(number))
            number = max(1, min(LARGEST_BATCH, int(SHORTEST_SAMPLE / each)))

        def in_turn() -> float:
            self.pause(Offer(NOT_LOOPING))
            if self.wait_for_turn and number > 1:  # the other commit has had the caches
                call()
            return sample(number)

        samples = collect(in_turn, rule)
        samples.number = number
        samples.flags |= Flag.WALL if self.on_gpu else Flag(0)
        samples.flags |= Flag.UNSTEADY if is_crowded else Flag(0)
        return samples

    def loop(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        """What one call costs in a plain loop. It must have been warmed up."""
        self.wait(None)
        idle = self._batch(lambda: None, None, 1)  # waiting for JAX takes a look at every array
        rule = replace(rule, batch_seconds=max(rule.batch_seconds, idle / WAIT_SHARE))
        batch = partial(self._batch, call, restore)
        pause = self.pause if self.wait_for_turn else None
        lost = float if self._leaves_out_waits and not restore else seconds_queued
        return loop_time(batch, rule, lost, pause, partial(self._stands_alone, call, restore))

    def _stands_alone(self, call: Action, restore: Action | None) -> bool:
        """On the host a call leaves its data in the caches for the next."""
        return False

    def pause(self, offer: Offer) -> Offer:
        return self.wait_for_turn(offer) if self.wait_for_turn else Offer()

    def _batch(self, call: Action, restore: Action | None, number: int) -> float:
        if restore:
            return sum(self._restored_call(call, restore) for _ in range(number)) / number
        self.synchronize()
        stop = self._start_watch()
        for _ in range(number - 1):
            call()
        self.wait(call())
        return stop() / number

    @property
    def _leaves_out_waits(self) -> bool:
        """Two commits are compared without their waits for a core, unless a GPU works meanwhile."""
        return bool(self.wait_for_turn) and not self.on_gpu

    def _start_watch(self) -> Callable[[], float]:
        usage = Usage() if self._leaves_out_waits else None
        start = perf_counter()
        if usage:
            return lambda: usage.without_waits(perf_counter() - start)
        return lambda: perf_counter() - start

    def _restored_call(self, call: Action, restore: Action) -> float:
        """A loop has only one wait, and its calls' work overlaps the launching of the next."""
        overhead = self._round_trip
        returned, ended = self.one_call(call, restore)
        return max(returned, ended - overhead)

    def one_call(self, call: Action, restore: Action | None) -> tuple[float, float]:
        """The seconds until the call returns, and until its work has ended."""
        self.wait(restore() if restore else None)
        start = perf_counter()
        result = call()
        returned = perf_counter()
        self.wait(result)
        return returned - start, perf_counter() - start

    @property
    def _round_trip(self) -> float:
        """What starting the least work and waiting for it takes."""
        return 0.0

    def cannot_do(self, amounts: Mapping[str, float], time: Samples) -> bool:
        """Whether the work that a case states is beyond the hardware in this time."""
        room = statistics.median(time.values) * (os.cpu_count() or 1)
        moved, flops = amounts.get("bytes", 0), amounts.get("flops", 0)
        return moved > CORE_BYTES * room or flops > CORE_FLOPS * room

    def yardsticks(self, rule: Rule) -> Facts:
        """A plain copy that is too large for the caches, and the pace of this host."""
        call, size = self._large_copy()
        call()
        copy = Samples([seconds / (2 * size) for seconds in self.time(call, None, rule).values])
        pace = Samples(
            [self._batch(self._pace_call, None, PACE_CALLS) for _ in range(PACE_SAMPLES)]
        )
        return Facts(copy=copy.value, host_pace=pace.value)

    def _pace_call(self) -> None:
        """The kind of work that comes before a launch."""
        sorted({str(number): number for number in range(16)}.items())

    def _large_copy(self) -> tuple[Action, int]:
        source = self.xp.ones(64 << 20, "uint8")
        target = self.xp.empty_like(source)
        return lambda: self.xp.copyto(target, source), source.nbytes

    def wait(self, result: object) -> None:
        """For the call that returned this, and all before it."""
        self.synchronize()

    def synchronize(self) -> None:
        """Wait for queued work. Raises if the back end can no longer be used."""

    def disturbances(self) -> Flag:
        return Flag(0)

    def tidy(self) -> None:
        """Undo what one case may leave behind for the next."""
