"""Record a timed case's kernels, and hold its time against them."""

import math
from dataclasses import dataclass, field
from typing import Any

from ..messages import describe
from ..record.case import Record
from ..record.flags import Flag
from ..record.kernels import Breakdown
from ..timing.gpu import Gpu
from ..timing.profiling import blind_spot, find_profiler
from .benchmark import Benchmark
from .steps import Steps, set_up

_COLD_CACHE = 50e-6  # seconds; the most that it adds to a call, which a loop keeps warm


@dataclass
class Trace:
    kernels: Breakdown | None = None
    notes: list[str] = field(default_factory=list)
    contradiction: str = ""  # why the case's time cannot be right


def longest_time(record: Record) -> float:
    return max(record.main.samples) + _COLD_CACHE * (Flag.SYNCHRONISES in record.facts.flags)


def trace_case(
    cls: type[Benchmark], params: tuple[Any, ...], backend: Gpu, longest: float = math.inf
) -> Trace:
    """From a second instance, in a process that will time nothing more."""
    try:
        if find_profiler() is None:
            return Trace(notes=[blind_spot()])
        with set_up(cls, params, backend) as steps:
            return record_kernels(steps, backend, longest, detach=False)
    except (Exception, SystemExit) as error:
        return _no_kernels(cls, error)


def record_kernels(steps: Steps, backend: Gpu, longest: float, *, detach: bool) -> Trace:
    """They are held against the `longest` sample. Any other trouble is only a note."""
    try:
        if (profiler := find_profiler()) is None:
            return Trace(notes=[blind_spot()])
        call = steps.first_call().again
        with profiler.session(detach) as session:
            found = backend.trace(call, steps.restore, profiler, longest, session.complete)
    except Exception as error:
        return _no_kernels(type(steps.case), error)
    kernels, contradiction = found
    return Trace(kernels, [] if kernels.complete else [session.blind_spot], contradiction)


def _no_kernels(cls: type, error: BaseException) -> Trace:
    return Trace(notes=[f"No kernels were recorded in {cls.__name__}: {describe(error)}"])
