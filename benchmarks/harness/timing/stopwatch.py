"""One sample on the GPU: between two events, with a cold L2 and the launch cost hidden."""

import ctypes
import statistics
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from .host import Action

SPIN_KERNEL = "harness_hold"
CLOCK_READINGS = 3  # in one launch. Their median is safe from one interruption.


class Reading(NamedTuple):
    seconds: float
    hidden: bool  # the host had queued the whole call before the GPU began it


class Stopwatch:
    def __init__(self, cupy: Any) -> None:
        self._xp, self._device = cupy, cupy.cuda.Device()
        attributes = self._device.attributes
        self._cycles_per_second = 1e3 * attributes["ClockRate"]
        self._blocks = 8 * attributes["MultiProcessorCount"]
        module = cupy.RawModule(code=Path(__file__).with_name("timing.cu").read_text())
        self._evict, self._spin, self._empty, self._read_clock = map(
            module.get_function, ("evict_l2", SPIN_KERNEL, "empty", "read_clock")
        )
        self._lasting = [*map(module.get_function, ("evict_lasting", "make_ordinary"))]
        self._filler = cupy.zeros(4 * attributes["L2CacheSize"], "uint8")
        self._megahertz = cupy.zeros(CLOCK_READINGS, "float32")
        self._start, self._stop = cupy.cuda.Event(), cupy.cuda.Event()
        self._joined = cupy.cuda.Event(disable_timing=True)
        self._driver, self._context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        self._driver.cuCtxGetCurrent(ctypes.byref(self._context))
        #: False with a driver older than CUDA 12.5, where only the current stream is timed.
        self.sees_all_streams = hasattr(self._driver, "cuCtxRecordEvent")
        #: Whether a flush also drops the lines that were loaded with `evict_last`.
        self.drops_lasting = True
        self.follow_stream()

    def follow_stream(self) -> None:
        """Time on CuPy's current stream from now on, even if a call makes another one current."""
        self.stream = self._xp.cuda.get_current_stream()

    def read(self, call: Action, spin: float, alone: bool = False) -> Reading:
        """After `prepare`. With `alone`, other streams are neither held nor waited for."""
        self.hold(spin, alone)
        call()
        if not alone:
            self._join()
        self._stop.record(self.stream)
        hidden = not self._start.done
        self._stop.synchronize()
        return Reading(float(self._xp.cuda.get_elapsed_time(self._start, self._stop)) / 1e3, hidden)

    def rehearse(self, call: Action) -> tuple[float, float]:
        """After `prepare`. The seconds that the host takes to queue a sample, and to see it end."""
        self._device.synchronize()
        began = perf_counter()
        self.hold(0)
        call()
        self._join()
        queued = perf_counter()
        self._device.synchronize()
        return queued - began, perf_counter() - began

    def prepare(self, restore: Action | None, warm: bool = False) -> None:
        if restore:
            restore()
            self._join()
        if warm:
            return
        words = self._xp.uint64(self._filler.nbytes // 16)
        arguments = (self._filler, words, self._filler)
        with self.stream:
            for kernel in (*self._lasting * self.drops_lasting, self._evict):
                kernel((self._blocks,), (256,), arguments)

    def hold(self, seconds: float, alone: bool = False) -> None:
        """Keep every stream, even one that is made later, waiting for this long."""
        cycles = self._xp.int64(seconds * self._cycles_per_second)
        with self.stream:
            self._spin((1,), (1,), (cycles,))
        self._start.record(self.stream)
        if self.sees_all_streams and not alone:
            self._for_context("cuCtxWaitEvent", self._start)

    def _join(self) -> None:
        """Make our stream wait for all that is queued on any other."""
        if self.sees_all_streams:
            self._for_context("cuCtxRecordEvent", self._joined)
            self.stream.wait_event(self._joined)

    def _for_context(self, function: str, event: Any) -> None:
        if status := getattr(self._driver, function)(self._context, ctypes.c_void_p(event.ptr)):
            raise self._xp.cuda.driver.CUDADriverError(status)

    def bare_launch(self) -> None:
        """A launch through CuPy and nothing else."""
        self._empty((1,), (1,), (self._filler, self._filler, 0))

    def clock(self) -> float:
        """The SM clock in MHz. NVML's figure can be older than a whole case."""
        arguments = (self._megahertz, self._xp.int32(CLOCK_READINGS))
        with self.stream:
            self._read_clock((1,), (1,), arguments)
            return statistics.median(self._megahertz.get().tolist())
