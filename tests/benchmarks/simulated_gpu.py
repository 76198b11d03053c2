"""Enough of CuPy and the driver for the harness to time made-up kernels, by a made-up clock."""

import contextlib
from types import SimpleNamespace

import numpy as np

from benchmarks.harness.timing import crowding, gpu, host, loop, pacing, sampling, stopwatch
from benchmarks.harness.timing.profiling import Profiler
from primitives.profiler.records import Activity, StreamClock

US = 1e-6
# As an H200 shows them: two bare events read 1.2 us, and a launch adds 1.6.
EVENT, LAUNCH, HOP, HOST_CALL = 1.2 * US, 1.6 * US, 0.25 * US, 3 * US
FULL_CLOCK = 2000.0


class SimulatedGpu:
    def __init__(self, monkeypatch, old_driver=False):
        self.now, self.heat, self.hot_at = 1.0, 0.0, 1.0
        self.streams, self.events, self.recordings = [], [], []
        self.barrier, self.barriers = 0.0, {}  # what every stream waits for, and who has done so
        self.default = self.current = self.stream()
        self.lasting = set()  # what L2 keeps through a flush
        driver = SimpleNamespace(cuCtxGetCurrent=lambda context: 0)
        if not old_driver:
            driver.cuCtxRecordEvent, driver.cuCtxWaitEvent = self._record_all, self._hold_all
        monkeypatch.setattr(stopwatch.ctypes, "CDLL", lambda name: driver)
        monkeypatch.setattr(gpu, "Monitor", lambda bus: SimpleNamespace(disturbances=lambda *_: 0))
        monkeypatch.setitem(gpu.sys.modules, "cupy", self._cupy())
        for module in (host, crowding):
            monkeypatch.setattr(module, "seconds_queued", float)
        monkeypatch.setattr(pacing, "sleep", self.wait)
        for module in (gpu, host, loop, pacing, sampling, stopwatch):
            monkeypatch.setattr(module, "perf_counter", lambda: self.now)
        self.profiler = Profiler(self._record, self._record, StreamClock, "")

    def wait(self, seconds):
        self.now += seconds

    def synchronize(self):
        self.now = max(self.now, *(stream.end for stream in self.streams)) + HOST_CALL

    def clock(self, at):
        """A fifth lower once the GPU has drawn full power for 50 ms. Idling undoes that."""
        return FULL_CLOCK * (0.8 if self.heat - max(0, at - self.hot_at) > 0.05 else 1)

    def launch(self, seconds, stream=None, name="work", hot=False):
        stream = stream or self.current
        start = self._begin(stream) + LAUNCH
        if hot:
            seconds *= FULL_CLOCK / self.clock(start)
            self.heat = min(0.07, max(0, self.heat - (start - self.hot_at)) + seconds)
            self.hot_at = start + seconds
        stream.end = start + seconds
        times = round(1e9 * start), round(1e9 * seconds)
        for recording in self.recordings:
            recording.activities.append(Activity("kernel", name, 0, id(stream), *times))

    def _begin(self, stream):
        self.now += HOST_CALL
        time, self.barriers[id(stream)] = self.barriers.get(id(stream), self.barrier), 0.0
        return max(self.now, stream.end, time + stream.hop * (stream is not self.default))

    def stream(self, non_blocking=True):
        world = self

        class Stream:
            end, hop, ptr = 0.0, HOP, len(world.streams)

            def wait_event(self, event):
                ends = (
                    end + other.hop * (other is not world.default) for other, end in event.captured
                )
                self.end = max(self.end, *ends)

            def __enter__(self):
                self.outer, world.current = world.current, self

            def __exit__(self, *error):
                world.current = self.outer

        self.streams.append(Stream())
        return self.streams[-1]

    def _event(self, disable_timing=False):
        world = self

        class Event:
            ptr = len(world.events) + 1
            done = property(lambda self: self.time <= world.now)

            def record(self, stream):
                self.time = stream.end = world._begin(stream) + EVENT

            def synchronize(self):
                world.now = max(world.now, self.time) + HOST_CALL

        self.events.append(Event())
        return self.events[-1]

    def _record_all(self, context, event):
        self.events[event.value - 1].captured = [(stream, stream.end) for stream in self.streams]

    def _hold_all(self, context, event):
        event = self.events[event.value - 1]
        self.barrier, self.barriers = event.time, {}

    @contextlib.contextmanager
    def _record(self):
        self.recordings.append(
            recording := SimpleNamespace(activities=[], dropped=0, complete=True)
        )
        yield recording
        self.recordings.pop()

    def _kernel(self, name):
        def launch(grid, block, arguments):
            spin = arguments[0] / (1e6 * FULL_CLOCK) if name == stopwatch.SPIN_KERNEL else 0
            self.launch(70 * US if name == "evict_l2" else spin, name=name)
            if name == "evict_lasting":
                self.lasting.clear()

        return launch

    def _cupy(self):
        def clocks():
            self.synchronize()
            return np.array([self.clock(self.now)])

        attributes = {"ClockRate": 1e3 * FULL_CLOCK, "MultiProcessorCount": 1, "L2CacheSize": 16}
        device = SimpleNamespace(
            attributes=attributes, mem_info=(1, 1), pci_bus_id="", synchronize=self.synchronize
        )
        return SimpleNamespace(
            cuda=SimpleNamespace(
                Device=lambda: device,
                Event=self._event,
                Stream=self.stream,
                get_current_stream=lambda: self.current,
                get_elapsed_time=lambda start, stop: 1e3 * (stop.time - start.time),
            ),
            RawModule=lambda code: SimpleNamespace(get_function=self._kernel),
            zeros=lambda size, dtype: SimpleNamespace(nbytes=size, get=clocks),
            **dict.fromkeys(["uint64", "int64", "int32"], int),
        )
