"""Share independent jobs among the cores."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Sequence

_JOBS_PER_WORKER = 8  # fewer do not repay starting one
_MOST_WORKERS = 8


def run_all(jobs: Sequence[Callable[[], None]]) -> None:
    """Jobs must be safe to run twice, and must leave their results in files."""
    workers = 1
    # Forking hands over the whole history for free, but is only safe on Linux with no threads.
    if sys.platform == "linux" and threading.active_count() == 1:
        cores = len(os.sched_getaffinity(0))
        workers = max(1, min(cores, _MOST_WORKERS, len(jobs) // _JOBS_PER_WORKER))
    own, *shares = (jobs[start::workers] for start in range(workers))
    children = []
    for share in shares:
        children.append(
            multiprocessing.get_context("fork").Process(target=_help, args=(share,), daemon=True)
        )
        children[-1].start()
    _run(own)
    for child, share in zip(children, shares, strict=True):
        child.join()
        if child.exitcode:
            _run(share)  # raises the cause here, where it can be reported


def _run(jobs: Sequence[Callable[[], None]]) -> None:
    for job in jobs:
        job()


def _help(jobs: Sequence[Callable[[], None]]) -> None:
    try:
        _run(jobs)
    except (Exception, KeyboardInterrupt):
        sys.exit(1)
