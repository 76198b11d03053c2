"""Runs a plan's launches on the right stream, with the scratch memory they need."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import ArgumentValueError
from .device import Device, Kernel, Launch, Launcher
from .layout import Layout
from .scratch import workspace_for
from .views import View

_loaded: WeakKeyDictionary[Device, set[Kernel]] = WeakKeyDictionary()


class Plan:
    """The launches for one set of layouts. Making one builds its kernels."""

    def __init__(
        self,
        device: Device,
        launches: Sequence[Launch],
        slot_bytes: int = 0,
        scratch_bytes: int = 0,
    ) -> None:
        self.device = device
        self._launchers = _prepare(device, launches)
        self._slot_bytes = slot_bytes
        self._scratch_bytes = -(-scratch_bytes // 256) * 256

    def run(self, *views: View | None) -> None:
        """The views become `Call::array`, in this order."""
        device = self.device
        if not device.is_current():
            with device.activated():
                return self.run(*views)
        arrays = [view.ptr if view else 0 for view in views]
        stream, producers, _ = _choose_stream(device, views)
        if not producers:
            return self.queue(stream, arrays)
        for producer in producers:
            device.order(producer, stream)
        self.queue(stream, arrays)
        # Or a producer could overwrite, free or read an array while we still use it.
        for producer in producers:
            device.order(stream, producer)

    def queue(self, stream: int, arrays: list[int]) -> None:
        """For the arrays' addresses, with the device current."""
        device, launchers = self.device, self._launchers
        if not (self._slot_bytes or self._scratch_bytes):
            for launcher in launchers:
                launcher(stream, arrays, 0, 0, 0)
        elif device.is_capturing(stream):
            # A replay repeats the tags, so the graph clears slots of its own each time.
            with device.graph_memory(self._scratch_bytes + self._slot_bytes, stream) as scratch:
                slots = scratch + self._scratch_bytes
                if self._slot_bytes:
                    device.zero(slots, self._slot_bytes, stream)
                for tag, launcher in enumerate(launchers, 1):
                    launcher(stream, arrays, scratch, slots, tag)
        else:
            space = workspace_for(device, stream)
            first = space.reserve(self._scratch_bytes, self._slot_bytes, len(launchers))
            for tag, launcher in enumerate(launchers, first):
                launcher(stream, arrays, space.scratch, space.slots, tag)

    def run_for_host(self, layout: Layout, missing: str, *views: View | None) -> np.ndarray:
        """Runs with one more array, of this dense layout, and waits for its contents."""
        device = self.device
        with device.activated():
            stream, _, library = _choose_stream(device, views)
            if device.is_capturing(stream):
                raise ArgumentValueError(
                    f"{missing} is None, but must be an array while a CUDA graph is being "
                    "captured, because returning the result would synchronise"
                )
            buffer = _results.buffer(device, layout.nbytes)
            self.run(*views, View(buffer, layout, buffer.ctypes.data, library))
            device.synchronize(stream)
        return buffer.view(layout.dtype).reshape(layout.shape).copy()


def _prepare(device: Device, launches: Sequence[Launch]) -> list[Launcher]:
    """Builds side by side the kernels that the device has not loaded yet."""
    loaded = _loaded.setdefault(device, set())
    new = {launch.kernel: launch for launch in launches if launch.kernel not in loaded}
    if len(new) > 1:
        with ThreadPoolExecutor() as pool:
            # In the caller's context, so that a build counts towards the timer that waits for it.
            builds = [pool.submit(copy_context().run, device.prepare, x) for x in new.values()]
        for build in builds:
            build.result()
    launchers = [device.prepare(launch) for launch in launches]
    loaded.update(new)
    return launchers


class _Results(threading.local):
    def __init__(self) -> None:
        self._buffers: dict[Device, np.ndarray] = {}

    def buffer(self, device: Device, size: int) -> np.ndarray:
        if device not in self._buffers or len(self._buffers[device]) < size:
            self._buffers[device] = device.host_buffer(max(size, 256))
        return self._buffers[device][:size]


_results = _Results()


def _choose_stream(device: Device, given: Sequence[View | None]) -> tuple[int, list[int], str]:
    """The stream to work on, the others that produced these arrays, and their one library."""
    views = list(filter(None, given))
    library, stream = views[0].library, views[0].stream
    for view in views:  # all() with a generator is slower, and every call comes here
        if view.library != library:
            library = ""
    if library and stream is not None:
        return stream, [], library
    own = device.current_stream()
    streams = list(dict.fromkeys([own, *(v.stream for v in views if v.stream is not None)]))
    # A capture cannot wait for work outside it, and work outside it would not be replayed.
    chosen, *producers = [stream for stream in streams if device.is_capturing(stream)] or streams
    return chosen, producers, library


def new_array(layout: Layout, *inputs: View | None) -> tuple[Any, View]:
    """An output for these inputs, which leaves their choice of stream as it is."""
    device = layout.device
    if device is None:
        memory = np.empty(layout.size, layout.dtype)
        array: Any = np.ndarray(layout.shape, layout.dtype, memory, 0, layout.strides)
        return array, View(array, layout)
    stream, _, library = _choose_stream(device, inputs)
    array, ptr = device.empty(layout.shape, layout.strides, layout.dtype, stream)
    return array, View(array, layout, ptr, library, stream)
