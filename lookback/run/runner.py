"""One device and one suite: what can be measured there, and the measuring. It stores nothing."""

import contextlib
import functools
import json
import math
from collections.abc import Callable, Generator, Iterator

from reports.results import stored

from . import launch, locks
from .build import BuildError
from .checkout import Revision
from .launch import SKIPPED, Measured
from .processes import Guarded
from .provenance import installed_versions
from .sources import Layout, Prepared, Sources
from .startup import Startup
from .store import Platform
from .suite import Listing, Selection

#: The gate takes turns between two commits, and each new harness repeats the slow imports.
HARNESSES_KEPT = 2

Say = Callable[[str], object]


def hardware_of(probe: dict[str, str]) -> stored.Hardware:
    return stored.Hardware(probe["backend"], probe["model"], probe["driver"], probe["cupy"])


def platform_of(probe: dict[str, str], installed: dict[str, str], layout: Layout) -> Platform:
    return Platform(hardware_of(probe), installed, layout.variables, layout.variant)


def describe_hardware(probe: dict[str, str]) -> str:
    if probe["backend"] == "host":
        return f"No GPU is used ({probe['reason']}): timing the host path on {probe['model']}."
    return f"{probe['model']}, driver {probe['driver']}, CuPy {probe['cupy']}."


class Runner:
    def __init__(self, sources: Sources, probe: dict[str, str], *, lock_host: bool = False) -> None:
        self._sources, self.description = sources, describe_hardware(probe)
        # A suite may bring an older harness, whose probe does not list the GPUs.
        harness_probe = {key: value for key, value in probe.items() if key != "gpus"}
        sources.harness_variables["_LOOKBACK_PROBE"] = json.dumps(harness_probe)
        self._card = stored.card_of(probe["gpus"].partition(",")[0])
        self._probe = probe
        self._on_gpu = probe["backend"] == "cuda"
        is_locked = self._on_gpu or lock_host
        self._device = locks.device_name(probe["backend"], probe["gpus"]) if is_locked else ""
        self._lock: int | None = None
        self._has_turn = False
        self._harnesses: dict[str, Guarded] = {}
        self._startups: dict[str, Startup | BuildError] = {}
        self.listings: dict[str, Listing] = {}  # by commit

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
            listing.definitions = current | listing.definitions
        self.listings[revision.commit] = listing
        return listing

    def _finish_startup(self, revision: Revision) -> Listing:
        startup = self._startups.pop(revision.commit)
        if isinstance(startup, BuildError):
            raise startup
        with contextlib.closing(startup):
            self.platform  # noqa: B018 (slow, and there is nothing else to do meanwhile)
            listing = startup.finish()
            if startup.harness:
                self._harnesses[revision.commit], startup.harness = startup.harness, None
        listing.notes += startup.prepared.notes
        listing.other_benchmarks = startup.prepared.other_benchmarks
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

    def _end_turn(self) -> None:
        while self._startups:
            if isinstance(startup := self._startups.popitem()[1], Startup):
                startup.close()
        while self._harnesses:  # they hold the lock too
            self._harnesses.popitem()[1].close()
        self._has_turn, self._lock = False, None

    def measure(
        self, revision: Revision, todo: Selection, **options: bool
    ) -> Generator[Measured | str, None, None]:
        """Within a `turn`, by positions in the `listing`. A string says what is happening."""
        listing = self.listings[revision.commit]
        for name in filter(todo.__contains__, listing.undefined):
            error = listing.error_of(name)
            values = {name.rpartition(".")[2]: None if error else math.nan}
            notes = [] if error else [f"{SKIPPED}the suite does not define it at this commit"]
            yield from (Measured(name, index, values, error, notes) for index in todo[name])
        todo = {name: indices for name, indices in todo.items() if name not in listing.undefined}
        if not todo:
            return
        prepared = self._sources.prepare(revision, lambda _: None)
        events = self._events(revision, prepared, todo, options)
        with contextlib.closing(events):
            for event in events:
                prepared.provenance.verify()
                if isinstance(event, Measured):
                    event.error = prepared.shorten(event.error)
                    event.notes = [*map(prepared.shorten, event.notes)]
                    event.dependencies = prepared.provenance.dependencies
                    # A skip or a failure is the same on any card.
                    is_value = event.value is not None and event.value == event.value
                    event.card = self._card if is_value or event.kernels else ""
                    listing.notes[:] = dict.fromkeys(listing.notes + prepared.provenance.notes)
                yield event

    def _events(
        self, revision: Revision, prepared: Prepared, todo: Selection, options: dict[str, bool]
    ) -> Generator[Measured | str, None, None]:
        definitions = self.listings[revision.commit].definitions
        ours = {name: todo[name] for name in todo if "lookback" in definitions[name]}
        if ours:
            package = definitions[next(iter(ours))]["lookback"]["harness"]
            harness = self._harnesses.pop(revision.commit, None)
            harness = harness or launch.start_harness(prepared, package, self._lock)
            with contextlib.ExitStack() as stack:
                stack.callback(harness.close)  # unless the sweep comes to its end
                yield from launch.sweep(harness, definitions, ours, options)
                stack.pop_all()
            self._harnesses[revision.commit] = harness
            while len(self._harnesses) > HARNESSES_KEPT:
                self._harnesses.pop(next(iter(self._harnesses))).close()
        if plain := {name: todo[name] for name in todo if name not in ours}:
            config, quick = self._sources.config, options["quick"]
            yield from launch.run_with_asv(config, prepared, definitions, plain, quick, self._lock)
