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

MOST_SHOWN = 20  # failures, and files' paths


def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="The tools' files.")],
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
    suite: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The suite of a data.js that a plain list carries on."),
    ] = None,
) -> None:
    """Store other tools' results, for report and check.

    It reads nvbench, Google Benchmark, pytest-benchmark and github-action-benchmark, and a plain
    list of names, units and values.
    """
    from ..checkout.config import results_folder
    from ..importing.commits import Commits
    from ..importing.files import combine, read_file
    from ..importing.filing import file_run

    # All are read, and their commits found, before anything is written.
    runs = [run for path in files for run in read_file(path)]
    if machine is not None:
        runs = [_on_machine(run, machine) for run in runs]
    if suite is not None:
        runs = [_in_suite(run, suite) for run in runs]
    folder = results or results_folder(asv_folder().parent, writing=True)
    commits = Commits(commit, folder, files)
    groups: dict[tuple[object, ...], tuple[Revision, list[ToolRun]]] = {}
    for run, revision in zip(runs, commits.place(runs), strict=True):
        key = run.tool, run.hardware, revision.commit, *run.dependencies.items()
        groups.setdefault(key, (revision, []))[1].append(run)
    notes = commits.notes
    for revision, same in sorted(groups.values(), key=lambda group: group[0].date):
        filed = file_run(folder, run := combine(same), revision)
        lines = _describe(run, revision, filed)
        print("\n".join(map(text.plain, lines[:-1] if len(groups) > MOST_SHOWN else lines)))
        notes += [*run.notes, *filed.notes]
    if len(groups) > MOST_SHOWN:
        count = len({revision.commit for revision, _ in groups.values()})
        notes.append(f"{folder} has the results of {text.count(count, 'commit')} from these files.")
    for note in dict.fromkeys(notes):
        print(text.plain(note))


def _in_suite(run: "ToolRun", name: str) -> "ToolRun":
    from ..importing import github_action

    if run.tool != github_action.TOOL or run.commit:
        raise UserError(f"--suite is for a plain list of values, and {run.file} is none")
    return github_action.in_suite(run, name)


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
            for timing in failures[:MOST_SHOWN]
        ),
        f"  {action} {filed.path}",
    ]
