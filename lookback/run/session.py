"""Measure revisions of one project, each by the working tree's benchmarks."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lookback_bench.harness.errors import UserError

from ..checkout.project import Project
from ..checkout.revisions import Revision
from ..store.definitions import count_cases
from ..system import installation
from .collector import Collector, CommitOutcome, Request
from .runner import Runner
from .suite import require_cases

#: Called with the cases done, the cases in all (0 until they are known), and what is happening now.
Progress = Callable[[int, int, str], None]


class Interrupted(KeyboardInterrupt):
    """Carries what was finished, all of which has been saved."""

    def __init__(self, outcome: CommitOutcome) -> None:
        self.outcome = outcome


class Session:
    def __init__(self, project: Project, probe: dict[str, str]) -> None:
        self.project, self.runner = project, Runner(project, probe)

    @classmethod
    @contextlib.contextmanager
    def open(cls, start: Path | None = None, outputs: Sequence[Path] = ()) -> Iterator["Session"]:
        """`outputs` are folders that the run writes, which do not make the tree dirty."""
        with ThreadPoolExecutor(1) as pool:
            probing = pool.submit(installation.probe)  # starts CUDA, which takes a second
            with Project.open(start, outputs) as project:
                if problem := probing.result()["problem"]:
                    raise UserError(problem)
                yield cls(project, probing.result())

    def measure(
        self, revision: Revision, request: Request, progress: Progress | None = None
    ) -> CommitOutcome:
        """Measure, in fresh processes, the cases not yet stored (or all, with `force`)."""
        runner, done, total = self.runner, 0, 0

        def say(activity: str) -> None:
            if progress:
                progress(done, total, activity)

        with contextlib.ExitStack() as stack:
            if revision.commit == self.project.working_tree.commit:
                # So that its harness can start while the benchmarks are being found.
                self.project.prepare(revision, say)
                stack.enter_context(runner.turn(say))
            current = runner.listing(self.project.working_tree, say)
            notes = require_cases(current, request.bench, request.quick)
            collector = Collector(request, runner.platform, revision, current.definitions)
            collector.add_notes(notes)
            outcome = collector.outcome
            outcome.path.parent.mkdir(parents=True, exist_ok=True)  # fail before measuring
            if not request.force and not collector.with_untraced(collector.todo()):
                return outcome  # with no commit exported or built
            try:
                stack.enter_context(runner.turn(say))
                listing = runner.listing(revision, say)
                collector.redefine(listing.definitions)
                # Only now: a run that had its turn first may have stored some.
                todo = collector.with_untraced(collector.todo())
                total = count_cases(todo)
                with contextlib.closing(
                    runner.measure(revision, todo, **request.options)
                ) as events:
                    for event in events:
                        if not isinstance(event, str):
                            collector.add(event)
                            done = outcome.measured
                        say(event if isinstance(event, str) else event.activity)
            except KeyboardInterrupt:
                raise Interrupted(outcome) from None
            finally:
                collector.save()
        collector.add_notes(listing.notes)
        return outcome
