"""`lookback run`."""

import contextlib
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .. import text
from ..errors import UserError

if TYPE_CHECKING:
    from ..running import Outcome, Progress, Revision, Session

FAILURES_SHOWN = 20


def run(
    revisions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[REVISIONS]",
            help="Commits, or ranges like v1..main. Default: the working tree.",
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Fewer cases and samples.")] = False,
    bench: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Only cases that match, parameters included."),
    ] = None,
    peers: Annotated[bool, typer.Option("--peers", help="Time CUB, CuPy and PyTorch too.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Measure stored cases again.")] = False,
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Results folder. Default: .asv/results.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Report folder. Default: .asv/report.")
    ] = None,
) -> None:
    """Measure the working tree or some commits, and write the report."""
    from ..running import Interrupted, Session

    for option, folder in (("--results", results), ("--out", out)):
        if folder and folder.exists() and not folder.is_dir():
            raise UserError(f"{option} {folder} is not a folder")
    failed = False
    with _interruptible(), Session.open(outputs=[p for p in (results, out) if p]) as session:
        results = results or session.results_dir
        out = out or session.results_dir.with_name("report")
        named = {r.commit: r for spec in revisions or () for r in session.revisions(spec)}
        chosen = list(named.values()) or [session.working_tree]
        print(_describe_hardware(session), flush=True)
        markdown = out / "peers.md" if peers else None
        measure = partial(session.measure, bench=bench or (), quick=quick, peers=peers, force=force)
        for revision in chosen:
            try:
                with _progress_bar(revision.name) as progress:
                    outcome = measure(revision, results, progress=progress)
            except Interrupted as stop:
                if stop.outcome.measured:
                    _show_table(session, revision, stop.outcome, markdown)
                    _show_trouble(stop.outcome)
                raise
            if revision is chosen[-1]:
                _show_table(session, revision, outcome, markdown)
            _show_trouble(outcome)
            _show_counts(revision, outcome)
            failed = failed or bool(outcome.failures)

    from ..report import make_report

    print(f"Report: {make_report(results, out, repo=session.repo)}")
    raise typer.Exit(int(failed))


def _describe_hardware(session: "Session") -> str:
    found = session.hardware
    if found.backend == "host":
        return f"No GPU is used ({session.host_reason}): timing the host path on {found.model}."
    return f"{found.model}, driver {found.driver}, CuPy {found.cupy}."


def _show_table(
    session: "Session", revision: "Revision", outcome: "Outcome", markdown: Path | None
) -> None:
    from ..running.table import Table

    table = Table(outcome.path, session.definitions, outcome.selection)
    print(f"\n{table.plain()}\n")
    if markdown:
        markdown.parent.mkdir(parents=True, exist_ok=True)
        heading = f"{_describe_hardware(session)} Measured at {revision.name}."
        markdown.write_text(table.markdown(heading), encoding="utf-8")
        print(f"Peer table: {markdown}")


def _show_trouble(outcome: "Outcome") -> None:
    for note, count in outcome.notes.items():
        print(f"{note} ({text.count(count, 'case')})" if count > 1 else note)
    for name, cause in list(outcome.failures.items())[:FAILURES_SHOWN]:
        print(f"FAILED {text.plain(name)}: {cause}")


def _show_counts(revision: "Revision", outcome: "Outcome") -> None:
    total = sum(map(len, outcome.selection.values()))
    counts = {
        "measured": outcome.measured - outcome.skipped - len(outcome.failures),
        "skipped": outcome.skipped,
        "failed": len(outcome.failures),
        "already stored (--force measures them again)": total - outcome.measured,
    }
    parts = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    print(f"{revision.name}: {parts}.", flush=True)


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
        console=console.Console(stderr=True),
        transient=True,
        refresh_per_second=2,  # drawing competes with the host path for a core
    )
    with bar:
        task = bar.add_task(title, total=None, now="starting")
        yield lambda done, total, now: bar.update(task, completed=done, total=total, now=now)


class _ProgressLog:
    """The bar as a log can show it: a line for each tenth."""

    def __init__(self, title: str) -> None:
        self._title, self._tenths, self._start = title, -1, time.monotonic()

    def __call__(self, done: int, total: int, now: str) -> None:
        tenths = 10 * done // total
        if tenths > self._tenths:
            self._tenths = tenths
            bar = f"[{'#' * tenths:<10}] {done}/{total}, {time.monotonic() - self._start:.0f} s"
            print(self._title, bar, now, file=sys.stderr)
