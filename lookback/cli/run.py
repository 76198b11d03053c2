"""`lookback run`."""

import contextlib
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.text import printable
from reports import text

from ..run import terminal

if TYPE_CHECKING:
    from ..checkout.project import Project
    from ..checkout.revisions import Revision
    from ..run.collector import CommitOutcome, Request
    from ..run.session import Progress, Session


def run(
    revisions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="REVISIONS",
            help="Commits, or ranges like v1..main. Default: the working tree.",
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer cases and samples.")] = False,
    bench: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Only cases that match, parameters included."),
    ] = None,
    peers: Annotated[bool, typer.Option("--peers", help="Time each case's peers too.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Measure stored cases again.")] = False,
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Results folder. Default: asv's results_dir.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Report folder. Default: .asv/report.")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Spread the commits over this Dask cluster."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Spread them over N local workers, one a GPU."),
    ] = None,
    wait: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="How long a cluster may lack workers.")
    ] = 60,
) -> None:
    """Measure the working tree or some commits, and write the report."""
    from ..checkout.config import results_folder, settings_start
    from ..checkout.project import Project
    from ..cluster.connect import require_dask
    from ..run.collector import Request
    from ..run.session import Session
    from ..system import locks

    for option, folder in (("--results", results), ("--out", out)):
        if folder and folder.exists() and not folder.is_dir():
            raise UserError(f"{option} {folder} is not a folder")
    if scheduler is not None and workers:
        raise UserError("--workers starts a cluster and --scheduler joins one; give only one")
    if scheduler is not None and not scheduler.strip():
        raise UserError("--scheduler is empty; an address looks like tcp://HOST:8786")
    if spread := bool(scheduler or workers):
        require_dask()
    outputs = [folder for folder in (results, out) if folder]
    with _interruptible(), (Project if spread else Session).open(outputs=outputs) as source:
        project = source if isinstance(source, Project) else source.project
        for note in project.notes:
            print(printable(note))
        start = results
        if not results:
            results = results_folder(project.root, writing=True)
            start = settings_start(project.root, results)
        out = out or project.root / ".asv" / "report"
        named = {r.commit: r for spec in revisions or () for r in project.revisions(spec)}
        command = _RunCommand(
            list(named.values()) or [project.working_tree],
            Request(results, bench or (), quick, peers, force),
            out / "peers.md" if peers else None,
        )
        if isinstance(source, Project):
            command.run_on_cluster(source, scheduler, workers or 0, wait)
        else:
            command.run_here(source)

    from reports.report import make_report

    if not command.abandoned or any(results.glob("*/*.json")):
        with locks.hold(results / ".report-lock"):  # two runs would tear each other's pages
            index = make_report(results, out, repo=project.repo, settings_start=start)
        print(f"Report: {index}")
    if command.abandoned:
        names = ", ".join(revision.name for revision in command.abandoned)
        raise UserError(
            f"workers kept dying on {names}. Measure there without a cluster to see why"
        )
    raise typer.Exit(int(command.failed))


@dataclass
class _RunCommand:
    revisions: "list[Revision]"
    request: "Request"
    markdown: Path | None  # where the table goes as well
    failed: bool = False
    abandoned: "Sequence[Revision]" = ()

    def run_here(self, session: "Session") -> None:
        from ..run.session import Interrupted

        hardware = session.runner.description
        print(hardware, flush=True)
        for revision in self.revisions:
            try:
                with _progress_bar(revision.name) as progress:
                    outcome = session.measure(revision, self.request, progress)
            except Interrupted as stop:
                if stop.outcome.measured:
                    self._show_table(stop.outcome, hardware)
                    _show_trouble(stop.outcome)
                raise
            self._show(outcome, hardware)

    def run_on_cluster(
        self, project: "Project", scheduler: str | None, workers: int, wait: float
    ) -> None:
        from ..cluster.connect import open_client
        from ..cluster.dispatch import Dispatcher

        self.request.results_dir.mkdir(parents=True, exist_ok=True)  # fail before measuring
        title = text.count(len(self.revisions), "commit")
        with open_client(scheduler, workers, wait) as client, _progress_bar(title) as progress:

            def say(line: str) -> None:
                print(printable(line), flush=True)

            cluster = Dispatcher(
                client, project, self.request, wait=wait, say=say, progress=progress
            )
            with contextlib.closing(cluster.run(self.revisions)) as finished:
                for outcome, hardware in finished:
                    self._show(outcome, hardware)
            self.abandoned = cluster.abandoned

    def _show(self, outcome: "CommitOutcome", hardware: str) -> None:
        if outcome.revision is self.revisions[-1]:
            self._show_table(outcome, hardware)
        _show_trouble(outcome)
        print(terminal.count_line(outcome), flush=True)
        self.failed = self.failed or bool(outcome.failures)

    def _show_table(self, outcome: "CommitOutcome", hardware: str) -> None:
        from ..run.table import Table

        if not outcome.path.exists():  # the commit has none of the cases
            return
        table = Table(outcome.path, outcome.definitions, outcome.selection)
        print(f"\n{table.plain()}\n")
        if self.markdown:
            self.markdown.parent.mkdir(parents=True, exist_ok=True)
            heading = f"{hardware} Measured at {outcome.revision.name}."
            self.markdown.write_text(table.markdown(heading), encoding="utf-8")
            print(f"Peer table: {self.markdown}")


def _show_trouble(outcome: "CommitOutcome") -> None:
    for line in terminal.trouble_lines(outcome):
        print(line)


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("\nInterrupted. Finished cases are stored; run again to resume.", file=sys.stderr)
        raise typer.Exit(130) from None


@contextlib.contextmanager
def _progress_bar(title: str) -> Iterator["Progress"]:
    if not sys.stderr.isatty():
        yield _ProgressLog(title)
        return
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[now]}", markup=False),
        console=console.Console(stderr=True, soft_wrap=True),  # lines printed meanwhile stay whole
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=2,  # drawing competes with the host path for a core
    )
    with bar:
        task = bar.add_task(title, total=None, now="starting")
        yield lambda done, total, now: bar.update(
            task, completed=done, total=total or None, now=text.plain(now)
        )


class _ProgressLog:
    """The bar as a log can show it: a line for each tenth."""

    def __init__(self, title: str) -> None:
        self._title, self._tenths, self._start = title, -1, time.monotonic()

    def __call__(self, done: int, total: int, now: str) -> None:
        if not total:
            print(text.plain(now), file=sys.stderr)
        elif (tenths := 10 * done // total) > self._tenths:
            self._tenths = tenths
            bar = f"[{'#' * tenths:<10}] {done}/{total}, {time.monotonic() - self._start:.0f} s"
            print(self._title, bar, text.plain(now), file=sys.stderr)
