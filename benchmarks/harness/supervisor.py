"""Run plans, each class in a process of its own, and replace one that a case kills or hangs.

`main` takes the suite's folder as its argument, and a plan on each line of its input:

    {"jobs": [...], "quick": bool, "peers": bool, "kernels": bool, "preload": [library, ...]}

A job names one case by `module`, `class`, `method` and `params` (as asv lists them), and has a
`timeout`. Each job gets a "case" event, in order and with its `number`, and then a "kernels" event
if it was timed on a GPU. "status" events come between them, and "end" after each plan.
"""

import contextlib
import itertools
import json
import os
import sys
from collections import deque
from collections.abc import Generator, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

from .backend import SweepError
from .format.stored import COPY_ROW, FLAGS_ROW, FLOPS_ROW, TRIED
from .messages import printable
from .pool import START_TIMEOUT, Event, Pool, Worker
from .probe import probe
from .profiling import ALIAS
from .worker import Job

MOST_TRACE_CRASHES = 3  # more than these are the profiler's fault, and each costs a new process
LONGEST_HELD = 60  # seconds of measuring that an interruption may lose


def _class_of(job: Job) -> tuple[str, str]:
    return job["module"], job["class"]


class _Sweep:
    def __init__(self, pool: Pool, plan: dict[str, Any]) -> None:
        self._pool = pool
        self._jobs = deque({**job, "number": n} for n, job in enumerate(plan["jobs"]))
        self._options = {key: value for key, value in plan.items() if key != "jobs"}
        # A plan without kernels wants nothing but times.
        self._in_full = plan.get("kernels", True)
        self._copy_cost: Any = None
        self._ceilings: Event | None = None
        self._trace_crashes = 0
        self._worker: Worker | None = None

    def run(self) -> Iterator[Event]:
        try:
            if self._jobs and self._in_full and probe().backend == "cuda":
                self._pool.preload(ALIAS)
            if self._jobs and self._options.get("peers"):
                yield from self._build_peers()
            while self._jobs:
                # A time is held back until its kernels have borne it out.
                held = yield from self._time_class()
                for job, case in held:
                    self._add_ceilings(case)
                    yield from self._with_kernels(job, case)
        finally:
            self._end_worker()
            self._pool.release()

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None

    def _new_worker(self, *modules: str) -> Worker:
        self._end_worker()
        self._worker = self._pool.take(modules)
        return self._worker

    def _build_peers(self) -> Iterator[Event]:
        """All at once and before any timing, in a process that may import every module."""
        jobs = list({_class_of(job): job for job in self._jobs}.values())
        events = self._new_worker(jobs[0]["module"]).ask("build_peers", START_TIMEOUT, jobs=jobs)
        yield from (event for event in events if event["event"] == "status")

    def _time_class(self) -> Generator[Event, None, list[tuple[Job, Event]]]:
        """As many of the next class's cases as one process may time. Gives those it holds back."""
        classes = [key for key, _ in itertools.groupby(self._jobs, _class_of)]
        worker = self._new_worker(*(module for module, _ in classes))
        if self._in_full and self._copy_cost is None:
            for event in worker.ask("copy_cost", START_TIMEOUT, quick=self._options.get("quick")):
                self._copy_cost = event["cost"]
        held: list[tuple[Job, Event]] = []
        deadline = perf_counter() + LONGEST_HELD
        while self._jobs and _class_of(self._jobs[0]) == classes[0]:
            case, done = self._time(worker, self._jobs[0])
            if done.get("again") == "unforked":
                self._pool.unforked.add(worker.module)
                self._pool.release()
            if done.get("again"):
                break
            job = self._jobs.popleft()
            job["traced"] = done.get("traced") and self._in_full
            if held or job["traced"] or self._needs_ceilings(case):
                held.append((job, case))
                yield {"event": "status", "text": f"{job['class']}({', '.join(job['params'])})"}
            else:
                yield case
            if worker.fault or done["last"] or (held and perf_counter() > deadline):
                break
        return held

    def _time(self, worker: Worker, job: Job) -> tuple[Event, Event]:
        """The "case" event, and the worker's "done", which is empty if it did not get that far."""
        arguments = {"job": job, "plan": self._options, "idle_workers": len(self._pool.idle)}
        events = {e["event"]: e for e in worker.ask("measure", job["timeout"], **arguments)}
        case, done = events.get("partial"), events.get("done", {})
        if case is None:
            case = {"values": {job["method"]: None}, "error": worker.fault, "notes": []}
        elif worker.fault:
            case["notes"].append(f"After {job['class']} was measured: {worker.fault}")
        if done and not done["usable"]:
            worker.fault = "its CUDA context is spoiled"
        values = case["values"]
        values[FLAGS_ROW] = TRIED + values.get(FLAGS_ROW, 0)
        if values.get(job["method"]) is not None and self._copy_cost:
            values[COPY_ROW] = self._copy_cost
        case |= {"event": "case", "number": job["number"], "versions": done.get("versions", {})}
        return case, done

    def _needs_ceilings(self, case: Event) -> bool:
        return bool(case["values"].get(FLOPS_ROW) and self._in_full)

    def _add_ceilings(self, case: Event) -> None:
        if not self._needs_ceilings(case):
            return
        if self._ceilings is None:
            self._ceilings = self._measure_ceilings()
            case["notes"] += self._ceilings["notes"]
        case["values"] |= self._ceilings["rows"]

    def _measure_ceilings(self) -> Event:
        """In a process that no benchmark has changed."""
        try:
            with contextlib.closing(self._pool.take([str(__package__)])) as worker:
                for found in worker.ask("ceilings", START_TIMEOUT):
                    return found
                fault = worker.fault
        except SweepError as error:
            self._pool.release()
            fault = str(error)
        return {"rows": {}, "notes": [f"The roofline has no ceilings: {fault}"]}

    def _with_kernels(self, job: Job, case: Event) -> Iterator[Event]:
        """The profiler slows later launches, so it starts only after the last timed sample."""
        if not job["traced"]:
            yield case
            return
        trace = self._trace(job, max(case["values"][job["method"]]["samples"]))
        if trace.get("contradiction"):
            case["values"][job["method"]], case["error"] = None, trace["contradiction"]
            yield case
        else:
            yield case
            found = {"kernels": trace.get("kernels", {}), "notes": trace["notes"]}
            yield {"event": "kernels", "number": job["number"], **found}

    def _trace(self, job: Job, longest: float) -> Event:
        if self._trace_crashes >= MOST_TRACE_CRASHES:
            return {"notes": ["No more kernels were recorded, as the profiler kept crashing"]}
        worker = self._worker
        if worker is None or worker.fault:
            worker = self._new_worker(job["module"])
        for trace in worker.ask("trace", job["timeout"], job=job, longest=longest):
            if not trace["usable"]:
                worker.fault = "its CUDA context is spoiled"
                self._trace_crashes += 1
            return trace
        self._trace_crashes += 1
        return {"notes": [f"No kernels were recorded in {job['class']}: {worker.fault}"]}


def main() -> None:
    output, plans = os.fdopen(os.dup(1), "w", buffering=1), os.fdopen(os.dup(0))
    # Nothing that is imported here, or in a worker, may write an event or read a plan.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.environ["LOOKBACK_BUILD"] = "native"  # a debug build must not get into a history

    def emit(event: Event) -> None:
        texts = {key: printable(event[key]) for key in ("text", "error") if key in event}
        notes = {"notes": list(map(printable, event["notes"]))} if "notes" in event else {}
        errors = {row: printable(text) for row, text in event.get("errors", {}).items()}
        print(json.dumps(event | texts | notes | {"errors": errors}), file=output)

    pool = Pool(Path(sys.argv[1]))
    try:
        for plan in map(json.loads, plans):
            for library in plan.get("preload", ()):
                pool.preload(library)
            for event in _Sweep(pool, plan).run():
                emit(event)
            emit({"event": "end"})
    except SweepError as error:
        emit({"event": "fatal", "text": str(error)})
    os._exit(0)  # taking PyTorch down in good order takes a second
