"""The process that holds the CUDA context: reads a plan, measures its cases, prints events."""

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import asdict
from typing import Any

from .backend import SweepError, open_backend
from .benchmark import Benchmark
from .case import Outcome, describe, measure_case, stored
from .host import Host
from .names import COPY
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
    for job in plan["jobs"]:
        try:
            cls = _find_class(job)
        except Exception as error:
            emit("partial", **asdict(Outcome({job["method"]: None}, describe(error))))
        else:
            params = combinations(cls.params)[job["index"]]
            for outcome in measure_case(cls, params, backend, quick=quick, peers=peers):
                if outcome.values.get(job["method"]) is not None:
                    outcome.values[COPY] = copy
                emit("partial", **asdict(outcome))
        try:
            backend.synchronize()
            backend.tidy()
        except Exception:
            # A bad access spoils the context for good. The supervisor starts a new process.
            emit("done", last=True)
            return
        emit("done", last=False)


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
