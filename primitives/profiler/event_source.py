"""Our own launches, each timed between two events, for when CUPTI cannot be used."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_float, c_void_p

from ..runtime import driver
from ..runtime.device import Launch
from . import gpus
from .records import Activity
from .source import Deliver, first_launch

_MOST_PENDING = 4096


class _Event:
    def __init__(self) -> None:
        self.handle = c_void_p()
        driver.call("cuEventCreate", byref(self.handle), 0)

    def record(self, stream: int) -> None:
        driver.call("cuEventRecord", self.handle, c_void_p(stream))

    def ns_since(self, other: "_Event") -> int:
        milliseconds = c_float()
        driver.call("cuEventElapsedTime", byref(milliseconds), other.handle, self.handle)
        return round(milliseconds.value * 1e6)

    def __del__(self) -> None:
        with suppress(RuntimeError):  # the context may have gone, and the event with it
            driver.call("cuEventDestroy_v2", self.handle)


class EventSource:
    def __init__(self, deliver: Deliver, blind_spot: str) -> None:
        self._deliver, self.blind_spot = deliver, blind_spot
        self._launches = itertools.count(first_launch())
        self._pending: deque[tuple[Activity, _Event, _Event]] = deque()
        # Each device's latest start. A float32 time since the first would lose microseconds.
        self._clocks: dict[int, tuple[_Event, int]] = {}
        self._lock = threading.Lock()
        driver.around_launch = self._timed

    @contextmanager
    def _timed(self, function: c_void_p, launch: Launch, stream: int) -> Iterator[None]:
        if driver.is_capturing(stream):  # nothing runs now
            yield
            return
        if len(self._pending) >= _MOST_PENDING:
            self.flush()
        if len(self._pending) >= _MOST_PENDING:
            self._deliver([], 1)
            yield
            return
        activity, start, end = self._describe(function, launch, stream), _Event(), _Event()
        start.record(stream)
        yield
        end.record(stream)
        self._pending.append((activity, start, end))

    def _describe(self, function: c_void_p, launch: Launch, stream: int) -> Activity:
        device, registers = gpus.current_device(), gpus.function_attribute(function, "NUM_REGS")
        shared = gpus.function_attribute(function, "SHARED_SIZE_BYTES") + launch.shared_bytes
        return Activity(
            "kernel",
            launch.kernel.entry,
            device,
            stream,
            start_ns=time.time_ns(),
            duration_ns=0,
            launch=self.mark(),
            registers=registers,
            shared_bytes=shared,
            local_bytes=gpus.local_bytes(function),
            grid=(launch.blocks, 1, 1),
            block=(launch.threads, 1, 1),
            occupancy=gpus.occupancy(device, launch.threads, registers, shared),
        )

    def mark(self) -> int:
        return next(self._launches)

    def flush(self) -> bool:
        if not self._pending:
            return True
        with self._lock, driver.outside_capture():
            finished = []
            while self._pending and driver.has_happened(self._pending[0][2].handle):
                activity, start, end = self._pending.popleft()
                earlier, then_ns = self._clocks.get(activity.device, (start, activity.start_ns))
                start_ns = then_ns + start.ns_since(earlier)
                self._clocks[activity.device] = start, start_ns
                finished.append(
                    activity._replace(start_ns=start_ns, duration_ns=end.ns_since(start))
                )
            self._deliver(finished, 0)
        return not self._pending

    def look_up_local_memory(self, on: bool) -> None:
        """It always does."""

    def stop(self, detach: bool) -> None:
        driver.around_launch = None
