"""Count the cases of one commit as they finish, and save them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

from reports.results import stored

from . import suite
from .checkout import Revision
from .launch import Measured
from .store import ResultFile
from .suite import Definition, Selection


@dataclass(frozen=True)
class Request:
    """What a run asks of each commit."""

    results_dir: Path
    bench: Sequence[str] = ()
    quick: bool = False
    peers: bool = False
    force: bool = False
    kernels: bool = True

    @property
    def options(self) -> dict[str, bool]:
        """The part that the harness is told."""
        return {"quick": self.quick, "peers": self.peers, "kernels": self.kernels}


@dataclass
class CommitOutcome:
    revision: Revision
    definitions: Mapping[str, Definition]
    path: Path  # the result file
    selection: Selection  # the cases asked for
    measured: int = 0  # of those, the ones tried now; the rest were already stored
    skipped: int = 0  # of those tried
    failures: dict[str, str] = field(default_factory=dict)  # why, by case name
    notes: Counter[str] = field(default_factory=Counter)  # with how many cases gave each


class Collector:
    def __init__(
        self,
        request: Request,
        hardware: stored.Hardware,
        revision: Revision,
        definitions: Mapping[str, Definition],
    ) -> None:
        self._request, self._definitions = request, definitions
        self._file = ResultFile(request.results_dir, hardware, revision, definitions)
        wanted = suite.select(definitions, request.bench, request.quick)
        self.outcome = CommitOutcome(revision, definitions, self._file.path, wanted)
        self._tried: set[tuple[str, int]] = set()
        self._untraced: set[tuple[str, int]] = set()  # timed, with its kernels still to come
        self._on_gpu = hardware.backend == "cuda"
        self._batch: list[Measured] = []
        self._next_save = 0.0

    def todo(self) -> Selection:
        """The cases not tried in this run and, unless it is forced, not stored by any other."""
        request, todo = self._request, self.outcome.selection
        if not request.force:
            todo = self._file.missing(todo, quick=request.quick, peers=request.peers)
        left = {name: [i for i in todo[name] if (name, i) not in self._tried] for name in todo}
        return {name: indices for name, indices in left.items() if indices}

    def with_untraced(self, todo: Selection) -> Selection:
        """Adds the cases that must run again to give their kernels. Their first times stand."""
        merged = {name: set(indices) for name, indices in todo.items()}
        for name, index in [*self._untraced, *self._file.untraced(self.outcome.selection)]:
            merged.setdefault(name, set()).add(index)
        return {name: sorted(merged[name]) for name in self.outcome.selection if name in merged}

    def add(self, case: Measured) -> None:
        if case.kernels is None and (case.benchmark, case.index) in self._tried:
            return
        self._batch.append(case)
        self._count(case)
        # Save often, but spend no more than a twentieth of the time on it.
        if (began := perf_counter()) >= self._next_save:
            self.save()
            self._next_save = began + 20 * (perf_counter() - began)

    def save(self) -> None:
        request, file = self._request, self._file
        if self._batch:
            file.add(self._batch, quick=request.quick, peers=request.peers, force=request.force)
            self._batch.clear()
            self.outcome.notes.update(file.notes)
            file.notes.clear()

    def _count(self, case: Measured) -> None:
        outcome = self.outcome
        outcome.notes.update(set(case.notes))
        if case.kernels is not None:
            self._untraced.discard((case.benchmark, case.index))
            return
        self._tried.add((case.benchmark, case.index))
        outcome.measured += 1
        value = case.values.get(case.benchmark.rpartition(".")[2], math.nan)
        outcome.skipped += value != value
        timed = isinstance(value, dict) and "lookback" in self._definitions[case.benchmark]
        if timed and self._on_gpu:
            self._untraced.add((case.benchmark, case.index))
        if value is None:
            params = suite.cases_of(self._definitions[case.benchmark])[case.index]
            outcome.failures[suite.case_name(case.benchmark, params)] = case.error
