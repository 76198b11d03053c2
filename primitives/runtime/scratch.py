"""Scratch memory, kept from call to call for each thread, device and stream."""

import threading
import weakref
from collections.abc import Callable

from .device import Device, Launcher, Memory
from .holding import hold

_STREAMS_KEPT = 16
LAST_TAG = 2**32 - 1


class Workspace:
    """Two buffers that only grow: plain scratch, and the slots of include/grid/slots.cuh.

    Any stream but the default one may be destroyed with work in flight, and its handle given to a
    new one, to which CuPy's pool would offer this memory. So `last_use` is recorded after each
    call there, and the memory is held until then.
    """

    def __init__(self, device: Device, stream: int) -> None:
        self._device, self._stream = device, stream
        self._scratch: Memory | None = None
        self._slots: Memory | None = None
        self.scratch = self.scratch_bytes = self.slots = self.slot_bytes = 0
        self.tag = 0  # the last that was given out
        self.last_use = device.event() if stream else None

    def __del__(self) -> None:
        self._let_go(self._scratch, self._slots)

    def _let_go(self, *memory: Memory | None) -> None:
        if self.last_use and any(memory):
            hold(self._device, self.last_use, memory)

    def reserve(self, scratch_bytes: int, slot_bytes: int, tags: int) -> int:
        """Makes room, and returns the first of `tags` tags that no slot bears yet."""
        if scratch_bytes > self.scratch_bytes:
            self._let_go(self._scratch)
            self._scratch, self.scratch_bytes = None, 0
            self._scratch = self._allocate(scratch_bytes)
            self.scratch, self.scratch_bytes = self._scratch.ptr, scratch_bytes
        if slot_bytes > self.slot_bytes or self.tag + tags > LAST_TAG:
            self._let_go(self._slots)
            self._slots, self.slot_bytes = None, 0
            self._slots = self._allocate(slot_bytes)
            self._device.zero(self._slots.ptr, slot_bytes, self._stream)
            self.slots, self.slot_bytes, self.tag = self._slots.ptr, slot_bytes, 0
        self.tag += tags
        return self.tag - tags + 1

    def _allocate(self, size: int) -> Memory:
        try:
            return self._device.allocate(size, self._stream)
        except MemoryError:
            release_scratch()
        return self._device.allocate(size, self._stream)


class _Shelf:
    """One thread's workspaces. They go when it ends."""

    def __init__(self) -> None:
        self.workspaces: dict[tuple[Device, int], Workspace] = {}
        with _lock:
            _shelves.add(self)


class _Local(threading.local):
    def __init__(self) -> None:
        self.shelf = _Shelf()


_lock = threading.Lock()
_shelves: weakref.WeakSet[_Shelf] = weakref.WeakSet()
_local = _Local()


def workspace_for(device: Device, stream: int) -> Workspace:
    """Hold on to the result until the launches are queued: it keeps the memory."""
    shelf = _local.shelf.workspaces
    workspace = shelf.get(key := (device, stream and device.stream_id(stream)))
    if workspace is None:
        with _lock:
            if len(shelf) >= _STREAMS_KEPT:
                del shelf[next(iter(shelf))]
            workspace = shelf[key] = Workspace(device, stream)
    return workspace


def with_slots(
    device: Device, launcher: Launcher, slot_bytes: int, otherwise: Callable[[int, list[int]], None]
) -> Launcher:
    """A short cut for the default stream, which cannot be captured, once it has slots enough."""
    key = device, 0

    def run(stream: int, arrays: list[int], scratch: int, slots: int, tag: int) -> None:
        space = None if stream else _local.shelf.workspaces.get(key)
        if not space or space.slot_bytes < slot_bytes or space.tag >= LAST_TAG:
            return otherwise(stream, arrays)
        space.tag += 1
        launcher(stream, arrays, 0, space.slots, space.tag)

    return run


def scratch_bytes(device: Device | None = None) -> int:
    """The device memory that the primitives hold between calls, over all threads and streams."""
    with _lock:
        held = [item for shelf in _shelves for item in shelf.workspaces.items()]
    return sum(w.scratch_bytes + w.slot_bytes for (on, _), w in held if device in (None, on))


def release_scratch() -> None:
    """Returns that memory to CuPy's pool. Work in flight and captured graphs are not affected."""
    with _lock:
        for shelf in _shelves:
            shelf.workspaces.clear()
