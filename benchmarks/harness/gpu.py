"""Timing on the GPU: between two events, with a cold L2 and the launch cost hidden."""

import sys
from pathlib import Path
from time import perf_counter

from .format.stored import Flag
from .host import Action, Host
from .kernels import Activity, Breakdown, summarise
from .monitor import Monitor
from .profiling import Profiler
from .sampling import Rule, Samples, collect

SHORTEST_SPIN = 30e-6  # seconds
LONGEST_SPIN = 2e-3
SPIN_KERNEL = "harness_hold"
FEWEST_RECORDINGS, MOST_RECORDINGS, RECORDING_SECONDS = 3, 7, 0.01


class Gpu(Host):
    on_gpu = True

    def __init__(self) -> None:
        import cupy

        self.xp = cupy
        self._device = cupy.cuda.Device()
        attributes = self._device.attributes
        self._cycles_per_second = 1e3 * attributes["ClockRate"]
        self._blocks = 8 * attributes["MultiProcessorCount"]
        self._memory = self._device.mem_info[1]
        module = cupy.RawModule(code=Path(__file__).with_name("timing.cu").read_text())
        self._evict, self._spin = module.get_function("evict_l2"), module.get_function(SPIN_KERNEL)
        self._empty = module.get_function("empty")
        self._filler = cupy.zeros(4 * attributes["L2CacheSize"], "uint8")
        self._start, self._stop = cupy.cuda.Event(), cupy.cuda.Event()
        self._monitor = Monitor(self._device.pci_bus_id)

    def time(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        spin = self._warm_up(call, restore)
        hidden: list[bool] = []

        def sample() -> float:
            self._prepare(restore)
            self._hold(spin)
            self._start.record()
            call()
            self._stop.record()
            hidden.append(not self._start.done)
            self._stop.synchronize()
            return float(self.xp.cuda.get_elapsed_time(self._start, self._stop)) / 1e3

        samples = collect(sample, rule)
        # A few late launches are hiccups of the host. If most are late, the call itself waits.
        if 2 * sum(hidden) > len(hidden):
            samples.values = [v for v, kept in zip(samples.values, hidden, strict=True) if kept]
        else:
            samples.flags |= Flag.SYNCHRONISES
        return samples

    def trace(self, call: Action, restore: Action | None, profiler: Profiler) -> Breakdown:
        """The kernels of a call that has already run once, in the conditions of a timed sample."""
        calls: list[list[Activity]] = []
        # The outer recording keeps the profiler on, so that the warm-up pays for its start.
        with profiler.record():
            spin = self._warm_up(call, restore)
            deadline = perf_counter() + RECORDING_SECONDS
            while len(calls) < (
                MOST_RECORDINGS if perf_counter() < deadline else FEWEST_RECORDINGS
            ):
                self._prepare(restore)
                self.synchronize()
                with profiler.record() as recording:
                    self._hold(spin)
                    call()
                    self.synchronize()
                if recording.dropped:
                    raise RuntimeError(f"the profiler dropped {recording.dropped:,} records")
                # CUPTI gives a graph's nodes as well as the whole.
                twice = "graph" if recording.complete else None
                calls.append(
                    [a for a in recording.activities if a.name != SPIN_KERNEL and a.kind != twice]
                )
        return summarise(calls, recording.complete, profiler.clock)

    def _warm_up(self, call: Action, restore: Action | None) -> float:
        """Gives the seconds of spinning that cover the host's queuing of the call."""
        self._prepare(restore)
        self._hold(SHORTEST_SPIN)
        self.synchronize()
        began = perf_counter()
        call()
        spin = min(2 * (perf_counter() - began) + SHORTEST_SPIN, LONGEST_SPIN)
        self.synchronize()
        return spin

    def _prepare(self, restore: Action | None) -> None:
        if restore:
            restore()
        words = self.xp.uint64(self._filler.nbytes // 16)
        self._evict((self._blocks,), (256,), (self._filler, words, self._filler))

    def _hold(self, seconds: float) -> None:
        self._spin((1,), (1,), (self.xp.int64(seconds * self._cycles_per_second),))

    def _large_copy(self) -> tuple[Action, int]:
        size = min(1 << 30, self._device.mem_info[0] // 4)
        source, target = self.xp.empty(size, "uint8"), self.xp.empty(size, "uint8")
        source.data.memset(0x5A, size)

        def copy() -> None:
            target.data.copy_from_device_async(source.data, size)

        # This is the first work of a run, and an idle GPU takes a moment to raise its clocks.
        awake = perf_counter() + 0.1
        while perf_counter() < awake:
            copy()
            self.synchronize()
        return copy, size

    def bare_launch(self) -> None:
        """A launch through CuPy and nothing else, as a yardstick for a call's wall time."""
        self._empty((1,), (1,), (self._filler, self._filler, 0))

    def synchronize(self) -> None:
        self._device.synchronize()

    def disturbances(self) -> Flag:
        return self._monitor.disturbances()

    def tidy(self) -> None:
        self._device.use()
        self.xp.cuda.Stream.null.use()
        # Pools spare each case its cudaMalloc, but must not starve one another.
        if self._device.mem_info[0] < self._memory // 2:
            self.xp.get_default_memory_pool().free_all_blocks()
            if torch := sys.modules.get("torch"):
                torch.cuda.empty_cache()
