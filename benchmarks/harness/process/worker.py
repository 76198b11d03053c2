"""The process of one class. It holds a CUDA context, and answers the supervisor's requests."""

import contextlib
import faulthandler
import gc
import importlib
import importlib.util
import multiprocessing
import os
import random
import sys
from concurrent.futures import wait
from dataclasses import dataclass, field, replace
from multiprocessing import connection
from pathlib import Path
from typing import Any, cast

from .. import slow_imports
from ..asv import checkout_watch
from ..case.benchmark import Benchmark
from ..case.leaks import Baseline
from ..case.measuring import measure_case
from ..case.params import find_case
from ..case.tracing import Trace, trace_case
from ..errors import SweepError
from ..messages import describe, noting_warnings
from ..record import versions
from ..record.case import Facts, Record
from ..record.offer import Offer
from ..sources import SLOW_LIBRARIES
from ..timing.backend import open_backend
from ..timing.ceilings import measure_ceilings
from ..timing.crowding import ThreadUsage
from ..timing.profiling import slows_launches
from ..timing.sampling import FULL, QUICK
from .events import Fatal, Job, Plan, Status, Turn
from .variables import VariableWatch


@dataclass
class Importing:
    """So that the supervisor can import it too, for the workers to come."""

    library: str


@dataclass
class Answer:
    """Ends a request."""

    value: Any = None


@dataclass
class Outcome:
    """What a case has done to its process."""

    usable: bool = True  # its context still works
    is_last: bool = False  # the next case needs a new one
    needs_own_imports: bool = False  # so this case must run again, in one that is not forked
    has_kernels: bool = False
    has_profile: bool = False  # and no kernels, which could contradict its time
    slow_imports: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)


def serve(channel: connection.Connection, suite: Path, module: str) -> None:
    faulthandler.enable()
    padding = _shift_heap()  # noqa: F841 (it must stay allocated)
    forked = multiprocessing.get_start_method() == "fork"
    multiprocessing.set_start_method(None, force=True)  # a benchmark's own choice again
    try:
        worker = _Worker(channel, suite, forked)
    except SweepError as error:
        channel.send(Fatal(str(error)))
        return
    worker.load_and_serve(module)


class _Worker:
    def __init__(self, channel: connection.Connection, suite: Path, forked: bool) -> None:
        self._channel, self._suite, self._pid = channel, suite, os.getpid()
        self._inherits = forked and any(name in sys.modules for name in SLOW_LIBRARIES)
        self._variables = VariableWatch()
        self._backend = open_backend()
        self._import_notes: list[str] = []
        self._import_error = ""
        self._usage = ThreadUsage()  # since its last turn began
        commit = os.environ.get(checkout_watch.VARIABLE)
        self._watch = checkout_watch.CheckoutWatch(suite, commit) if commit else None
        channel.send(Answer(self._backend.memory))

    def find_spec(self, name: str, *where: object) -> None:
        """On `sys.meta_path`, so that the supervisor can import a slow library while we do."""
        # PyTorch asks whether Triton is installed, and does not import it.
        is_question = sys._getframe(2).f_code.co_name == "find_spec"
        if name in SLOW_LIBRARIES and os.getpid() == self._pid and not is_question:
            self._channel.send(Importing(name))

    def load_and_serve(self, module: str) -> None:
        sys.meta_path.insert(0, self)
        is_test, loading = module.startswith("./"), contextlib.ExitStack()
        owner = module.removeprefix("./") if is_test else module.partition(".")[2] or module
        loading.enter_context(noting_warnings(owner, self._import_notes))
        loading.enter_context(slow_imports.watching())

        def serve(tests: Any = None) -> None:
            loading.close()
            self._tests = tests
            self._serve()

        try:
            if is_test:  # pytest keeps control for as long as its session lasts
                timing = importlib.import_module("pytest_lookback.suite.timing")
                self._import_error = timing.open_file(self._suite, module, serve)
            else:
                self._import(module)
        except (Exception, SystemExit) as error:
            self._import_error = describe(error)
        serve()

    def _serve(self) -> None:
        self._baseline = Baseline()
        gc.freeze()  # or a collection during a sample would walk all of PyTorch
        self._channel.send(Answer())
        supervisor = cast(Any, multiprocessing.parent_process()).sentinel
        while supervisor not in connection.wait([self._channel, supervisor]):
            request, arguments = self._channel.recv()
            self._channel.send(Answer(getattr(self, request)(*arguments)))

    def _import(self, module: str) -> Any:
        """The suite's parent stays off the path: the project in it may not be the commit's."""
        if self._suite.name not in sys.modules:
            init = self._suite / "__init__.py"
            spec = importlib.util.spec_from_file_location(self._suite.name, init)
            assert spec is not None and spec.loader is not None
            sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(package)
        return importlib.import_module(module)

    def _class_of(self, job: Job) -> type[Benchmark]:
        return getattr(self._import(job.module), job.class_name)

    def yardsticks(self, quick: bool) -> Facts:
        return self._backend.yardsticks(QUICK if quick else FULL)

    def ceilings(self) -> tuple[dict[str, float], list[str]]:
        return measure_ceilings(self._backend)

    def build_peers(self, jobs: list[Job]) -> None:
        builds = []
        for job in (job for job in jobs if not job.test):
            with contextlib.suppress(Exception):  # it fails again, and is reported, with its case
                builds += self._class_of(job)._build_peers(self._backend)
        while pending := wait(builds, timeout=1).not_done:
            self._channel.send(Status(f"compiling peers, {len(pending)} left"))

    def measure(self, job: Job, plan: Plan, idle_workers: int) -> Outcome:
        """Sends the case's record each time that it grows."""
        self._backend.idle_workers = idle_workers
        self._backend.wait_for_turn = self._wait_for_turn if plan.turns else None
        cls, record = self._measure(job, plan)
        # A variable that is set once a library has been imported comes too late.
        too_late = self._inherits and self._variables.came_too_late
        usable, restored = self._recover()
        is_traced = bool(record.main.samples and cls and cls.record_kernels)
        return Outcome(
            usable,
            is_last=not restored or bool(cls and cls.isolate) or slows_launches(),
            needs_own_imports=too_late,
            slow_imports=slow_imports.found,
            has_kernels=is_traced and self._backend.on_gpu,
            has_profile=is_traced and not self._backend.on_gpu,
            versions=versions.versions_of(versions.loaded_files()) if plan.versions else {},
        )

    def _wait_for_turn(self, offer: Offer) -> Offer:
        is_alone = self._usage.is_alone
        self._channel.send(Turn(0, offer=offer))
        answer: Offer = self._channel.recv()
        self._usage = ThreadUsage()
        # Both commits go to one core, but are not kept there: a call may start threads.
        if is_alone and hasattr(os, "sched_setaffinity"):
            allowed = os.sched_getaffinity(0)
            os.sched_setaffinity(0, [max(allowed)])
            os.sched_setaffinity(0, allowed)
        return answer

    def _measure(self, job: Job, plan: Plan) -> tuple[type[Benchmark] | None, Record]:
        def report(record: Record) -> Record:
            if self._watch and (complaint := self._watch.complaint()):
                record = Record.failure(job.tag, complaint)
            self._channel.send(replace(record, notes=self._import_notes + record.notes))
            return record

        if self._import_error:
            return None, report(Record.failure(job.tag, self._import_error))
        if self._tests:
            return Benchmark, report(self._tests.measure(job, plan, self._backend))
        try:
            cls = self._class_of(job)
            params = find_case(cls.params, job.params)
        except Exception as error:
            return None, report(Record.failure(job.tag, describe(error)))
        if params is None:
            reason = f"{job.class_name} has no case with these parameters at this commit"
            return cls, report(Record.skip(job.tag, reason))
        records = measure_case(
            cls, params, self._backend, quick=plan.quick, peers=plan.peers, time_only=job.time_only
        )
        *_, record = map(report, records)
        return cls, record

    def trace(self, job: Job, longest: float) -> tuple[Trace, bool]:
        """With whether the context still works."""
        if self._tests:
            return self._tests.trace(job, self._backend, longest), self._recover()[0]
        cls = self._class_of(job)
        params = cast(tuple[Any, ...], find_case(cls.params, job.params))
        return trace_case(cls, params, self._backend, longest), self._recover()[0]

    def _recover(self) -> tuple[bool, bool]:
        """Whether the context works, which a bad access ends for good, and is as it was."""
        try:
            self._backend.synchronize()
            self._backend.tidy()
            return True, self._baseline.restore()
        except Exception:
            return False, False


def _shift_heap() -> list[bytearray]:
    """Forked workers would all place their objects alike, and a small array's alignment alone can
    move its time by a tenth. That must be each process's own luck, and not its commit's."""
    draw = random.Random().randrange
    blocks = [bytearray(draw(1 << draw(4, 14))) for _ in range(2000)]
    return [block for block in blocks if draw(4)]
