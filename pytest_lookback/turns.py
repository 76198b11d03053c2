"""Keep xdist's other workers still while one of them measures."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


class Turns:
    """Any number of workers may run tests, or one may measure.

    All wait in one queue, or a stream of short tests would keep a measurement out for ever.
    """

    def __init__(self, folder: Path) -> None:
        self._queue, self._machine = (
            os.open(folder / f"lookback-{name}.lock", os.O_RDWR | os.O_CREAT, 0o600)
            for name in ("queue", "machine")
        )

    @contextlib.contextmanager
    def testing(self) -> Iterator[None]:
        self._take(fcntl.LOCK_SH)
        try:
            yield
        finally:
            fcntl.flock(self._machine, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def measuring(self) -> Iterator[None]:
        """Within `testing`."""
        self._take(fcntl.LOCK_EX)
        try:
            yield
        finally:
            self._take(fcntl.LOCK_SH)

    def _take(self, kind: int) -> None:
        fcntl.flock(self._machine, fcntl.LOCK_UN)  # the head of the queue may be waiting for it
        fcntl.flock(self._queue, fcntl.LOCK_EX)
        try:
            fcntl.flock(self._machine, kind)
        finally:
            fcntl.flock(self._queue, fcntl.LOCK_UN)
