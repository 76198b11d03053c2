"""Count the cases of one commit as they finish, and save them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import perf_counter
from typing import cast

from lookback_bench.harness.asv import rows
from lookback_bench.harness.asv.rows import Definition, Params
from lookback_bench.harness.record.case import Record
from lookback_bench.harness.record.counters import counter
from lookback_bench.harness.record.series import BY_TAG

from ..checkout.revisions import Revision
from ..store import sweeps
from ..store.definitions import Measured, Selection, Traced, case_name, cases_of, uses_harness
from ..store.files import CommitFiles
from ..store.platform import Platform
from . import suite

NO_SUCH_PARAMS = "the benchmark does not have these parameters at this commit"


@dataclass(frozen=True)
class Request:
    """What a run asks of each commit."""

    results_dir: Path
    bench: Sequence[str] = ()
    quick: bool = False
    peers: bool = False
    force: bool = False
    kernels: bool = True
    only: frozenset[str] | None = None  # narrows `bench` to the cases with these names
    time_only: frozenset[str] = frozenset()  # of those, the ones whose other series are not wanted
    turns: bool = False  # another commit is being measured, and the two take turns

    def select(self, definitions: Mapping[str, Definition]) -> Selection:
        found = suite.select(definitions, self.bench, self.quick)
        if self.only is None:
            return found
        return suite.without(definitions, found, suite.names_of(definitions, found) - self.only)

    @property
    def options(self) -> dict[str, bool]:
        """The part that the harness is told."""
        return {
            "quick": self.quick,
            "peers": self.peers,
            "kernels": self.kernels,
            "turns": self.turns,
        }


@dataclass
class CommitOutcome:
    revision: Revision
    definitions: Mapping[str, Definition]
    path: Path  # the result file
    selection: Selection  # the cases asked for
    measured: int = 0  # of those, the ones tried now; the rest were already stored
    failed: int = 0  # of those, the ones in which any series failed
    # Why, by the name of a case or of one of its series:
    failures: dict[str, str] = field(default_factory=dict)
    skips: dict[str, str] = field(default_factory=dict)
    records: dict[tuple[str, Params], Record] = field(default_factory=dict)  # of those tried now
    notes: Counter[str] = field(default_factory=Counter)  # with how many cases gave each


class Collector:
    def __init__(
        self,
        request: Request,
        platform: Platform,
        revision: Revision,
        definitions: Mapping[str, Definition],
    ) -> None:
        """`definitions` are the working tree's, until `redefine` gives the revision's own."""
        self.request = request
        self._files = CommitFiles(request.results_dir, platform, revision, definitions)
        self.outcome = CommitOutcome(
            revision, definitions, self._files.path, request.select(definitions)
        )
        self.add_notes(self._files.history())
        self._tried: set[str] = set()  # by case name, as positions differ between listings
        self._untraced: set[str] = set()  # timed, with its kernels still to come
        self._on_gpu = platform.hardware.backend == "cuda"
        self._batch: list[Measured | Traced] = []
        self._next_save = 0.0

    def redefine(self, definitions: Mapping[str, Definition]) -> None:
        self.save()
        outcome = self.outcome
        before = suite.names_of(outcome.definitions, outcome.selection)
        outcome.definitions = self._files.definitions = definitions
        outcome.selection = self.request.select(definitions)
        if absent := before - suite.names_of(definitions, outcome.selection):
            outcome.notes[f"Left out: {NO_SUCH_PARAMS}"] = len(absent)

    def add_notes(self, notes: Iterable[str]) -> None:
        """Those on the commit as a whole."""
        self.outcome.notes |= Counter(set(notes))

    def todo(self) -> Selection:
        """The cases not tried in this run and, unless it is forced, not stored by any other."""
        request, todo = self.request, self.outcome.selection
        if not request.force:
            todo = self._files.missing(todo, quick=request.quick, peers=request.peers)
        return suite.without(self.outcome.definitions, todo, self._tried)

    def with_untraced(self, todo: Selection) -> Selection:
        """Adds the cases that must run again to give their kernels. Their first times stand."""
        definitions, selection = self.outcome.definitions, self.outcome.selection
        wanted = suite.names_of(definitions, todo) | self._untraced
        wanted |= {self._name(*case) for case in self._files.untraced(selection)}
        return suite.without(
            definitions, selection, suite.names_of(definitions, selection) - wanted
        )

    def add(self, case: Measured | Traced) -> None:
        if isinstance(case, Measured) and self._name(case.benchmark, case.index) in self._tried:
            return
        if isinstance(case, Measured):
            self._define_counters(case)
        self._batch.append(case)
        self._count(case)
        # Save often, but spend no more than a twentieth of the time on it.
        if (began := perf_counter()) >= self._next_save:
            self.save()
            self._next_save = began + 20 * (perf_counter() - began)

    def _define_counters(self, case: Measured) -> None:
        """A test's own numbers are known only once it has run."""
        definitions = cast(dict[str, Definition], self.outcome.definitions)
        main = definitions[case.benchmark]
        for tag in case.record.series if "tests" in main.get("lookback", {}) else ():
            if tag not in BY_TAG:
                row = sweeps.beside(main, counter(tag))
                definitions[row["name"]] = row

    def save(self) -> None:
        request, files = self.request, self._files
        if self._batch:
            files.add(self._batch, quick=request.quick, peers=request.peers, force=request.force)
            self._batch.clear()
            self.outcome.path = files.path
            self.add_notes(files.notes)

    def _name(self, benchmark: str, index: int) -> str:
        return case_name(benchmark, cases_of(self.outcome.definitions[benchmark])[index])

    def _count(self, case: Measured | Traced) -> None:
        outcome, name = self.outcome, self._name(case.benchmark, case.index)
        outcome.notes.update(set(case.notes))
        key = case.benchmark, cases_of(outcome.definitions[case.benchmark])[case.index]
        if isinstance(case, Traced):
            if key in outcome.records:
                outcome.records[key] = replace(outcome.records[key], kernels=case.kernels)
            self._untraced.discard(name)
            return
        self._tried.add(name)
        outcome.measured += 1
        outcome.records[key] = case.record
        record, definition = case.record, outcome.definitions[case.benchmark]
        for tag, value in record.series.items():
            if value.failed:
                own = rows.name_of(rows.family_of(case.benchmark), tag)
                row = case.benchmark if tag == record.tag else own
                outcome.failures[case_name(row, key[1])] = value.error
        outcome.failed += any(value.failed for value in record.series.values())
        if record.main.skipped:
            outcome.skips[name] = record.skip_reason
        if record.main.samples and uses_harness(definition) and self._on_gpu:
            self._untraced.add(name)
