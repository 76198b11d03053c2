"""Measure revisions of one project."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from lookback_bench.harness.errors import UserError

from ..checkout.project import Project
from ..checkout.revisions import Revision
from ..store.definitions import count_cases
from ..system import installation
from .collector import Collector, CommitOutcome, Request
from .runner import Runner, Say
from .suite import Listing, require_cases
from .turns import Waiting, take_turns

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

    def current(self, say: Say) -> Listing:
        return self.runner.listing(self.project.working_tree, say)

    def measure(
        self, revision: Revision, request: Request, progress: Progress | None = None
    ) -> CommitOutcome:
        """Measure, in fresh processes, the cases not yet stored (or all, with `force`)."""
        with contextlib.ExitStack() as stack:
            done = total = 0

            def say(activity: str, finished: bool = False) -> None:
                nonlocal done
                done += finished
                if progress:
                    progress(done, total, activity)

            if revision.commit == self.project.working_tree.commit:
                # So that its harness can start while the benchmarks are being found.
                self.project.prepare(revision, say)
                stack.enter_context(self.runner.turn(say))
            notes = require_cases(self.current(say), request.bench, request.quick)
            collector = self.collector(revision, request)
            collector.add_notes(notes)
            if not request.force and not collector.with_untraced(collector.todo()):
                return collector.outcome  # with no commit exported or built
            try:
                stack.enter_context(self.runner.turn(say))
                collector.redefine(self.runner.listing(revision, say).definitions)
                # Only now: a run that had its turn first may have stored some.
                total = count_cases(collector.with_untraced(collector.todo()))
                return take_turns([self.steps(collector, say)])[0]
            except KeyboardInterrupt:
                raise Interrupted(collector.outcome) from None

    def collector(self, revision: Revision, request: Request) -> Collector:
        current = self.runner.listings[self.project.working_tree.commit]
        collector = Collector(request, self.runner.platform, revision, current.definitions)
        collector.outcome.path.parent.mkdir(parents=True, exist_ok=True)  # fail before measuring
        return collector

    def steps(
        self, collector: Collector, say: Callable[[str, bool], object]
    ) -> Generator[Waiting, None, CommitOutcome]:
        """Within the runner's turn, for a revision whose benchmarks the collector has been given.

        `say` is told what is happening, and whether a case has finished.
        """
        revision, todo = collector.outcome.revision, collector.with_untraced(collector.todo())
        request = collector.request
        events = self.runner.measure(revision, todo, request.time_only, **request.options)
        try:
            for event in events:
                if isinstance(event, Waiting):
                    yield event
                elif isinstance(event, str):
                    say(event, False)
                else:
                    before = collector.outcome.measured
                    collector.add(event)
                    say(event.activity, collector.outcome.measured > before)
        finally:
            events.close()
            collector.save()
        collector.add_notes(self.runner.listings[revision.commit].notes)
        return collector.outcome
