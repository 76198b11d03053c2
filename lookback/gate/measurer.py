"""Measure commits on this machine for the gate. Nothing goes into the user's results."""

import math
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lookback.checkout.revisions import Revision
from lookback.gate.rerun import Reading
from lookback.run.collector import NO_SUCH_PARAMS, CommitOutcome, Request
from lookback.run.session import Session
from lookback.run.suite import names_of, without
from lookback.store.definitions import case_name, cases_of
from lookback_bench.harness.text import printable
from reports.analysis.history import Track
from reports.analysis.noise import assumed_noise
from reports.results.folder import SKIPPED, read_folder
from reports.results.kernels import KernelReader
from reports.results.suite import Case, Suite
from reports.settings import Policy, Settings
from reports.text import count, plain


class LocalMeasurer:
    def __init__(
        self, session: Session, bench: Sequence[str], settings: Settings, keep: Path | None
    ) -> None:
        platform = session.runner.platform
        self.track = Track(platform.hardware.name, platform.environment)
        self.repo = session.project.repo
        self.processes = 0
        self._session, self._bench, self._settings = session, bench, settings
        self._keep = keep
        self._revisions: dict[str, Revision] = {}
        self.notes: list[str] = []
        self._say(*session.project.notes)

    def resolve(self, name: str) -> str:
        """The hash of a commit, or for `.` that or the label of the working tree."""
        revision = self._session.project.revision(name)
        self._revisions[revision.label or revision.commit] = revision
        return revision.label or revision.commit

    def policy(self, case: Case) -> Policy:
        return self._settings.policy(case)

    def measure(
        self, commit: str, cases: Sequence[Case] | None, kernels: bool = False
    ) -> dict[Case, Reading]:
        revision = self._revisions.get(commit) or self._revisions[self.resolve(commit)]
        only = frozenset(case_name(*case.whole) for case in cases) if cases else None
        self.processes += 1
        what = count(len(cases), "case") if cases else "all selected cases"
        print(f"[{self.processes}] Measuring {revision.name}: {what}", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory(prefix="lookback-") as folder:
            request = Request(Path(folder), self._bench, force=True, kernels=kernels, only=only)
            outcome = self._session.measure(revision, request)
            if self._keep:
                shutil.copytree(folder, self._keep / f"{self.processes:03}")
            self._say(*outcome.notes)
            absent = self._absent_cases(request, outcome)
            if not outcome.selection:
                return absent
            results = read_folder(Path(folder))
            reader = KernelReader()
            traced = {case: reader.find(results.sources[0], case) for case in results.cases}

        points = results.points.assign(commit=0)
        found = [results.cases[number] for number in points["case"]]
        noise = assumed_noise(points, results.sources[0], [c.unit for c in found])
        # asv stores a case that was left out just as it stores a skipped one.
        chosen = {
            (name, cases_of(outcome.definitions[name])[index])
            for name, indices in outcome.selection.items()
            for index in indices
        }
        facts = points["status"], points["value"], points["error"].notna(), points["stale"]
        rows = zip(found, noise, *facts, strict=True)
        reasons = outcome.skips | outcome.failures
        errors = {case: plain(printable(reasons.get(case.asv_name, ""))) for case in found}
        return absent | {
            case: Reading(status, value, assumed, errors[case], sampled, traced[case], stale)
            for case, assumed, status, value, sampled, stale in rows
            if status != SKIPPED or case.whole in chosen
        }

    def _absent_cases(self, request: Request, outcome: CommitOutcome) -> dict[Case, Reading]:
        """Those of the working tree whose parameters the commit does not have."""
        session = self._session
        current = session.runner.listings[session.project.working_tree.commit].definitions
        present, suite = names_of(outcome.definitions, outcome.selection), Suite(current)
        left = without(current, request.select(current), present)
        return {
            suite.cases[suite.number(name, cases_of(current[name])[index])]: Reading(
                SKIPPED, math.nan, math.nan, NO_SUCH_PARAMS
            )
            for name, indices in left.items()
            for index in indices
        }

    def unmeasured_changes(self, base: str, head: str) -> list[str]:
        """The files of the suite in which two commits differ, though both ran the same copy."""
        listings = self._session.runner.listings
        old, new = (listings[self._revisions[c].commit].other_benchmarks for c in (base, head))
        return sorted(name for name in old | new if old.get(name) != new.get(name))

    def _say(self, *notes: str) -> None:
        for note in notes:
            if note not in self.notes:
                print(printable(note), file=sys.stderr)
                self.notes.append(note)
