"""Whether a thread has had to wait for a core."""

import time
from collections.abc import Callable

ALONE_SHARE = 1.1  # all threads' time over the calling one's, where no others are at work
CROWDED_SHARE = 0.2  # of its time, spent waiting
WINDOW_SECONDS = 0.05  # several of the scheduler's slices


def seconds_queued() -> float:
    """How long this thread has been ready to run and had no core, where Linux tells."""
    try:
        with open("/proc/thread-self/schedstat", "rb") as counts:
            return int(counts.read().split()[1]) / 1e9
    except OSError:
        return 0.0


class ThreadUsage:
    """This thread's share of its process's work, from now on."""

    def __init__(self) -> None:
        self._own, self._whole = time.thread_time(), time.process_time()

    @property
    def is_alone(self) -> bool:
        """No other thread of this process has been at work."""
        whole, own = time.process_time() - self._whole, time.thread_time() - self._own
        return whole < ALONE_SHARE * own


class Usage(ThreadUsage):
    """With its waits for a core."""

    def __init__(self) -> None:
        self._began, self._queued = time.perf_counter(), seconds_queued()
        super().__init__()

    def without_waits(self, seconds: float) -> float:
        """Of so many that have passed, those that were not lost to other programs."""
        own, is_alone = time.thread_time() - self._own, self.is_alone
        return (
            max(seconds - (seconds_queued() - self._queued), min(own, seconds))
            if is_alone
            else seconds
        )

    @property
    def is_crowded(self) -> bool:
        """Threads that wait for each other on one core can make a call a hundred times as long."""
        waited = seconds_queued() - self._queued
        return waited > CROWDED_SHARE * (time.perf_counter() - self._began) and not self.is_alone


def stays_crowded(call: Callable[[], object], seconds: float) -> bool:
    """Goes on calling until the scheduler has parted the threads, for this long at most."""
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline:
        usage, end = Usage(), time.perf_counter() + WINDOW_SECONDS
        while time.perf_counter() < end:
            call()
        if not usage.is_crowded:
            return False
    return True
