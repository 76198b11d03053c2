"""Hand each commit to one worker, store what comes back, and hand on what a worker leaves."""

import dataclasses
import itertools
import json
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record.machine import Hardware
from lookback_bench.harness.record.plain_data import rebuild

from ..checkout.project import Project
from ..checkout.revisions import Revision
from ..run.collector import Collector, CommitOutcome, Request
from ..run.runner import describe_hardware, hardware_of, platform_of
from ..run.session import Progress
from ..run.suite import Listing, names_of, require_cases
from ..store.definitions import Measured, Selection, Traced, count_cases
from ..store.platform import PYTHON
from ..system.installation import last_error
from .archives import pack_commit, pack_project
from .scheduler import Event, Scheduler, WorkerHost

MOST_DEATHS = 3  # in a row, of workers that had a commit and finished no case of it
MOST_ERRORS = 2  # in a row, of one worker's jobs
LONGEST_SURVEY = 60  # seconds for which the others wait to learn a new worker's hardware
POLL = 0.2  # seconds
CASE_EVENTS = {kind.__name__: kind for kind in (Measured, Traced)}


@dataclass(eq=False)
class WorkerSetup:
    """What a worker's results depend on. Workers that agree on it share one of these."""

    probe: dict[str, str]
    versions: dict[str, str]
    listing: Listing  # of the working tree

    @property
    def hardware(self) -> Hardware:
        return hardware_of(self.probe)


Finished = tuple[CommitOutcome, str]  # with a description of the hardware


@dataclass
class _WorkerState:
    address: str
    host: WorkerHost
    slot: int
    joined: float
    answer: WorkerSetup | None = None  # to the survey, which has not ended until `setup` is set
    setup: WorkerSetup | None = None
    device: str = ""
    revision: Revision | None = None  # the one that it is measuring
    errors: int = 0
    left_out: bool = False


class Dispatcher:
    def __init__(
        self,
        client: Any,
        project: Project,
        request: Request,
        *,
        wait: float,
        say: Callable[[str], object],
        progress: Progress,
    ) -> None:
        archive, self._description = pack_project(project)
        self._scheduler = Scheduler(client, archive)
        self._project, self._request = project, request
        self._wait, self._say, self._progress = wait, say, progress
        self._workers: dict[str, _WorkerState] = {}
        self._setups: dict[str, WorkerSetup] = {}
        self._collectors: dict[Revision, dict[WorkerSetup, Collector]] = {}
        self._waiting: list[Revision] = []
        self._total = 0
        self._deaths: Counter[Revision] = Counter()
        self._handed_out: Counter[Revision] = Counter()
        self._changed = False  # since commits were last handed out
        self._alone_since: float | None = None
        self._cause = ""  # why a worker was left out, unless a usable one has gone since
        self.abandoned: list[Revision] = []

    def run(self, revisions: Sequence[Revision]) -> Generator[Finished, None, None]:
        """Yields each commit when it is stored. However this ends, what has come is saved."""
        self._waiting, self._total = list(revisions), len(revisions)
        try:
            while self._waiting or any(worker.revision for worker in self._workers.values()):
                present = self._scheduler.workers()
                # After listing the workers, so that the last events of a lost one are handled.
                for address, event in self._scheduler.events(POLL):
                    yield from self._handle(self._workers[address], event)
                for address in self._workers.keys() - present:
                    self._lose(self._workers.pop(address))
                for address in sorted(present - self._workers.keys()):
                    self._survey(address)
                yield from self._hand_out()
                self._require_workers()
        finally:
            for collectors in self._collectors.values():
                for collector in collectors.values():
                    collector.save()

    def _survey(self, address: str) -> None:
        if not (host := self._scheduler.host_of(address)):
            return
        taken = {worker.slot for worker in self._workers.values() if worker.host == host}
        slot = next(slot for slot in itertools.count() if slot not in taken)
        worker = self._workers[address] = _WorkerState(address, host, slot, time.monotonic())
        if host.python == PYTHON:
            self._scheduler.start(address, {"project": self._description, "slot": slot})
        else:
            self._leave_out(worker, f"it has Python {host.python}, and this run has {PYTHON}")

    def _handle(self, worker: _WorkerState, event: Event) -> Iterator[Finished]:
        revision, setup = worker.revision, worker.setup
        if event["event"] == "survey":
            worker.answer = WorkerSetup(
                event["probe"], event["versions"], Listing(**event["listing"])
            )
        elif revision is None or setup is None:  # the end of the survey
            if worker.answer and event["status"] == 0:
                self._admit(worker, worker.answer)
            else:
                self._leave_out(worker, _cause_of(event))
        elif event["event"] == "status":
            self._show(self._collector(revision, setup), f"{revision.name}: {event['text']}")
        elif event["event"] == "definitions":
            self._collector(revision, setup).redefine(event["definitions"])
        elif event["event"] == "notes":
            self._collector(revision, setup).add_notes(event["notes"])
        elif kind := CASE_EVENTS.get(event["event"]):
            collector, case = self._collector(revision, setup), rebuild(kind, event["case"])
            collector.add(case)
            worker.errors = self._deaths[revision] = 0
            self._show(collector, f"{revision.name}: {case.activity}")
        else:
            worker.revision, self._changed = None, True
            self._collector(revision, setup).save()
            if event["status"] == 0:
                yield self._finish(revision, setup)
                return
            # To the back, so that the others are done if the fault is this commit's.
            self._waiting.append(revision)
            worker.errors += 1
            if worker.errors < MOST_ERRORS:
                self._say(f"Worker {worker.address} failed on {revision.name}: {_cause_of(event)}")
            else:
                self._leave_out(worker, _cause_of(event))

    def _admit(self, worker: _WorkerState, found: WorkerSetup) -> None:
        try:
            require_cases(found.listing, self._request.bench, self._request.quick)
        except UserError as error:
            self._leave_out(worker, str(error))
            return
        definitions = found.listing.definitions
        cases = sorted(names_of(definitions, self._request.select(definitions)))
        key = json.dumps(
            [dataclasses.astuple(found.hardware), found.versions, cases], sort_keys=True
        )
        worker.setup, self._changed = self._setups.setdefault(key, found), True
        worker.device = found.probe["gpus"].partition(",")[0] or worker.host.name
        line = f"Worker {worker.address}: {describe_hardware(found.probe)}"
        others = (other for other in self._usable() if other is not worker)
        if twin := next((other for other in others if other.device == worker.device), None):
            part = "GPU" if found.hardware.backend == "cuda" else "CPU"
            line += f" It takes turns on that {part} with {twin.address}."
        self._say(line)

    def _lose(self, worker: _WorkerState) -> None:
        self._scheduler.forget(worker.address)
        self._changed = True
        if not worker.left_out:
            self._cause = ""  # it may be restarting
        revision = worker.revision
        if revision is None or worker.setup is None:
            return
        self._collector(revision, worker.setup).save()
        self._deaths[revision] += 1
        if self._deaths[revision] < MOST_DEATHS:
            self._waiting.insert(0, revision)
            self._say(f"Worker {worker.address} is gone. Another will finish {revision.name}.")
        else:
            self.abandoned.append(revision)
            self._say(f"Worker {worker.address} is gone. Giving up on {revision.name}.")

    def _leave_out(self, worker: _WorkerState, cause: str) -> None:
        self._scheduler.forget(worker.address)
        worker.left_out, self._changed, self._cause = True, True, cause
        self._say(f"Worker {worker.address} is left out: {cause}")

    def _usable(self) -> list[_WorkerState]:
        return [worker for worker in self._workers.values() if not worker.left_out]

    def _hand_out(self) -> Iterator[Finished]:
        # A commit may be stored already for hardware that is about to be heard of.
        recent = time.monotonic() - LONGEST_SURVEY
        surveying = any(not worker.setup and worker.joined > recent for worker in self._usable())
        if surveying or not self._changed:
            return
        if any(setup.hardware.backend == "cuda" for setup in self._setups.values()):
            for worker in self._usable():
                if worker.setup and worker.setup.hardware.backend != "cuda":
                    self._leave_out(worker, "it has no GPU, and other workers have")
        self._changed = False
        setups = {worker.setup for worker in self._usable() if worker.setup}
        idle = [worker for worker in self._usable() if worker.setup and not worker.revision]
        for revision in list(self._waiting):
            if not idle:
                return
            # A commit that is begun stays on the same hardware, if there still is any.
            todo = {setup: self._collector(revision, setup).todo() for setup in setups}
            nearest = min(setups, key=lambda setup: count_cases(todo[setup]))
            fewest = count_cases(todo[nearest])
            todo = {setup: todo[setup] for setup in setups if count_cases(todo[setup]) == fewest}
            # Only once, or workers that never last for a whole commit would get nowhere.
            if self._handed_out[revision] == 1:
                todo = {s: self._collector(revision, s).with_untraced(todo[s]) for s in todo}
            if not todo[nearest]:
                self._waiting.remove(revision)
                yield self._finish(revision, nearest)
                continue
            if fit := [worker for worker in idle if worker.setup in todo]:
                busy = Counter(worker.device for worker in self._usable() if worker.revision)
                worker = min(fit, key=lambda worker: (worker.errors, busy[worker.device]))
                idle.remove(worker)
                self._start(worker, revision, todo)

    def _start(
        self, worker: _WorkerState, revision: Revision, todo: dict[WorkerSetup, Selection]
    ) -> None:
        assert worker.setup is not None
        outcome = self._collector(revision, worker.setup).outcome
        everything = names_of(outcome.definitions, outcome.selection)
        job = {
            "project": self._description,
            "slot": worker.slot,
            **dataclasses.asdict(worker.setup),
            "revision": dataclasses.asdict(revision),
            # By name: the worker finds the commit's own cases, in an order of its own.
            "done": sorted(everything - names_of(outcome.definitions, todo[worker.setup])),
            "bench": list(self._request.bench),
            "options": self._request.options,
        }
        archive, notes = pack_commit(self._project, revision)
        self._collector(revision, worker.setup).add_notes(notes)
        self._scheduler.start(worker.address, job, archive)
        worker.revision = revision
        self._waiting.remove(revision)
        self._handed_out[revision] += 1

    def _require_workers(self) -> None:
        if self._usable() or not self._waiting:
            self._alone_since = None
            return
        if self._cause:
            raise UserError(f"no worker can measure: {self._cause}")
        if self._alone_since is None:
            self._alone_since = time.monotonic()
            self._say(f"Waiting up to {self._wait:g} s for a worker.")
        if time.monotonic() - self._alone_since >= self._wait:
            raise UserError(
                f"the scheduler has had no worker that can measure for {self._wait:g} s. Start "
                "one with `dask worker ADDRESS`, or raise --wait. Finished cases are stored"
            )

    def _collector(self, revision: Revision, setup: WorkerSetup) -> Collector:
        collectors = self._collectors.setdefault(revision, {})
        if setup not in collectors:
            request, listing = self._request, setup.listing
            platform = platform_of(setup.probe, setup.versions, self._project.layout)
            collectors[setup] = Collector(request, platform, revision, listing.definitions)
            collectors[setup].add_notes(require_cases(listing, request.bench, request.quick))
        return collectors[setup]

    def _finish(self, revision: Revision, setup: WorkerSetup) -> Finished:
        return self._collectors.pop(revision)[setup].outcome, describe_hardware(setup.probe)

    def _show(self, collector: Collector, activity: str) -> None:
        """Counts every commit as having this collector's number of cases."""
        each = count_cases(collector.outcome.selection)
        running = [(w.revision, w.setup) for w in self._usable() if w.revision and w.setup]
        done = each * (self._total - len(self._waiting) - len(running))
        done += sum(min(self._collector(*job).outcome.measured, each) for job in running)
        self._progress(done, each * self._total, activity)


def _cause_of(end: Event) -> str:
    return last_error(end["log"]) or f"its job ended with status {end['status']}"
