"""The tests of one file, as a worker measures them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from lookback_bench.harness.case.measuring import measure_own
from lookback_bench.harness.case.single_call import Measurement, class_for
from lookback_bench.harness.case.steps import set_up
from lookback_bench.harness.case.tracing import Trace, trace_case
from lookback_bench.harness.messages import noting_warnings
from lookback_bench.harness.process.events import Job, Plan
from lookback_bench.harness.record.case import Record, Value
from lookback_bench.harness.record.counters import split_numbers
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.offer import Offer
from lookback_bench.harness.record.series import TIME
from lookback_bench.harness.timing.host import Host
from lookback_bench.harness.timing.sampling import FULL, QUICK

from .cases import benchmarks_among
from .fixtures import numbers_in
from .session import Session, collect

_ONCE = "asks pedantic for one call, so its time is that of a first call, by the wall clock"


def open_file(project: Path, file: str, then: Callable[["Tests"], object]) -> str:
    """Calls `then` and ends the process, or else gives the reason why pytest stopped."""
    os.chdir(project)
    return collect([file], lambda session: then(Tests(session)))


class Calls:
    """A timer for one run of a test. It keeps the record of each call, by its name."""

    def __init__(self, owner: str, time: Callable[[str, Any, bool], Record], on_gpu: bool) -> None:
        self._owner, self._time, self._backend = owner, time, "cuda" if on_gpu else "host"
        self.extra_info: dict[str, Any] = {}
        self.records: dict[str, Record] = {}

    def __call__(
        self, name: str, call: Callable[[], object], *, once: bool = False, **options: Any
    ) -> Measurement:
        if name in self.records:
            raise ValueError("this test has timed a call already; give each its own name=...")
        self.records[name] = Record.failure(TIME.tag, "the timed call raised an error")
        self.records[name] = self._time(name, class_for(self._owner, call, **options), once)
        return Measurement(self.records[name], self._backend)


def time_once(cls: Any, backend: Host) -> Record:
    with set_up(cls, (), backend) as steps:
        backend.pause(Offer())
        record = Record({TIME.tag: Value(steps.first_call().seconds)})
    record.facts.flags = Flag.WALL | Flag.SYNCHRONISES if backend.on_gpu else Flag(0)
    record.notes.append(f"{cls.__name__} {_ONCE}")
    return record


class Tests:
    def __init__(self, session: Session) -> None:
        self._session, self._items = session, dict(benchmarks_among(session.items))

    def measure(self, job: Job, plan: Plan, backend: Host) -> Record:
        key, wanted = job.test
        if key not in self._items:
            reasons = (ending.reason for ending in self._session.uncollected.values())
            cause = next(reasons, "the test's parameters differ from one process to the next")
            return Record.failure(job.tag, cause)

        def time(name: str, cls: Any, once: bool) -> Record:
            if once:
                return time_once(cls, backend)
            return _time(cls, backend, plan.quick or name != wanted, job.time_only)

        calls, notes = Calls(job.class_name, time, backend.on_gpu), list[str]()
        with noting_warnings(job.class_name, notes):
            ending = self._session.run(self._items[key], calls)
        # A time is worth nothing if the test then found the answer wrong.
        if ending:
            record = (Record.failure if ending.failed else Record.skip)(job.tag, ending.reason)
        else:
            record = calls.records.get(wanted) or Record.skip(
                job.tag, "the test timed no such call"
            )
        if record.main.measured and not wanted:
            amounts, counters = split_numbers(numbers_in(calls.extra_info))
            record.facts.amounts |= amounts
            record.series |= counters
        record.facts.flags |= Flag(Flag.QUICK * plan.quick | Flag.PEERS * plan.peers)
        record.notes += notes
        return record

    def trace(self, job: Job, backend: Host, longest: float) -> Trace:
        (key, wanted), traces = job.test, []

        def time(name: str, cls: Any, once: bool) -> Record:
            if name != wanted:
                return _time(cls, backend, quick=True)
            traces.append(trace_case(cls, (), backend, longest))
            pytest.skip("its kernels are recorded")

        ending = self._session.run(self._items[key], Calls(job.class_name, time, backend.on_gpu))
        cause = ending.reason if ending else "the test timed no such call"
        return next(iter(traces), Trace(notes=[f"No kernels were recorded in {key}: {cause}"]))


def _time(cls: Any, backend: Host, quick: bool, time_only: bool = False) -> Record:
    """An error goes up to the test, which may expect it."""
    record = Record({TIME.tag: Value()})  # if it is a warm one, its name already sets it apart
    with set_up(cls, (), backend) as steps:
        measure_own(steps, QUICK if quick else FULL, record, time_only)
    return record
