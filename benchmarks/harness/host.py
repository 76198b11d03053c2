"""Timing by the wall clock: the host back end, and the base of the GPU's."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

from .format.stored import Flag
from .sampling import Rule, Samples, collect, settle

Action = Callable[[], object]

SHORTEST_SAMPLE = 1e-3  # seconds; quicker calls are timed in batches
LARGEST_BATCH = 1000


class Host:
    on_gpu = False
    memory = 0  # the GPU's, in bytes
    warm = False  # leave L2 as the call before left it
    profiled = False  # CUPTI has been on, and leaves launches slower
    idle_workers = 0  # other processes of ours that hold a context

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
            start = perf_counter()
            for _ in range(number):
                call()
            self.synchronize()
            return (perf_counter() - start) / number

        warm = settle(lambda: sample(1), rule)
        number = 1 if restore else max(1, min(LARGEST_BATCH, int(SHORTEST_SAMPLE / warm)))
        if number > 1:  # the one call above also paid for a synchronisation
            number = max(1, min(LARGEST_BATCH, int(SHORTEST_SAMPLE / sample(number))))
        samples = collect(lambda: sample(number), rule)
        samples.number = number
        samples.flags |= Flag.WALL if self.on_gpu else Flag(0)
        return samples

    def copy_cost(self, rule: Rule) -> Samples:
        """Seconds per byte, read or written, of a plain copy too large for the caches."""
        call, size = self._large_copy()
        call()
        samples = self.time(call, None, rule)
        return Samples([seconds / (2 * size) for seconds in samples.values])

    def _large_copy(self) -> tuple[Action, int]:
        source = self.xp.ones(64 << 20, "uint8")
        target = self.xp.empty_like(source)
        return lambda: self.xp.copyto(target, source), source.nbytes

    def peak_memory(self, call: Action, restore: Action | None) -> int | None:
        """The most device memory that one more call takes, in bytes."""
        return None

    def synchronize(self) -> None:
        """Wait for queued work. Raises if the back end can no longer be used."""

    def disturbances(self) -> Flag:
        return Flag(0)

    def tidy(self) -> None:
        """Undo what one case may leave behind for the next."""
