"""Measure commits on this machine for the gate. Nothing goes into the user's results."""

import contextlib
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from lookback.gate.rerun import Reading
from lookback.run.checkout import Revision
from lookback.run.collector import Request
from lookback.run.session import Session
from lookback.run.store import ENVIRONMENT
from lookback.run.suite import cases_of
from reports.analysis.history import Track
from reports.analysis.noise import assumed_noise
from reports.errors import UserError
from reports.results.folder import SKIPPED, read_folder, require_values
from reports.results.kernels import KernelReader
from reports.results.suite import Case
from reports.settings import Policy, Settings
from reports.text import count, plain

WORKING_TREE = "."


class LocalMeasurer:
    def __init__(
        self, session: Session, bench: Sequence[str], settings: Settings, keep: Path | None
    ) -> None:
        self.track = Track(session.hardware.name, ENVIRONMENT)
        self.repo = session.project.repo
        self.processes = 0
        self._session, self._bench, self._settings = session, bench, settings
        self._keep = keep
        self._revisions: dict[str, Revision] = {}

    def resolve(self, name: str) -> str:
        """The hash of a commit, or for `.` that or the label of the working tree."""
        if ".." in name:
            raise UserError(f"{name!r} is a range, where one commit is needed")
        project = self._session.project
        revision = project.working_tree if name == WORKING_TREE else project.revisions(name)[0]
        self._revisions[revision.label or revision.commit] = revision
        return revision.label or revision.commit

    def policy(self, case: Case) -> Policy:
        return self._settings.policy(case)

    def measure(
        self, commit: str, cases: Sequence[Case] | None, kernels: bool = False
    ) -> dict[Case, Reading]:
        revision = self._revisions.get(commit) or self._revisions[self.resolve(commit)]
        bench = [f"^{re.escape(case.asv_name)}$" for case in cases] if cases else self._bench
        self.processes += 1
        what = count(len(cases), "case") if cases else "all selected cases"
        print(f"[{self.processes}] Measuring {revision.name}: {what}", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory(prefix="lookback-") as folder:
            outcome = self._session.measure(revision, Request(Path(folder), bench, kernels=kernels))
            if self._keep:
                shutil.copytree(folder, self._keep / f"{self.processes:03}")
            results = read_folder(Path(folder))
            require_values(results)
            reader = KernelReader()
            traced = {case: reader.find(results.sources[0], case) for case in results.cases}

        points = results.points.assign(commit=0)
        found = [results.cases[number] for number in points["case"]]
        noise = assumed_noise(points, self._session.hardware.backend, [c.unit for c in found])
        # asv stores a case that was left out just as it stores a skipped one.
        chosen = {
            (name, cases_of(outcome.definitions[name])[index])
            for name, indices in outcome.selection.items()
            for index in indices
        }
        rows = zip(
            found, points["status"], points["value"], noise, points["error"].notna(), strict=True
        )
        errors = {case: plain(outcome.failures.get(case.asv_name, "")) for case in found}
        return {
            case: Reading(status, value, assumed, errors[case], sampled, traced[case])
            for case, status, value, assumed, sampled in rows
            if status != SKIPPED or (case.benchmark, case.reprs) in chosen
        }


@contextlib.contextmanager
def open_measurer(
    bench: Sequence[str], results: Path, settings: Settings, keep: Path | None = None
) -> Iterator[LocalMeasurer]:
    with Session.open(outputs=[results, keep or results]) as session:
        yield LocalMeasurer(session, bench, settings, keep)
