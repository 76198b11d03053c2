"""The process that holds the CUDA context: reads a plan, measures its cases, prints events."""

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import asdict
from typing import Any, cast

from .backend import SweepError, open_backend
from .benchmark import Benchmark
from .case import Outcome, describe, measure_case, stored, trace_case
from .format.stored import COPY_ROW
from .gpu import Gpu
from .host import Host
from .rows import combinations
from .sampling import FULL, QUICK

Emit = Callable[..., None]


def work(plan: dict[str, Any], emit: Emit) -> None:
    quick, peers = plan.get("quick", False), plan.get("peers", False)
    backend = open_backend()
    if peers:
        _build_peers(plan["jobs"], backend, emit)
    copy = stored(backend.copy_cost(QUICK if quick else FULL))
    emit("ready")
    # The profiler slows later launches, so it starts only after the last timed sample.
    traces = list(plan["traces"])
    for job in plan["jobs"]:
        traced = False
        try:
            cls = _find_class(job)
        except Exception as error:
            emit("partial", **asdict(Outcome({job["method"]: None}, describe(error))))
        else:
            params = combinations(cls.params)[job["index"]]
            for outcome in measure_case(cls, params, backend, quick=quick, peers=peers):
                if timed := outcome.values.get(job["method"]) is not None:
                    outcome.values[COPY_ROW] = copy
                emit("partial", **asdict(outcome))
            traced = timed and backend.on_gpu and cls.record_kernels and plan.get("kernels", True)
        usable = _recover(backend)
        emit("done", last=not usable, traced=traced)
        if not usable:
            return
        traces += [job] if traced else []
    for job in traces:
        cls = _find_class(job)
        kernels, notes = trace_case(cls, combinations(cls.params)[job["index"]], cast(Gpu, backend))
        usable = _recover(backend)
        emit("kernels", kernels=kernels, notes=notes, last=not usable)
        if not usable:
            return


def _recover(backend: Host) -> bool:
    """A bad access spoils the context for good. The supervisor then starts a new process."""
    try:
        backend.synchronize()
        backend.tidy()
    except Exception:
        return False
    return True


def _find_class(job: dict[str, Any]) -> type[Benchmark]:
    return getattr(importlib.import_module(job["module"]), job["class"])


def _build_peers(jobs: list[dict[str, Any]], backend: Host, emit: Emit) -> None:
    builds = []
    for job in {(job["module"], job["class"]): job for job in jobs}.values():
        with contextlib.suppress(Exception):  # it fails again, and is reported, with its case
            builds += _find_class(job)._build_peers(backend)
    while pending := wait(builds, timeout=1).not_done:
        emit("status", text=f"compiling peers, {len(pending)} left")


def main() -> None:
    # Whatever a benchmark prints goes to stderr, and cannot be taken for an event.
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def emit(event: str, **fields: Any) -> None:
        print(json.dumps({"event": event, **fields}), file=events, flush=True)

    try:
        work(json.load(sys.stdin), emit)
    except SweepError as error:
        emit("fatal", text=str(error))


if __name__ == "__main__":
    main()
