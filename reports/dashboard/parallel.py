"""Share independent jobs among the cores."""

import contextlib
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

_JOBS_PER_WORKER = 8  # fewer do not repay starting one
_MOST_WORKERS = 16


def run_all(jobs: Sequence[Callable[[], None]]) -> None:
    """Jobs must be safe to run twice, and must leave their results in files."""
    workers = max(1, min(_cores(), _MOST_WORKERS, len(jobs) // _JOBS_PER_WORKER))
    own, *shares = (jobs[start::workers] for start in range(workers))
    with contextlib.ExitStack() as stack:
        for share in shares:
            stack.enter_context(meanwhile(share))
        _run(own)


@contextlib.contextmanager
def meanwhile(jobs: Sequence[Callable[[], None]]) -> Iterator[None]:
    """They are done by the end of the block, on another core if there is one."""
    child = None
    if _cores() > 1:
        child = multiprocessing.get_context("fork").Process(target=_help, args=(jobs,), daemon=True)
        child.start()
    yield
    if child:
        child.join()
    if child is None or child.exitcode:
        _run(jobs)  # raises the cause here, where it can be reported


def _cores() -> int:
    # Forking hands over the whole history for free, but is only safe on Linux with no threads.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    return len(os.sched_getaffinity(0)) if can_fork else 1


def _run(jobs: Sequence[Callable[[], None]]) -> None:
    for job in jobs:
        job()


def _help(jobs: Sequence[Callable[[], None]]) -> None:
    try:
        _run(jobs)
    except (Exception, KeyboardInterrupt):
        sys.exit(1)
