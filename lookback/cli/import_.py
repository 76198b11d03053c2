"""`lookback import`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lookback_bench.harness.errors import UserError
from reports import text

from .report import ResultsOption, asv_folder

if TYPE_CHECKING:
    from ..checkout.revisions import Revision
    from ..importing.filing import Filed
    from ..importing.timings import ToolRun

MOST_FAILURES_SHOWN = 20


def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="The tools' JSON files.")],
    commit: Annotated[
        str | None,
        typer.Option(
            metavar="REVISION",
            help="The commit that was measured. Default: the one that a file names, or else HEAD.",
        ),
    ] = None,
    results: ResultsOption = None,
    machine: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The hardware's name, where a file names no GPU."),
    ] = None,
) -> None:
    """Store results from nvbench, Google Benchmark or pytest-benchmark, for report and check."""
    from ..checkout.config import results_folder
    from ..importing.commits import revision_for
    from ..importing.files import combine, read_file
    from ..importing.filing import file_run

    # All are read, and their commits found, before anything is written.
    runs = [run for path in files for run in read_file(path)]
    if machine is not None:
        runs = [_on_machine(run, machine) for run in runs]
    folder = results or results_folder(asv_folder().parent, writing=True)
    groups: dict[tuple[object, ...], list[ToolRun]] = {}
    for run in runs:
        named = (run.commit, run.dirty) if commit is None else None
        groups.setdefault((run.tool, run.hardware, named, *run.dependencies.items()), []).append(
            run
        )
    planned = [
        (run, *revision_for(run, commit, folder, files)) for run in map(combine, groups.values())
    ]
    notes = []
    revisions: dict[str, Revision] = {}
    for run, found, about_commit in planned:
        revision = revisions.setdefault(found.commit, found)  # one date, whatever each file says
        filed = file_run(folder, run, revision)
        print("\n".join(map(text.plain, _describe(run, revision, filed))))
        notes += [*run.notes, *about_commit, *filed.notes]
    for note in dict.fromkeys(notes):
        print(text.plain(note))


def _on_machine(run: "ToolRun", name: str) -> "ToolRun":
    if run.hardware.backend == "cuda":
        raise UserError("--machine is for files that name no GPU, and nvbench's name theirs")
    if not any(letter.isascii() and letter.isalnum() for letter in name):
        raise UserError(f"--machine {name!r} needs a letter or a digit, to name a folder by")
    return replace(run, hardware=replace(run.hardware, model=name))


def _describe(run: "ToolRun", revision: "Revision", filed: "Filed") -> list[str]:
    failures = [timing for timing in run.timings if timing.record.main.failed]
    counts = {
        "skipped": sum(timing.record.main.skipped for timing in run.timings),
        "failed": len(failures),
        "in place of earlier values": filed.replaced,
    }
    details = "".join(f", {number:,} {what}" for what, number in counts.items() if number)
    action = "Stored in" if filed.changed else "Already in"
    return [
        f"{revision.name} on {run.hardware.model}, from {run.tool}: "
        f"{text.count(len(run.timings), 'case')}{details}.",
        *(
            f"  {timing.name} failed: {timing.record.main.error}"
            for timing in failures[:MOST_FAILURES_SHOWN]
        ),
        f"  {action} {filed.path}",
    ]
