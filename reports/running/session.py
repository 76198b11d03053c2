"""Measure revisions of one project, each by the working tree's benchmarks."""

import contextlib
import functools
import json
import math
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

from ..errors import UserError
from ..measurements import Hardware
from . import installation, launch, suite
from .checkout import Revision
from .project import BuildError, Project
from .store import ResultFile
from .suite import Definition, Selection

#: Called with the cases done, the cases in all, and what is happening now.
Progress = Callable[[int, int, str], None]


@dataclass
class Outcome:
    path: Path  # the result file
    selection: Selection  # the cases asked for
    measured: int = 0  # of those, the ones tried now; the rest were already stored
    skipped: int = 0  # of those tried
    failures: dict[str, str] = field(default_factory=dict)  # why, by case name
    notes: Counter[str] = field(default_factory=Counter)  # with how many cases gave each


class Interrupted(KeyboardInterrupt):
    """Carries what was finished, all of which has been saved."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Session:
    def __init__(self, project: Project, probe: dict[str, str]) -> None:
        self._project, self._probe = project, probe
        self.hardware = Hardware(probe["backend"], probe["model"], probe["driver"], probe["cupy"])
        self.host_reason = probe["reason"]
        self.root = project.root
        self.results_dir = project.root / ".asv" / "results"
        self.repo = project.repo
        self.working_tree = project.working_tree

    @classmethod
    @contextlib.contextmanager
    def open(cls, start: Path | None = None, outputs: Sequence[Path] = ()) -> Iterator["Session"]:
        """`outputs` are folders that the run writes, which do not make the tree dirty."""
        probe = installation.probe()
        if probe["problem"]:
            raise UserError(probe["problem"])
        start = (start or Path.cwd()).resolve()
        with tempfile.TemporaryDirectory(prefix="lookback-") as scratch:
            yield cls(Project(start, [path.resolve() for path in outputs], Path(scratch)), probe)

    def revisions(self, spec: str) -> list[Revision]:
        """The commits in a range, oldest first, or the one commit named."""
        return self._project.revisions(spec)

    def resolve(self, name: str) -> Revision:
        if ".." in name:
            raise UserError(f"{name!r} is a range, where one commit is needed")
        return self.revisions(name)[0]

    @functools.cached_property
    def definitions(self) -> dict[str, Definition]:
        return suite.discover(self._project.suite, self._environment(self.working_tree))

    def measure(
        self,
        revision: Revision,
        results_dir: Path,
        bench: Sequence[str] = (),
        *,
        quick: bool = False,
        peers: bool = False,
        force: bool = False,
        progress: Progress | None = None,
    ) -> Outcome:
        """Measure, in a fresh process, the cases not yet stored (or all, with `force`)."""
        wanted = suite.select(self.definitions, [bench] if isinstance(bench, str) else bench, quick)
        file = ResultFile(results_dir, self.hardware, revision, self.definitions)
        file.path.parent.mkdir(parents=True, exist_ok=True)  # fail before measuring, not after
        todo = wanted if force else file.missing(wanted, quick=quick, peers=peers)
        total = sum(map(len, todo.values()))
        outcome = Outcome(file.path, wanted)
        batch: list[launch.Measured] = []
        next_save = 0.0
        try:
            for event in self._launch(revision, todo, quick, peers) if todo else ():
                if isinstance(event, launch.Measured):
                    batch.append(event)
                    self._count(event, outcome)
                if progress:
                    activity = event if isinstance(event, str) else event.benchmark
                    progress(outcome.measured, total, activity)
                # Save often, but spend no more than a twentieth of the time on it.
                if batch and (began := perf_counter()) >= next_save:
                    file.add(batch, quick=quick)
                    batch.clear()
                    next_save = began + 20 * (perf_counter() - began)
        except KeyboardInterrupt:
            raise Interrupted(outcome) from None
        finally:
            if batch:
                file.add(batch, quick=quick)
        outcome.notes.update(file.notes)
        return outcome

    def _launch(
        self, revision: Revision, todo: Selection, quick: bool, peers: bool
    ) -> Iterator[launch.Measured | str]:
        try:
            env, definitions = self._environment(revision), self.definitions
        except BuildError as error:
            for name, indices in todo.items():
                values = {name.rpartition(".")[2]: None}
                for index in indices:
                    yield launch.Measured(name, index, values, "the build failed", [str(error)])
            return
        project = self._project
        ours = {name: todo[name] for name in todo if "lookback" in definitions[name]}
        plain = {name: todo[name] for name in todo if name not in ours}
        yield from launch.sweep(project.suite, definitions, ours, env, quick=quick, peers=peers)
        yield from launch.run_with_asv(project.config, definitions, plain, env, quick=quick)

    def _count(self, case: launch.Measured, outcome: Outcome) -> None:
        outcome.measured += 1
        outcome.notes.update(set(case.notes))
        value = case.values.get(case.benchmark.rpartition(".")[2], math.nan)
        outcome.skipped += value != value
        if value is None:
            params = suite.cases_of(self.definitions[case.benchmark])[case.index]
            outcome.failures[suite.case_name(case.benchmark, params)] = case.error

    def _environment(self, revision: Revision) -> dict[str, str]:
        path = self._project.python_path(revision)
        env = {**os.environ, "PYTHONPATH": path, "ASV_PYTHONPATH": path}
        if cache := env.get("LOOKBACK_CACHE_DIR"):  # benchmarks run in another folder
            env["LOOKBACK_CACHE_DIR"] = os.path.abspath(os.path.expanduser(cache))
        return {**env, "_LOOKBACK_PROBE": json.dumps(self._probe)}
