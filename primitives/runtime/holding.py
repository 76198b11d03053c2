"""Keeps memory from its owner's allocator until the GPU has done with it, without waiting.

One thread looks now and then. A callback from the driver would need the GIL, and could deadlock.
"""

import atexit
import sys
import threading
import time
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

from .device import Device, Marker

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 1.0  # seconds; a graph may live as long as the program

_arrivals: SimpleQueue[tuple[Device, Marker, Any] | None] = SimpleQueue()


def hold(device: Device, marker: Marker, owners: Any) -> None:
    """Keeps a reference to `owners` until `marker` is reached. `__del__` may call this."""
    if not sys.is_finalizing() and not marker.is_reached():
        _start()
        _arrivals.put((device, marker, owners))


@cache
def _start() -> None:
    thread = threading.Thread(target=_watch, name="lookback-holding", daemon=True)
    thread.start()
    # It must not be inside the driver when the interpreter ends.
    atexit.register(thread.join)
    atexit.register(_arrivals.put, None)


def _watch() -> None:
    held: list[Any] = []
    pause = _SHORTEST_PAUSE
    while True:
        try:
            held.append(_arrivals.get(timeout=pause if held else None))
            time.sleep(pause := _SHORTEST_PAUSE)  # a burst of calls then wakes it only once
            while not _arrivals.empty():
                held.append(_arrivals.get())
        except Empty:
            pause = min(2 * pause, _LONGEST_PAUSE)
        if None in held:
            return
        for device in {entry[0] for entry in held}:
            with device.beside_captures():
                held = [entry for entry in held if entry[0] is not device or _is_needed(entry[1])]


def _is_needed(marker: Marker) -> bool:
    try:
        return not marker.is_reached()
    except RuntimeError:  # the context has failed, and runs nothing more
        return False
