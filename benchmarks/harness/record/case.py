"""The record of one case: a value for each series, the facts that describe them, its kernels."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .flags import Flag
from .kernels import Breakdown
from .metrics import AMOUNTS
from .series import BY_TAG, WALL_TIME, Clock

#: A case's precision is stored as its position here, so new ones go last.
PRECISIONS = ("float64", "float32", "tf32", "float16", "bfloat16")
#: Starts the note that says why a case was skipped.
SKIPPED = "Skipped: "

# cuBLAS reaches three quarters of the float32 peak, and a kernel may do better.
_ABOVE_A_CEILING = 1.4
# A loop of calls that the GPU limits takes about their GPU time, or less with a warm cache.
_HOST_BOUND_FACTOR = 1.25
_SMALL_CALL = 100e-6  # seconds; the events add 2% to it


@dataclass(slots=True)  # not frozen, which is slow for the millions that a report reads
class Value:
    number: float | None = math.nan  # None is a failure, and NaN a skip
    samples: tuple[float, ...] = ()  # whose median it is
    calls: int = 1  # a sample
    #: The quartiles and the count of samples that another tool took and did not keep.
    spread: tuple[float, float, int] | None = None
    error: str = ""

    @classmethod
    def of(cls, samples: Sequence[float], calls: int = 1) -> "Value":
        return cls(statistics.median(samples), tuple(samples), calls)

    @classmethod
    def failure(cls, error: str) -> "Value":
        return cls(None, error=error)

    @property
    def failed(self) -> bool:
        return self.number is None

    @property
    def skipped(self) -> bool:
        return self.number != self.number

    @property
    def measured(self) -> bool:
        return not self.failed and not self.skipped


@dataclass(slots=True)
class Facts:
    """What is known of one case besides its series."""

    flags: Flag = Flag(0)
    amounts: dict[str, float] = field(default_factory=dict)  # of AMOUNTS
    first_seconds: float | None = None  # of the first call, to the end of its work
    sm_clock: float | None = None  # in MHz
    #: Seconds for one in the case's context, if the call may have many. It is not stored.
    empty_launch: float = 0.0
    precision: str = ""
    peers: dict[str, Value] = field(default_factory=dict)
    references: dict[str, Value] = field(default_factory=dict)  # yardsticks, not rivals
    # The yardsticks of the run:
    copy: Value | None = None  # seconds a byte, read or written
    host_pace: Value | None = None  # seconds for a fixed piece of the host's work
    ceilings: dict[str, float] = field(default_factory=dict)  # FLOP/s by precision

    @property
    def copy_bandwidth(self) -> float | None:
        return 1 / self.copy.number if self.copy and self.copy.number else None

    def with_yardsticks(self, run: "Facts") -> "Facts":
        ceilings = self.ceilings or run.ceilings
        return replace(self, copy=run.copy, host_pace=run.host_pace, ceilings=ceilings)

    def with_time(self, seconds: float) -> dict[str, float]:
        """What the formulas of the metrics take."""
        best = min(filter(None, (peer.number for peer in self.peers.values())), default=math.nan)
        others = {"seconds": seconds, "copy": self.copy_bandwidth or math.nan, "best_peer": best}
        others["ceiling"] = self.ceilings.get(self.precision_at(seconds), math.nan)
        return {name: self.amounts.get(name) or math.nan for name in AMOUNTS} | others

    def precision_at(self, seconds: float) -> str:
        """Arrays of float32 do not say whether TF32 was used, but a rate above its ceiling does."""
        if self.precision == "float32" and "tf32" in self.ceilings:
            limit = _ABOVE_A_CEILING * self.ceilings.get("float32", math.inf)
            return "tf32" if self.amounts.get("flops", 0) > limit * seconds else "float32"
        return self.precision


@dataclass
class Record:
    series: dict[str, Value]  # by tag; the first is the main one, and a missing one was skipped
    facts: Facts = field(default_factory=Facts)
    kernels: Breakdown | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def failure(cls, tag: str, error: str) -> "Record":
        return cls({tag: Value.failure(error)})

    @classmethod
    def skip(cls, tag: str, reason: str) -> "Record":
        return cls({tag: Value()}, notes=[SKIPPED + reason])

    @property
    def tag(self) -> str:
        return next(iter(self.series))

    @property
    def main(self) -> Value:
        return self.series[self.tag]

    def value(self, tag: str) -> Value:
        """Every series fails with the main one."""
        return self.main if self.main.failed else self.series.get(tag, Value())

    @property
    def skip_reason(self) -> str:
        return next((n.removeprefix(SKIPPED) for n in self.notes if n.startswith(SKIPPED)), "")

    @property
    def kernel_seconds(self) -> float | None:
        return self.kernels.seconds if self.kernels and self.kernels.complete else None

    def clock_on(self, backend: str) -> Clock:
        """That of the main series."""
        main = BY_TAG.get(self.tag)
        return main.clock_on(backend, self.facts.flags) if main else Clock.NONE

    def notable_kernel_seconds(self, backend: str) -> float | None:
        """Where they say more than the time does: for a small call, or one with no GPU time."""
        is_small = (self.main.number or 0) < _SMALL_CALL
        return self.kernel_seconds if is_small or self.clock_on(backend) != Clock.GPU else None

    def is_host_bound(self, backend: str) -> bool:
        on_gpu = self.main.number if self.clock_on(backend) == Clock.GPU else self.kernel_seconds
        wall = self.value(WALL_TIME.tag).number
        return on_gpu is not None and wall is not None and is_host_bound(wall, on_gpu)


def is_host_bound(wall_seconds: Any, gpu_seconds: Any) -> Any:
    """Whether the GPU waits for the host in a loop of such calls. Takes numbers or arrays."""
    return wall_seconds > _HOST_BOUND_FACTOR * gpu_seconds
