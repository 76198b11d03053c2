"""Run plans, each class in a process of its own, and replace one that a case kills or hangs.

`main` takes the suite's folder as its argument, and a plan on each line of its input.
"""

import contextlib
import itertools
import json
import math
import os
import sys
from collections import deque
from collections.abc import Generator, Iterator
from pathlib import Path
from time import perf_counter

from ..case.tracing import Trace, longest_time
from ..errors import SweepError
from ..probe import probe
from ..record.case import Facts, Record, Value
from ..record.offer import Offer
from ..record.plain_data import rebuild
from ..sources import OWN_PRIMITIVES
from .events import CaseDone, End, Event, Fatal, Job, KernelsDone, Plan, Status, Turn, event_printer
from .pool import MOST_AT_ONCE, START_TIMEOUT, Pool, Worker
from .worker import Outcome

MOST_TRACE_CRASHES = 3  # more than these are the profiler's fault, and each costs a new process
LONGEST_HELD = 60  # seconds of measuring that an interruption may lose

Held = list[tuple[CaseDone, bool]]  # each with whether its kernels are to be recorded


class _Sweep:
    def __init__(self, pool: Pool, plan: Plan) -> None:
        self._pool, self._plan = pool, plan
        self._left = deque(enumerate(plan.jobs))
        self._yardsticks: Facts | None = None
        self._ceilings: dict[str, float] | None = None
        self._wants_yardsticks = plan.kernels and not plan.turns
        self._trace_crashes = 0
        self._to_profile: list[int] = []  # jobs on the host, whose times need not wait for that
        self._worker: Worker | None = None

    def run(self) -> Iterator[Event]:
        try:
            yield from self._turn(0, together=True)
            if self._left and self._plan.kernels and probe().backend == "cuda":
                self._pool.preload(OWN_PRIMITIVES)
            if self._left and self._plan.peers:
                yield from self._build_peers()
            while self._left:
                # A time is held back until its kernels have borne it out.
                held = yield from self._time_class()
                for case, traced in held:
                    yield from self._turn(held[-1][0].number)
                    self._add_ceilings(case.record)
                    yield from self._with_kernels(case) if traced else [case]
                yield from self._profiles()
                yield from self._turn(len(self._plan.jobs) - len(self._left), together=True)
        finally:
            self._end_worker()
            self._pool.release()

    def _turn(self, number: int, together: bool = False) -> list[Event]:
        return [Turn(number, together)] if self._plan.turns else []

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
        jobs = list({job.owner: job for job in self._plan.jobs}.values())
        answers = self._new_worker(jobs[0].module).ask("build_peers", START_TIMEOUT, jobs)
        yield from (answer for answer in answers if isinstance(answer, Status))

    def _time_class(self) -> Generator[Event, None, Held]:
        """As many of the next class's cases as one process may time. Gives those it holds back."""
        owners = [owner for owner, _ in itertools.groupby(job.owner for _, job in self._left)]
        worker = self._new_worker(*(module for module, _ in owners))
        if self._wants_yardsticks and self._yardsticks is None:
            self._yardsticks = worker.call("yardsticks", START_TIMEOUT, self._plan.quick)
        held: Held = []
        deadline = perf_counter() + LONGEST_HELD
        while self._left and self._left[0][1].owner == owners[0]:
            number, job = self._left[0]
            yield from self._turn(number, together=True)
            record, outcome = yield from self._time(worker, number, job)
            if outcome.needs_own_imports:
                self._pool.unforked.add(worker.module)
                self._pool.release()
                break
            self._left.popleft()
            case = CaseDone(number, record, outcome.versions)
            traced = outcome.has_kernels and self._plan.kernels
            self._to_profile += [number] * (outcome.has_profile and self._plan.kernels)
            if held or traced or self._needs_ceilings(record):
                held.append((case, traced))
                yield Status(f"{job.class_name}({', '.join(job.params)})")
            else:
                yield case
            if worker.fault or outcome.is_last or (held and perf_counter() > deadline):
                break
        return held

    def _time(
        self, worker: Worker, number: int, job: Job
    ) -> Generator[Event, None, tuple[Record, Outcome]]:
        record, outcome = None, Outcome()
        # The other commit's workers are no strangers on the GPU either.
        ours = len(self._pool.idle) + self._plan.turns * MOST_AT_ONCE
        for answer in worker.ask("measure", job.timeout, job, self._plan, ours):
            if isinstance(answer, Turn):
                with worker.standing_by(turn := Turn(number, offer=answer.offer)):
                    yield turn
            elif isinstance(answer, Record):
                record = answer
            else:
                outcome = answer
        self._pool.slow_imports += outcome.slow_imports
        if record is None:
            record = Record.failure(job.tag, worker.fault)
        elif worker.fault:
            record.notes.append(f"After {job.class_name} was measured: {worker.fault}")
        if not outcome.usable:
            worker.fault = "its CUDA context is spoiled"
        if record.main.measured and self._yardsticks:
            record.facts = record.facts.with_yardsticks(self._yardsticks)
        return record, outcome

    def _needs_ceilings(self, record: Record) -> bool:
        return bool(record.facts.amounts.get("flops") and self._wants_yardsticks)

    def _add_ceilings(self, record: Record) -> None:
        if not self._needs_ceilings(record):
            return
        if self._ceilings is None:
            self._ceilings, notes = self._measure_ceilings()
            record.notes += notes
        record.facts.ceilings = self._ceilings

    def _measure_ceilings(self) -> tuple[dict[str, float], list[str]]:
        """In a process that no benchmark has changed."""
        try:
            with contextlib.closing(self._pool.take([str(__package__)])) as worker:
                if found := worker.call("ceilings", START_TIMEOUT):
                    return found
                fault = worker.fault
        except SweepError as error:
            self._pool.release()
            fault = str(error)
        return {}, [f"The roofline has no ceilings: {fault}"]

    def _with_kernels(self, case: CaseDone) -> Iterator[Event]:
        """The profiler slows later launches, so it starts only after the last timed sample."""
        trace = self._trace(self._plan.jobs[case.number], longest_time(case.record))
        if trace.contradiction:
            case.record.series = {case.record.tag: Value.failure(trace.contradiction)}
            yield case
        else:
            yield case
            yield KernelsDone(case.number, trace.kernels, trace.notes)

    def _profiles(self) -> Iterator[Event]:
        numbers, self._to_profile = self._to_profile, []
        for number in numbers:
            yield from self._turn(numbers[-1])
            trace = self._trace(self._plan.jobs[number], math.inf)
            yield KernelsDone(number, trace.kernels, trace.notes)

    def _trace(self, job: Job, longest: float) -> Trace:
        if self._trace_crashes >= MOST_TRACE_CRASHES:
            return Trace(notes=["No more kernels were recorded, as the profiler kept crashing"])
        worker = self._worker
        if worker is None or worker.fault:
            worker = self._new_worker(job.module)
        trace, usable = worker.call("trace", job.timeout, job, longest) or (None, False)
        self._trace_crashes += not usable
        if trace is None:
            return Trace(notes=[f"No kernels were recorded in {job.class_name}: {worker.fault}"])
        if not usable:
            worker.fault = "its CUDA context is spoiled"
        return trace


def main() -> None:
    # Nothing that is imported here, or in a worker, may write an event or read a plan.
    emit, plans = event_printer(), os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.environ["LOOKBACK_BUILD"] = "native"  # a debug build must not get into a history
    pool = Pool(Path(sys.argv[1]))
    try:
        for line in plans:
            plan = rebuild(Plan, json.loads(line))
            for library in plan.preload:
                pool.preload(library)
            for event in _Sweep(pool, plan).run():
                emit(event)
                if isinstance(event, Turn):
                    event.answer = Offer(**json.loads(plans.readline() or os._exit(0)))
            emit(End())
    except SweepError as error:
        emit(Fatal(str(error)))
    os._exit(0)  # taking PyTorch down in good order takes a second
