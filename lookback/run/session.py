"""Measure revisions of one project, each by the working tree's benchmarks."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from reports.errors import UserError

from . import installation
from .checkout import Revision
from .collector import Collector, CommitOutcome, Request
from .launch import Measured
from .project import Project
from .runner import Runner, describe_hardware, hardware_of
from .suite import Definition, count_cases

#: Called with the cases done, the cases in all, and what is happening now.
Progress = Callable[[int, int, str], None]


class Interrupted(KeyboardInterrupt):
    """Carries what was finished, all of which has been saved."""

    def __init__(self, outcome: CommitOutcome) -> None:
        self.outcome = outcome


class Session:
    def __init__(self, project: Project, probe: dict[str, str]) -> None:
        self._project, self._runner = project, Runner(project, probe)
        self.hardware = hardware_of(probe)
        self.host_reason = probe["reason"]
        self.description = describe_hardware(probe)
        self.root = project.root
        self.results_dir = project.results_dir
        self.repo = project.repo
        self.working_tree = project.working_tree

    @classmethod
    @contextlib.contextmanager
    def open(cls, start: Path | None = None, outputs: Sequence[Path] = ()) -> Iterator["Session"]:
        """`outputs` are folders that the run writes, which do not make the tree dirty."""
        probe = installation.probe()
        if probe["problem"]:
            raise UserError(probe["problem"])
        with Project.open(start, outputs) as project:
            yield cls(project, probe)

    def revisions(self, spec: str) -> list[Revision]:
        """The commits in a range, oldest first, or the one commit named."""
        return self._project.revisions(spec)

    def resolve(self, name: str) -> Revision:
        if ".." in name:
            raise UserError(f"{name!r} is a range, where one commit is needed")
        return self.revisions(name)[0]

    @property
    def definitions(self) -> dict[str, Definition]:
        return self._runner.definitions

    def measure(
        self,
        revision: Revision,
        results_dir: Path,
        bench: Sequence[str] = (),
        *,
        quick: bool = False,
        peers: bool = False,
        force: bool = False,
        kernels: bool = True,
        progress: Progress | None = None,
    ) -> CommitOutcome:
        """Measure, in a fresh process, the cases not yet stored (or all, with `force`)."""
        request = Request(
            results_dir, [bench] if isinstance(bench, str) else bench, quick, peers, force
        )
        collector = Collector(request, self.hardware, revision, self.definitions)
        outcome = collector.outcome
        outcome.path.parent.mkdir(parents=True, exist_ok=True)  # fail before measuring, not after
        total = count_cases(collector.with_untraced(collector.todo()))

        def say(activity: str) -> None:
            if progress:
                progress(outcome.measured, total, activity)

        if not total:
            return outcome
        try:
            with self._runner.turn(say), contextlib.ExitStack() as stack:
                stack.callback(collector.save)
                # Again: the run that went first may have stored some.
                todo = collector.with_untraced(collector.todo())
                total = count_cases(todo)
                events = self._runner.measure(
                    revision, todo, quick=quick, peers=peers, kernels=kernels
                )
                for event in stack.enter_context(contextlib.closing(events)):
                    if isinstance(event, Measured):
                        collector.add(event)
                    say(event if isinstance(event, str) else event.activity)
        except KeyboardInterrupt:
            raise Interrupted(outcome) from None
        return outcome
