"""One device and one suite: what can be measured there, and the measuring. It stores nothing."""

import contextlib
import functools
import json
import math
import os
import random
from collections.abc import Callable, Container, Generator, Iterator
from dataclasses import replace

from lookback_bench.harness.asv import rows
from lookback_bench.harness.process.events import Plan
from lookback_bench.harness.record.case import Record
from lookback_bench.harness.record.machine import Hardware, card_of

from ..checkout.build import BuildError
from ..checkout.index import stored_axes
from ..checkout.provenance import installed_versions
from ..checkout.revisions import Revision
from ..checkout.sources import Layout, Prepared, Sources, SuiteEdits
from ..store.definitions import Measured, Selection, Traced, uses_harness
from ..store.platform import Platform
from ..system import locks
from ..system.processes import Guarded
from . import launch
from .launch import Progressed
from .startup import Startup
from .suite import Listing
from .turns import Waiting

#: The gate takes turns between two commits, and each new harness repeats the slow imports.
HARNESSES_KEPT = 2

Say = Callable[[str], object]


def hardware_of(probe: dict[str, str]) -> Hardware:
    return Hardware(probe["backend"], probe["model"], probe["driver"], probe["cupy"])


def platform_of(probe: dict[str, str], installed: dict[str, str], layout: Layout) -> Platform:
    return Platform(hardware_of(probe), installed, layout.variables, layout.variant)


def describe_hardware(probe: dict[str, str]) -> str:
    if probe["backend"] == "host":
        return f"No GPU is used ({probe['reason']}): timing the host path on {probe['model']}."
    return f"{probe['model']}, driver {probe['driver']}, CuPy {probe['cupy']}."


class Runner:
    def __init__(self, sources: Sources, probe: dict[str, str], *, lock_host: bool = False) -> None:
        self._sources, self.description = sources, describe_hardware(probe)
        sources.harness_variables["_LOOKBACK_PROBE"] = json.dumps(probe)
        # Or dictionaries would collide differently at each commit, in all of its processes.
        seed = os.environ.get("PYTHONHASHSEED") or str(random.randrange(1, 2**32))
        sources.harness_variables["PYTHONHASHSEED"] = seed
        self._card = card_of(probe["gpus"])
        self._probe = probe
        self._on_gpu = probe["backend"] == "cuda"
        is_locked = self._on_gpu or lock_host
        self._device = locks.device_name(probe["backend"], probe["gpus"]) if is_locked else ""
        self._lock: int | None = None
        self._has_turn = False
        self._harnesses: dict[str, Guarded] = {}
        self._startups: dict[str, Startup | BuildError] = {}
        self.listings: dict[str, Listing] = {}  # by commit
        self.edits: dict[str, SuiteEdits] = {}  # likewise

    @functools.cached_property
    def platform(self) -> Platform:
        return platform_of(self._probe, installed_versions(), self._sources.layout)

    def start(self, revision: Revision, say: Say, *, with_harness: bool = True) -> None:
        """Build it and begin its `listing`, and within a `turn` its harness too."""
        if revision.commit in self.listings or revision.commit in self._startups:
            return
        try:
            prepared = self._sources.prepare(revision, say)
        except BuildError as error:
            self._startups[revision.commit] = error
            return
        say(f"finding the benchmarks at {revision.name}")
        with_harness = with_harness and self._has_turn
        self._startups[revision.commit] = Startup(prepared, self._lock, with_harness=with_harness)

    def listing(self, revision: Revision, say: Say) -> Listing:
        """The working tree's benchmarks, with the parameters that they have at this revision."""
        if revision.commit in self.listings:
            return self.listings[revision.commit]
        working_tree = self._sources.working_tree
        self.start(revision, say)
        if revision.commit == working_tree.commit:
            listing = self._finish_startup(revision)
        else:
            self.start(working_tree, say, with_harness=False)
            current = self.listing(working_tree, say).definitions
            try:
                listing = self._finish_startup(revision)
            except BuildError as error:
                listing = Listing({}, {"": str(error).partition("\n")[0]}, notes=[str(error)])
            listing.undefined = [name for name in current if name not in listing.definitions]
            found = listing.definitions
            listing.deleted = {name: found[name] for name in found if name not in current}
            listing.definitions = {name: found.get(name, current[name]) for name in current}
        self.listings[revision.commit] = listing
        return listing

    def _finish_startup(self, revision: Revision) -> Listing:
        startup = self._startups.pop(revision.commit)
        if isinstance(startup, BuildError):
            raise startup
        with contextlib.closing(startup):
            self.platform  # noqa: B018 (slow, and there is nothing else to do meanwhile)
            current = self.listings.get(self._sources.working_tree.commit, Listing({}))
            # So that a test's parameters are in one order at every commit.
            listing = startup.finish(self._sources.layout.axes | stored_axes(current.definitions))
            if startup.harness:
                self._harnesses[revision.commit], startup.harness = startup.harness, None
        listing.notes += startup.prepared.notes
        self.edits[revision.commit] = startup.prepared.edits
        return listing

    @contextlib.contextmanager
    def turn(self, say: Say) -> Iterator[None]:
        """Wait until no other Lookback measures on this device, and keep it so. May be nested."""
        with contextlib.ExitStack() as stack:
            if not self._has_turn:
                if self._device:
                    part = "GPU" if self._on_gpu else "CPU"
                    waiting = functools.partial(
                        say, f"waiting for another measurement on this {part}"
                    )
                    self._lock = stack.enter_context(
                        locks.hold(locks.device_lock(self._device), waiting)
                    )
                self._has_turn = True
                stack.callback(self._end_turn)
            yield

    def renew_harnesses(self) -> None:
        """They do their slow imports again, all at once."""
        for commit, old in self._harnesses.items():
            old.close()
            self._harnesses[commit] = Guarded(old.command, old.env, self._lock)
            self._harnesses[commit].client.send(Plan(preload=self.listings[commit].slow_imports))

    def _end_turn(self) -> None:
        while self._startups:
            if isinstance(startup := self._startups.popitem()[1], Startup):
                startup.close()
        while self._harnesses:  # they hold the lock too
            self._harnesses.popitem()[1].close()
        self._has_turn, self._lock = False, None

    def measure(
        self, revision: Revision, todo: Selection, time_only: Container[str] = (), **options: bool
    ) -> Generator[Progressed, None, None]:
        """Within a `turn`, by positions in the `listing`. A string says what is happening."""
        listing = self.listings[revision.commit]
        for name in filter(todo.__contains__, listing.undefined):
            tag, error = rows.tag_of(name), listing.error_of(name)
            skip = Record.skip(tag, "the suite does not define it at this commit")
            record = Record.failure(tag, error) if error else skip
            yield from (Measured(name, index, record) for index in todo[name])
        todo = {name: indices for name, indices in todo.items() if name not in listing.undefined}
        if not todo:
            return
        prepared = self._sources.prepare(revision, lambda _: None)
        events = self._events(revision, prepared, todo, time_only, options)
        with contextlib.closing(events):
            for event in events:
                if isinstance(event, Measured | Traced):
                    prepared.provenance.verify()
                    self._complete(event, prepared)
                    listing.notes[:] = dict.fromkeys(listing.notes + prepared.provenance.notes)
                yield event

    def _complete(self, case: Measured | Traced, prepared: Prepared) -> None:
        case.notes[:] = map(prepared.shorten, case.notes)
        if isinstance(case, Traced):
            case.card = self._card if case.kernels else ""
            return
        values = case.record.series
        values |= {tag: replace(v, error=prepared.shorten(v.error)) for tag, v in values.items()}
        case.dependencies = self.platform.cuda_libraries | prepared.provenance.dependencies
        # A skip or a failure is the same on any card.
        case.card = self._card if case.record.main.measured else ""

    def _events(
        self,
        revision: Revision,
        prepared: Prepared,
        todo: Selection,
        time_only: Container[str],
        options: dict[str, bool],
    ) -> Generator[Progressed, None, None]:
        definitions = self.listings[revision.commit].definitions
        ours = {name: todo[name] for name in todo if uses_harness(definitions[name])}
        if ours:
            package = definitions[next(iter(ours))]["lookback"]["harness"]
            harness = self._harnesses.pop(revision.commit, None)
            harness = harness or launch.start_harness(prepared, package, self._lock)
            with contextlib.ExitStack() as stack:
                stack.callback(harness.close)  # unless the sweep comes to its end
                yield from launch.sweep(harness, definitions, ours, time_only, options)
                stack.pop_all()
            if twin := self._harnesses.pop(revision.commit, None):  # it was measured against itself
                twin.close()
            self._harnesses[revision.commit] = harness
            while len(self._harnesses) > HARNESSES_KEPT:
                self._harnesses.pop(next(iter(self._harnesses))).close()
        if plain := {name: todo[name] for name in todo if name not in ours}:
            if options["turns"]:
                yield Waiting((math.inf,), together=False)
            config, quick = self._sources.config, options["quick"]
            yield from launch.run_with_asv(config, prepared, definitions, plain, quick, self._lock)
