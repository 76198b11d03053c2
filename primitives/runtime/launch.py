"""Runs a plan's launches on the right stream, with the scratch memory they need."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import ArgumentValueError
from .device import Device, Kernel, Launch, Launcher, Sizes
from .faults import Faults, is_alarmed, raise_found, record_address
from .holding import hold
from .host import allocator
from .layout import Layout
from .scratch import with_slots, workspace_for
from .shapes import SECTOR_BYTES
from .views import View

_loaded: WeakKeyDictionary[Device, set[Kernel]] = WeakKeyDictionary()


class Plan:
    """The launches for one set of layouts. Its first use builds its kernels."""

    def __init__(
        self,
        device: Device,
        launches: Sequence[Launch],
        slot_bytes: int = 0,
        scratch_bytes: int = 0,
    ) -> None:
        self.device = device
        self.launches = launches
        self._launchers: list[Launcher] = []
        self._faults: Faults | None = None
        self._prepared: dict[Faults | None, list[Launcher]] = {}  # which its copies share
        self._slot_bytes = slot_bytes
        self._scratch_bytes = -(-scratch_bytes // 256) * 256
        # Passed at launch, in the place after the last array.
        self.count: int | Sizes | None = None
        self._in_storage = False

    def _with(self, field: str, value: Any) -> "Plan":
        other = object.__new__(Plan)  # `copy` would take longer than the rest of a call
        other.__dict__ = {**self.__dict__, field: value}
        return other

    def counting(self, count: int | Sizes | None) -> "Plan":
        """With None, the caller of `queue` passes the count after the addresses."""
        return self._with("count", count)

    def resized(self) -> "Plan":
        """The same with the `Sizes` that it is counting written into its launches."""
        assert isinstance(self.count, tuple)
        other, launches = self.counting(None), [each.resized(self.count) for each in self.launches]
        other.launches, other._launchers, other._prepared = launches, [], {}
        return other

    def reporting(self, faults: Faults) -> "Plan":
        """The same with a record, in which its kernels can report these."""
        other = self._with("_faults", faults)
        other._load()
        return other

    def _load(self) -> list[Launcher]:
        faults, launches = self._faults, self.launches
        if faults not in self._prepared:
            if faults:
                fault = record_address(self.device, faults)
                launches = [replace(launch, fault=fault) for launch in launches]
            self._prepared[faults] = _prepare(self.device, launches)
        self._launchers = self._prepared[faults]
        return self._launchers

    def in_storage(self) -> "Plan":
        """The same for a caller who gives the slots' memory, as one more array after the first."""
        return self._with("_in_storage", True)

    @property
    def scratch_bytes(self) -> int:
        return self._scratch_bytes

    @property
    def storage_bytes(self) -> int:
        """What that array must hold, with room to align it."""
        return self._slot_bytes and self._slot_bytes + SECTOR_BYTES

    @property
    def only_launcher(self) -> Launcher | None:
        """Stands for `queue` where the plan is one launch. It is given no scratch, slots or tag."""
        needs_more = self._scratch_bytes or self._in_storage or self.count is not None
        if needs_more or len(self.launches) != 1:
            return None
        (launcher,) = self._load()
        if self._slot_bytes:
            return with_slots(self.device, launcher, self._slot_bytes, self.queue)
        return launcher

    def run(self, *views: View | None) -> None:
        """The views become `Call::array`, in this order."""
        device = self.device
        if not device.is_current():
            with device.activated():
                return self.run(*views)
        arrays = [view.ptr if view else 0 for view in views]
        stream, producers, _ = _choose_stream(device, views)
        for producer in producers:
            device.order(producer, stream)
        self.queue(stream, arrays)
        # Or a producer could overwrite, free or read an array while we still use it.
        for producer in producers:
            device.order(stream, producer)
        # Other libraries' allocators know nothing of this stream.
        if foreign := [view.array for view in views if view and not view.library]:
            _hold_during(device, stream, foreign)

    def queue(self, stream: int, arrays: list[Any]) -> None:
        """For the arrays' addresses, with the device current."""
        device, launchers = self.device, self._launchers or self._load()
        if self.count is not None:
            arrays = [*arrays, self.count]
        if self._in_storage:
            first, storage, *others = arrays
            slots = -(-storage // SECTOR_BYTES) * SECTOR_BYTES
            self._queue_afresh(stream, [first, *others], 0, slots)
        elif not (self._slot_bytes or self._scratch_bytes):
            for launcher in launchers:
                launcher(stream, arrays, 0, 0, 0)
        elif device.is_capturing(stream):
            # A replay repeats the tags, so the graph clears slots of its own each time.
            with device.graph_memory(self._scratch_bytes + self._slot_bytes, stream) as scratch:
                self._queue_afresh(stream, arrays, scratch, scratch + self._scratch_bytes)
        else:
            space = workspace_for(device, stream)
            tag = space.reserve(self._scratch_bytes, self._slot_bytes, len(launchers))
            for launcher in launchers:
                launcher(stream, arrays, space.scratch, space.slots, tag)
                tag += 1
            if space.last_use:
                space.last_use.record(stream)

    def _queue_afresh(self, stream: int, arrays: list[int], scratch: int, slots: int) -> None:
        if self._slot_bytes:
            self.device.zero(slots, self._slot_bytes, stream)
        for tag, launcher in enumerate(self._launchers, 1):
            launcher(stream, arrays, scratch, slots, tag)

    def run_for_host(
        self, layout: Layout, missing: str, *views: View | None, after: Sequence[View] = ()
    ) -> np.ndarray:
        """Runs with one more array before `after`, of this layout, and waits for its contents."""
        device = self.device
        with device.activated():
            stream, _, library = _choose_stream(device, [*views, *after])
            if device.is_capturing(stream):
                raise ArgumentValueError(
                    f"{missing} is None, but must be an array while a CUDA graph is being "
                    "captured, because returning the result would synchronise"
                )
            buffer, address = host_result(device, layout)
            self.run(*views, View(buffer, layout, address, library or "host"), *after)
            wait_for_result(device, stream)
        return buffer.copy()


def wait_for_result(device: Device, stream: int) -> None:
    """A result that came of bad input is not to be returned."""
    device.synchronize(stream)
    if is_alarmed():
        raise_found()


def raise_earlier_faults(views: Sequence[View | None]) -> None:
    """For a call on these arrays, once an alarm is set."""
    device = next(filter(None, views)).layout.device
    if device and all(view.layout.device is device for view in views if view):
        with device.activated():
            stream = _choose_stream(device, views)[0]
            if not device.is_capturing(stream):
                device.synchronize(stream)  # or work that is still running would report again
    raise_found()


def _hold_during(device: Device, stream: int, owners: Any) -> None:
    """Until the work that `stream` holds now has ended, or can no longer be replayed."""
    if device.is_capturing(stream):
        return hold(device, device.graph_end(stream), owners)
    event = device.event()
    event.record(stream)
    hold(device, event, owners)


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
    launchers = [device.prepare_resizing(x) if x.resize else device.prepare(x) for x in launches]
    loaded.update(new)
    return [
        _on_scratch(launcher, launch.in_scratch) if launch.in_scratch else launcher
        for launcher, launch in zip(launchers, launches, strict=True)
    ]


def _on_scratch(launcher: Launcher, offsets: Sequence[int]) -> Launcher:
    def run(stream: int, arrays: list[int], scratch: int, slots: int, tag: int) -> None:
        launcher(stream, [scratch + offset for offset in offsets], scratch, slots, tag)

    return run


class _Results(threading.local):
    def __init__(self) -> None:
        self.buffers: dict[Device, tuple[np.ndarray, int]] = {}


_results = _Results()


def host_result(device: Device, layout: Layout) -> tuple[np.ndarray, int]:
    """A dense array that kernels can write, and its address. This thread's next call reuses it."""
    buffers = _results.buffers
    if device not in buffers or len(buffers[device][0]) < layout.nbytes:
        buffer = device.host_buffer(max(layout.nbytes, 256))
        buffers[device] = buffer, buffer.ctypes.data
    buffer, address = buffers[device]
    return np.ndarray(layout.shape, layout.dtype, buffer), address


def _choose_stream(device: Device, given: Sequence[View | None]) -> tuple[int, list[int], str]:
    """The stream to work on, the others that produced these arrays, and their one library."""
    views = list(filter(None, given))
    library, stream = views[0].library, views[0].stream
    others: list[Any] = []
    for view in views:  # all() with a generator is slower, and every call comes here
        if view.library != library:
            library = ""
        if view.stream not in (stream, None):
            others.append(view.stream)
    if library and stream is not None:
        return stream, others, library
    own = device.current_stream()
    streams = list(dict.fromkeys([own, *(v.stream for v in views if v.stream is not None)]))
    # A capture cannot wait for work outside it, and work outside it would not be replayed.
    chosen, *producers = [stream for stream in streams if device.is_capturing(stream)] or streams
    return chosen, producers, library


def new_array(layout: Layout, *inputs: View | None) -> tuple[Any, View]:
    """An output for these inputs, which leaves their choice of stream as it is."""
    device = layout.device
    if device is None:
        array: Any = allocator(layout)()
        return array, View(array, layout)
    stream, _, library = _choose_stream(device, inputs)
    # The array is CuPy's, and its owner will read and free it on CuPy's stream. As its producer,
    # that stream is ordered both ways with the call's. A capture can be ordered with neither.
    home, capturing = device.current_stream(), device.is_capturing(stream)
    if home != stream and (capturing or device.is_capturing(home)):
        home = stream
    array, ptr = device.empty(layout.shape, layout.strides, layout.dtype, home)
    if capturing:
        _hold_during(device, stream, array)
    return array, View(array, layout, ptr, library or "cupy", home)
