"""Measure commits on this machine for the gate. Nothing goes into the user's results."""

import math
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookback.checkout.revisions import Revision
from lookback.checkout.sources import SuiteEdits
from lookback.gate.progress import RoundProgress
from lookback.gate.readings import DISTURBED, Reading
from lookback.gate.rerun import Round
from lookback.gate.verdicts import DOUBTS
from lookback.run.collector import NO_SUCH_PARAMS, Request
from lookback.run.session import Session
from lookback.run.suite import Listing, require_cases
from lookback.run.turns import take_turns
from lookback.store.definitions import case_name, cases_of, series_by_main
from lookback_bench.harness.asv import rows
from lookback_bench.harness.errors import SweepError
from lookback_bench.harness.record.case import Record, Value
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.series import BESIDE, FIRST_CALL, Clock
from lookback_bench.harness.record.ticks import tick_of
from lookback_bench.harness.text import plain, printable
from reports.analysis.history import Track
from reports.analysis.noise import DEFAULT_NOISE, GPU_NOISE, HOST_NOISE
from reports.results.folder import FAILED, OK, SKIPPED
from reports.results.suite import Case, Suite
from reports.settings import Policy, Settings

#: What is left of a wall time's noise when the commits take turns: each process's own luck.
_NOISE_IN_TURNS = 0.015
#: Each commit's workers are forked from one process, and so share some of that luck.
_HOST_BIAS = 0.03
_CAPPED_BIAS = 0.06  # the clock that a GPU holds at its power cap wanders by this much
_JITTER_SECONDS = 0.08e-6  # of a GPU's time, from one process to the next on one card
_QUICKEST, _STEADY_SECONDS = 0.05, 1e-6  # a share of the samples, and an excess that is none
_FEWEST_SAMPLES = 3
_LACKS_MEMORY = re.compile("memory", re.IGNORECASE)

Whole = tuple[str, tuple[str, ...]]  # a case, by its main benchmark and its parameters
Records = dict[Whole, Record]


class LocalMeasurer:
    def __init__(
        self,
        session: Session,
        bench: Sequence[str],
        settings: Settings,
        keep: Path | None,
        fixed_addresses: bool,
    ) -> None:
        platform = session.runner.platform
        self.track = Track(platform.hardware.name, platform.environment)
        self.repo = session.project.repo
        self.processes = 0
        self._session, self._bench, self._settings = session, bench, settings
        self._keep, self._backend = keep, platform.hardware.backend
        self._fixed_addresses = fixed_addresses
        self._revisions: dict[str, Revision] = {}
        self._alone: set[Whole] = set()  # those that cannot be alive at both commits at once
        self._time_only: frozenset[str] = frozenset()
        self._by_wall: set[Case] = set()
        self._progress = RoundProgress()
        self.notes: list[str] = []
        self._say(*session.project.notes)

    def resolve(self, name: str) -> str:
        """The hash of a commit, or for `.` that or the label of the working tree."""
        revision = self._session.project.revision(name)
        self._revisions[revision.label or revision.commit] = revision
        return revision.label or revision.commit

    def policy(self, case: Case) -> Policy:
        return self._settings.policy(case)

    def listing(self, commit: str) -> Listing:
        return self._session.runner.listing(self._revision(commit), _show)

    def _revision(self, commit: str) -> Revision:
        return self._revisions.get(commit) or self._revisions[self.resolve(commit)]

    def measure(
        self, first: str, second: str, cases: Sequence[Case] | None, kernels: bool = False
    ) -> Round:
        commits = first, second
        wanted = {case.whole for case in cases} if cases else self._selected(commits)
        if not self._fixed_addresses and any(map(self._by_wall.__contains__, cases or ())):
            self._session.runner.renew_harnesses()  # so that their luck differs by round
        # A wall time's loop takes long, and heats the GPU.
        in_full = {case.whole for case in cases or () if case.beside and case.series != FIRST_CALL}
        self._time_only = frozenset(case_name(*case) for case in wanted - in_full if cases)
        records: list[Records] = [{}, {}]
        if side_by_side := wanted - self._alone:
            try:
                records = self._run(commits, side_by_side, kernels, in_turns=True)
                # Two copies may have wanted more memory than there is, or one port or file.
                self._alone |= {case for case in side_by_side if _may_clash(case, records)}
            except SweepError:  # as on a GPU that takes one process at a time
                self._alone |= side_by_side
        if alone := wanted & self._alone:
            again = self._run(commits, alone, kernels, in_turns=False)
            records = [old | new for old, new in zip(records, again, strict=True)]
        tick = tick_of(
            record.main.samples
            for side in records
            for record in side.values()
            if record.clock_on(self._backend) == Clock.GPU
        )
        one, other = (
            dict(self._readings(commit, wanted, own, others, tick))
            for commit, own, others in zip(commits, records, records[::-1], strict=True)
        )
        self._by_wall |= {case for case, reading in one.items() if reading.clock == Clock.WALL}
        return one, other

    def keep_apart(self, commits: Sequence[str]) -> None:
        """On a GPU, each commit's processes will have ended before the next one's start."""
        if self._backend == "cuda":
            self._alone |= self._selected(commits)

    def _selected(self, commits: Sequence[str]) -> set[Whole]:
        current = self._session.current(_show)
        self._say(*require_cases(current, self._bench, quick=False))
        listings = [current, *map(self.listing, commits)]
        return {
            (name, cases_of(listing.definitions[name])[index])
            for listing in listings
            for name, indices in Request(Path(), self._bench).select(listing.definitions).items()
            for index in indices
        }

    def _run(
        self, commits: Sequence[str], cases: set[Whole], kernels: bool, *, in_turns: bool
    ) -> list[Records]:
        listings = [self.listing(commit) for commit in commits]
        revisions = [self._revision(commit) for commit in commits]
        only = frozenset(case_name(*case) for case in cases)
        self._progress.start([revision.name for revision in revisions], len(cases), in_turns)
        with tempfile.TemporaryDirectory(prefix="lookback-") as scratch:
            folders, runs = [Path(scratch, side) for side in "ab"], []
            for revision, listing, folder in zip(revisions, listings, folders, strict=True):
                request = Request(
                    folder,
                    force=True,
                    kernels=kernels,
                    only=only,
                    time_only=self._time_only,
                    turns=in_turns,
                )
                collector = self._session.collector(revision, request)
                collector.redefine(listing.definitions)
                runs.append(self._session.steps(collector, self._progress))
            outcomes = take_turns(runs)
            for folder, outcome in zip(folders, outcomes, strict=True):
                self.processes += 1
                if self._keep:
                    shutil.copytree(folder, self._keep / f"{self.processes:03}")
                self._say(*outcome.notes)
        return [outcome.records for outcome in outcomes]

    def _readings(
        self, commit: str, wanted: set[Whole], records: Records, others: Records, tick: float
    ) -> Iterator[tuple[Case, Reading]]:
        definitions = self.listing(commit).definitions
        suite, together = Suite(definitions), series_by_main(definitions)
        for main, params in sorted(wanted):
            record = records.get((main, params)) or Record.skip(rows.tag_of(main), NO_SUCH_PARAMS)
            other = None if (main, params) in self._alone else others.get((main, params))
            series = [suite.cases[suite.number(name, params)] for name in together.get(main, ())]
            for case in series:
                value = record.value(rows.tag_of(case.benchmark))
                is_left_out = case.series in BESIDE and case_name(main, params) in self._time_only
                if not case.beside or (record.main.measured and not is_left_out):
                    yield case, self._reading(case, value, record, tick, other)
            if seconds := record.main.measured and record.facts.first_seconds:
                name = f"{series[0].family}.{FIRST_CALL.tag}"
                first = replace(series[0], benchmark=name, series=FIRST_CALL, beside=main)
                yield first, Reading(OK, seconds, HOST_NOISE, kernels=record.kernels)

    def _reading(
        self, case: Case, value: Value, record: Record, tick: float, other: Record | None
    ) -> Reading:
        """`other` is of the commit with which it took turns."""
        if not value.measured or value.number is None:
            why = plain(printable(value.error or record.skip_reason))
            return Reading(
                FAILED if value.failed else SKIPPED,
                math.nan,
                math.nan,
                why,
                absent=why == NO_SUCH_PARAMS,
            )
        number = value.number
        flags, size = record.facts.flags, abs(value.number) or math.inf
        clock = case.series.clock_on(self._backend, flags) if case.series else Clock.NONE
        noise = HOST_NOISE if case.unit == "seconds" else DEFAULT_NOISE
        error = _median_error(value.samples) / size
        if clock == Clock.GPU:
            noise = math.hypot(GPU_NOISE, max(_JITTER_SECONDS, tick / 2) / size)
        elif clock == Clock.WALL and other:
            noise = _NOISE_IN_TURNS
            if pair := _in_pairs(value, other.value(rows.tag_of(case.benchmark))):
                number, error = pair
        noise = math.hypot(noise, error)
        # A whole tick may part two commits in every process, and their jitter in several.
        apart = max(1.01 * tick, 1.5 * _JITTER_SECONDS)
        bias = {Clock.WALL: _HOST_BIAS, Clock.GPU: apart / size}.get(clock, 0.0)
        if clock == Clock.WALL and Flag.CAPPED in flags:
            bias = _CAPPED_BIAS
        doubt = next((text for flag, text in DOUBTS.items() if flag in flags), "")
        facts = record.kernels, "" if case.beside else doubt, clock, bias
        excess = _excess(value.samples) if clock == Clock.GPU else 0.0
        restless = clock == Clock.GPU and (Flag.RESTED in flags or excess > DISTURBED)
        launch = record.facts.empty_launch if clock == Clock.GPU else 0.0
        sampled = bool(value.samples)
        return Reading(
            OK, number, noise, "", sampled, *facts, restless=restless, excess=excess, launch=launch
        )

    def edits(self, commit: str) -> SuiteEdits:
        return self._session.runner.edits.get(self._revision(commit).commit, SuiteEdits())

    def deleted(self, base: str, head: str) -> Iterator[Case]:
        """The selected cases that only the base defines."""
        gone = self.listing(base).deleted
        definitions = {name: gone[name] for name in gone.keys() - self.listing(head).deleted}
        suite, request = Suite(definitions), Request(Path(), self._bench)
        for name, indices in request.select(self.listing(base).definitions | definitions).items():
            for index in indices if name in definitions else ():
                yield suite.cases[suite.number(name, cases_of(definitions[name])[index])]

    def _say(self, *notes: str) -> None:
        for note in notes:
            if note not in self.notes:
                print(printable(note), file=sys.stderr)
                self.notes.append(note)


def _excess(samples: Sequence[float]) -> float:
    if len(samples) < _FEWEST_SAMPLES:
        return 0.0
    quickest, median = np.quantile(samples, [_QUICKEST, 0.5])
    return max(float(median / (quickest + _STEADY_SECONDS)) - 1, 0.0)


def _median_error(samples: Sequence[float]) -> float:
    if len(samples) < _FEWEST_SAMPLES:
        return 0.0
    low, high = np.quantile(samples, [0.25, 0.75])
    return float(high - low) / math.sqrt(len(samples))


def _in_pairs(own: Value, other: Value) -> tuple[float, float] | None:
    """The level and its relative error, with each sample held against the other commit's of the
    same moment. A host's pace can change by half from one to the next."""
    if (count := min(len(own.samples), len(other.samples))) < _FEWEST_SAMPLES:
        return None
    ours, theirs = np.log([own.samples[:count], other.samples[:count]])
    middle, half = np.median(ours + theirs) / 2, (ours - theirs) / 2
    # Each side's error, as if the two were independent.
    return math.exp(middle + np.median(half)), math.sqrt(2) * _median_error(half.tolist())


def _show(activity: str) -> None:
    print(plain(activity), file=sys.stderr)


def _may_clash(case: Whole, sides: Sequence[Records]) -> bool:
    records = [side[case] for side in sides if case in side]
    return any(r.main.failed or _LACKS_MEMORY.search(r.skip_reason) for r in records)
