import itertools
import sys
from contextlib import nullcontext
from ctypes import c_char
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from primitives import profiler
from primitives.profiler import (
    Activity,
    counters,
    cupti_calls,
    cupti_source,
    gpus,
    kernel_profiler,
    recording,
)
from primitives.profiler.cupti_listener import listener


@pytest.fixture(autouse=True)
def fresh_profiler():
    yield
    profiler.disable()
    kernel_profiler.state.__init__()
    assert recording.recorder.source is None, "a recording was left open"


class MadeUpGpu:
    """A source of records. Work finishes, and can be delivered, when something synchronises."""

    blind_spot = ""

    def __init__(self):
        self.deliver, self.starts, self.error = None, 0, None
        self._running, self._finished = [], []
        self._launches, self._now = itertools.count(1), 10**18

    def run(self, name, milliseconds=1.0, kind="kernel", **fields):
        fields = {"device": 0, "stream": 7, "launch": self.mark(), **fields}
        duration = round(milliseconds * 1e6)
        if self.deliver:
            self._running.append(
                Activity(kind, name, start_ns=self._now, duration_ns=duration, **fields)
            )
        self._now += duration + 1000

    def run_graph(self, *names):
        launch = self.mark()
        for name in names:
            self.run(name, launch=launch, in_graph=True)

    def synchronize(self):
        if self.error:
            raise self.error
        self._finished, self._running = self._finished + self._running, []

    def open(self, deliver):
        self.deliver, self.starts = deliver, self.starts + 1
        return self

    def mark(self):
        return next(self._launches)

    def flush(self):
        finished, self._finished = self._finished, []
        self.deliver(finished, 0)
        return not self._running

    def look_up_local_memory(self, on):
        self.looking_up = on

    def stop(self, detach):
        self.deliver, self._running = None, []


@pytest.fixture
def made_up(monkeypatch):
    gpu = MadeUpGpu()
    monkeypatch.setattr(recording, "open_source", gpu.open)
    monkeypatch.setattr(gpus, "synchronize", gpu.synchronize)
    monkeypatch.setattr(recording.recorder, "_saw_graph", False)  # a made-up graph must not last
    yield gpu
    profiler.disable()


@pytest.fixture
def cupti(cupy):
    return pytest.importorskip("cupti.cupti", reason="cupti-python is not installed")


class Library:
    """Every function succeeds, but for those in `refusals`."""

    def __init__(self):
        self.refusals, self.called = {}, []

    def __getattr__(self, name):
        def function(*arguments):
            self.called.append(name)
            if name == "cuptiDeviceGetChipName":
                arguments[0]._obj.pChipName = b"GH100"
            return self.refusals.get(name, 0)

        return function


@pytest.fixture
def stand_in(monkeypatch):
    """For cupti-python and for the library under it."""
    module, library = MagicMock(), Library()
    monkeypatch.setitem(sys.modules, "cupti", SimpleNamespace(cupti=module))
    module.driver_api_trace_cbid.__members__ = {}
    monkeypatch.setattr(cupti_calls, "library", lambda: library)
    monkeypatch.setattr(
        counters, "Schedule", lambda *_: SimpleNamespace(names=0, config=(c_char * 1)())
    )
    monkeypatch.setattr(cupti_source.CuptiSource, "mark", lambda _: 0)
    monkeypatch.setattr(gpus, "multiprocessors", lambda: ["one"])
    monkeypatch.setattr(gpus, "current_device", int)
    monkeypatch.setattr(gpus, "primary_context", lambda *_, **__: nullcontext(1))
    monkeypatch.setattr(listener, "_names", {})
    monkeypatch.setattr(recording.recorder, "_saw_graph", False)
    yield SimpleNamespace(module=module, library=library)
    profiler.disable()
