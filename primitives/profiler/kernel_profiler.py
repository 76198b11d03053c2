"""Taichi's kernel profiler: one recording for the process, with totals for each kernel."""

import math
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..errors import ArgumentTypeError, ArgumentValueError
from .cupti_source import CuptiSource
from .metrics import DEFAULT_METRICS, CuptiMetric
from .names import without_template
from .recording import MAX_RECORDS, Recording, checked_limit, record_activity, recorder
from .records import Activity, StreamClock
from .source import Unavailable


class KernelTimes(NamedTuple):
    """In ms, and all zero for a kernel that has not run."""

    counter: int = 0
    min: float = 0.0
    max: float = 0.0
    total: float = 0.0

    @property
    def avg(self) -> float:
        return self.total / self.counter if self.counter else 0.0

    def merged(self, other: "KernelTimes") -> "KernelTimes":
        least = min(self.min, other.min) if self.counter else other.min
        return KernelTimes(
            self.counter + other.counter, least, max(self.max, other.max), self.total + other.total
        )


class Profile(Recording):
    """Its totals go on counting when there is no room for more records."""

    def __init__(self) -> None:
        super().__init__()
        self.totals: dict[str, KernelTimes] = {}
        self.metrics: dict[str, CuptiMetric] = {}  # all that were read, by name
        self.no_counters = ""  # why not
        self._clock = StreamClock()

    def add(self, activities: Sequence[Activity], lost: int) -> None:
        super().add(activities, lost)
        for item in sorted(activities, key=lambda item: item.start_ns):
            if item.kind == "kernel":
                elapsed = self._clock.milliseconds(item)
                once = KernelTimes(1, elapsed, elapsed, elapsed)
                self.totals[item.name] = self.totals.get(item.name, KernelTimes()).merged(once)

    def notes(self) -> list[str]:
        return super().notes() + [self.no_counters] * bool(self.no_counters)


class _Profiler:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.profile = Profile()
        self.enabled = self.counting = False
        self.metrics: Sequence[CuptiMetric] = DEFAULT_METRICS

    def current(self) -> Profile:
        with self.lock:
            if self.enabled:
                recorder.collect()
                source = recorder.source
                if isinstance(source, CuptiSource) and source.counters and source.counters.failure:
                    self._refuse(source.counters.failure)
            return self.profile

    def choose(self, counting: bool, metrics: Sequence[CuptiMetric]) -> bool:
        """False if counters cannot be had. A metric that the GPU lacks changes nothing."""
        with self.lock:
            if counting or self.counting:
                self.current()
                # The scope runs the source even while the profiler is off, to try the counters.
                with record_activity(0):
                    try:
                        self._count(metrics if counting else ())
                    except Unavailable as reason:
                        self._refuse(str(reason))
                        self.counting, self.metrics = False, metrics
                        return False
                    except ArgumentValueError:
                        self._count(self.metrics if self.counting and self.enabled else ())
                        raise
                    if not self.enabled:
                        self._count(())
            self.counting, self.metrics = counting, metrics
            return True

    def _count(self, metrics: Sequence[CuptiMetric]) -> None:
        if isinstance(source := recorder.source, CuptiSource):
            source.count([metric.name for metric in metrics])
        elif metrics:
            raise Unavailable("they need a GPU and CUPTI")
        if self.enabled:
            self.profile.metrics |= {metric.name: metric for metric in metrics}

    def _refuse(self, reason: str) -> None:
        self.profile.no_counters = f"Hardware counters cannot be read: {reason}."
        warnings.warn(self.profile.no_counters, RuntimeWarning, stacklevel=1)

    def enable(self, max_records: int) -> None:
        with self.lock:
            self.profile.max_records = checked_limit(max_records)
            if not self.enabled:
                recorder.begin(self.profile)
                self.enabled = True
                self.choose(self.counting, self.metrics)

    def disable(self) -> None:
        with self.lock:
            if self.enabled:
                try:
                    self.current()
                finally:
                    self.enabled = False
                    try:
                        self._count(())
                    finally:
                        recorder.end(self.profile, synchronize=False, detach=True)
            else:
                recorder.detach()

    def clear(self) -> None:
        with self.lock:
            old, self.profile = self.current(), Profile()
            self.profile.max_records = old.max_records
            if not self.counting:
                self.profile.no_counters = old.no_counters
            if self.enabled:
                if self.counting:
                    self.profile.metrics = {metric.name: metric for metric in self.metrics}
                recorder.begin(self.profile, synchronize=False)
                recorder.end(old, synchronize=False)


state = _Profiler()


def enable(max_records: int = MAX_RECORDS) -> None:
    """Records every kernel from now on, in addition to those recorded so far."""
    state.enable(max_records)


def disable() -> None:
    """Waits for the GPUs and stops, and detaches CUPTI if nothing records. The records stay."""
    state.disable()


def clear_kernel_profiler_info() -> None:
    state.clear()


def get_kernel_profiler_records() -> Recording:
    """What has been recorded, copies and memsets included, to read or to export."""
    return state.current()


def query_kernel_profiler_info(name: str) -> KernelTimes:
    """Of the kernel with this name, or of all the instances of the template with this name."""
    if not isinstance(name, str):
        raise ArgumentTypeError(f"name is {name!r}, but must be a kernel's name, as a string")
    result = KernelTimes()
    for known, times in state.current().totals.copy().items():
        if name in (known, without_template(known)):
            result = result.merged(times)
    return result


def get_kernel_profiler_total_time() -> float:
    """Of all the recorded kernels, in seconds."""
    return math.fsum(times.total for times in state.current().totals.copy().values()) / 1e3


def set_kernel_profiler_toolkit(toolkit_name: str = "default") -> bool:
    """With "cupti", adds hardware counters. If they cannot be had, warns and returns False."""
    if toolkit_name not in ("default", "cupti"):
        raise ArgumentValueError(
            f"toolkit_name is {toolkit_name!r}, but must be 'default' or 'cupti'"
        )
    state.profile.no_counters = ""
    return state.choose(toolkit_name == "cupti", state.metrics)


def set_kernel_profiler_metrics(metrics: Iterable[CuptiMetric] = DEFAULT_METRICS) -> None:
    """Chooses what the "cupti" toolkit reads. The records so far stay."""
    chosen = list(metrics) if isinstance(metrics, Iterable) else [metrics]
    if isinstance(metrics, str) or not all(isinstance(item, CuptiMetric) for item in chosen):
        raise ArgumentTypeError(
            f"metrics is {metrics!r}, but must be a list of CuptiMetric, such as "
            "get_predefined_cupti_metrics returns"
        )
    state.choose(state.counting, chosen)


@contextmanager
def collect_kernel_profiler_metrics(
    metrics: Iterable[CuptiMetric] = DEFAULT_METRICS,
) -> Iterator[None]:
    """As `set_kernel_profiler_metrics`, for the scope only."""
    earlier = state.metrics
    set_kernel_profiler_metrics(metrics)
    if not (state.counting or state.profile.no_counters):
        warnings.warn(
            'no metrics are read until set_kernel_profiler_toolkit("cupti") is called',
            RuntimeWarning,
            stacklevel=3,
        )
    try:
        yield
    finally:
        set_kernel_profiler_metrics(earlier)
