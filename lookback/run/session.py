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
from .runner import Runner, hardware_of
from .suite import count_cases

#: Called with the cases done, the cases in all, and what is happening now.
Progress = Callable[[int, int, str], None]


class Interrupted(KeyboardInterrupt):
    """Carries what was finished, all of which has been saved."""

    def __init__(self, outcome: CommitOutcome) -> None:
        self.outcome = outcome


class Session:
    def __init__(self, project: Project, probe: dict[str, str]) -> None:
        self.project, self.runner = project, Runner(project, probe)
        self.hardware = hardware_of(probe)

    @classmethod
    @contextlib.contextmanager
    def open(cls, start: Path | None = None, outputs: Sequence[Path] = ()) -> Iterator["Session"]:
        """`outputs` are folders that the run writes, which do not make the tree dirty."""
        probe = installation.probe()
        if probe["problem"]:
            raise UserError(probe["problem"])
        with Project.open(start, outputs) as project:
            yield cls(project, probe)

    def measure(
        self, revision: Revision, request: Request, progress: Progress | None = None
    ) -> CommitOutcome:
        """Measure, in a fresh process, the cases not yet stored (or all, with `force`)."""
        collector = Collector(request, self.hardware, revision, self.runner.definitions)
        outcome = collector.outcome
        outcome.path.parent.mkdir(parents=True, exist_ok=True)  # fail before measuring, not after
        total = count_cases(collector.with_untraced(collector.todo()))

        def say(activity: str) -> None:
            if progress:
                progress(outcome.measured, total, activity)

        if not total:
            return outcome
        try:
            with self.runner.turn(say), contextlib.ExitStack() as stack:
                stack.callback(collector.save)
                # Again: the run that went first may have stored some.
                todo = collector.with_untraced(collector.todo())
                total = count_cases(todo)
                events = self.runner.measure(revision, todo, **request.options)
                for event in stack.enter_context(contextlib.closing(events)):
                    if isinstance(event, Measured):
                        collector.add(event)
                    say(event if isinstance(event, str) else event.activity)
        except KeyboardInterrupt:
            raise Interrupted(outcome) from None
        return outcome
