"""The series that the harness measures of a case. Each has a history, and is gated."""

import enum
from dataclasses import dataclass
from typing import Literal

from .flags import Flag

_SYNCHRONISES, _WALL = int(Flag.SYNCHRONISES), int(Flag.WALL)  # an enum's arithmetic is slow


class Clock(enum.IntEnum):
    NONE = 0  # it is no time
    GPU = 1
    WALL = 2
    #: Part of each. Only files that have no wall times hold such values.
    MIXED = 3


@dataclass(frozen=True)
class Series:
    tag: str
    title: str
    unit: str
    clock: Clock = Clock.NONE  # where there is a GPU, and the call allows it
    better: Literal["lower", "higher"] | None = "lower"
    least_threshold: float = 0  # a fraction; only a rule that names this series sets a lower one
    needs_gpu: bool = False

    def clock_on(self, backend: str, flags: int) -> Clock:
        """The clock of one value."""
        if self.clock != Clock.GPU:
            return self.clock
        if backend != "cuda" or flags & _WALL:
            return Clock.WALL
        return Clock.MIXED if flags & _SYNCHRONISES else Clock.GPU


TIME = Series("time", "time", "seconds", Clock.GPU)
WARM_TIME = Series("time_warm", "time", "seconds", Clock.GPU)
SCRATCH = Series("scratch", "scratch memory", "bytes")
WALL_TIME = Series("wall_time", "wall time", "seconds", Clock.WALL, least_threshold=0.05)
PEAK_MEMORY = Series("peak_memory", "peak memory", "bytes", needs_gpu=True)
RETAINED_MEMORY = Series("retained_memory", "retained memory", "bytes", needs_gpu=True)
#: It depends on what the caches on disk hold, so it is stored as a fact, with no history. Only a
#: check that measures both commits judges it.
FIRST_CALL = Series("first_call", "first call", "seconds", Clock.WALL, least_threshold=0.5)

TIMES = TIME, WARM_TIME
#: A class has one of these. A case is named after it, and its facts describe it.
MAIN = *TIMES, SCRATCH
#: What is measured beside that, in the order in which tables show it.
BESIDE = WALL_TIME, PEAK_MEMORY, RETAINED_MEMORY
BY_TAG = {series.tag: series for series in (*MAIN, *BESIDE)}


def own_series(tag: str, unit: str, better: Literal["lower", "higher"] | None = None) -> Series:
    """A number that a benchmark gives itself."""
    return Series(tag, tag, unit, better=better)
