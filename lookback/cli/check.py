"""`lookback check`."""

import enum
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lookback.cli.report import ResultsOption, find_results
from lookback_bench.harness.errors import UserError

if TYPE_CHECKING:
    from reports.settings import Settings

ThresholdOption = Annotated[
    float | None, typer.Option(metavar="PERCENT", help="The least change that counts.")
]


class Format(enum.StrEnum):
    text = "text"
    markdown = "markdown"
    json = "json"


def check(
    base: Annotated[str, typer.Argument(help="The commit to compare with.")],
    head: Annotated[
        str, typer.Argument(help="The commit to judge. With --run, . is the working tree.")
    ],
    run: Annotated[
        bool, typer.Option("--run", help="Measure both now instead of reading stored results.")
    ] = False,
    bench: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Only cases that match, parameters included."),
    ] = None,
    machine: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Only the stored results of these machines or tools."),
    ] = None,
    results: ResultsOption = None,
    threshold: ThresholdOption = None,
    form: Annotated[
        Format, typer.Option("--format", help="How to print the verdicts.")
    ] = Format.text,
    keep: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="With --run, keep each run's results in a folder here."),
    ] = None,
) -> None:
    """Say whether HEAD is slower than BASE.

    Exits with 1 if it is or if a case newly fails, and with 2 if that cannot be ruled out.
    """
    from lookback.checkout.remote import existing_clone

    clone = None if results else existing_clone(Path.cwd())
    results, start = find_results(results)
    settings = settings_for(start, threshold)
    if run and machine:
        raise UserError("--machine chooses among stored results, and --run measures on this one")
    if run:
        from lookback.gate.start import compare_measured

        comparison = compare_measured(base, head, bench or [], results, settings, keep)
    elif keep:
        raise UserError("--keep goes with --run, since a check of stored results measures nothing")
    else:
        from lookback.gate.stored import compare_stored
        from reports.analysis.ancestry import resolve_name
        from reports.analysis.history import open_history

        if clone:
            base, head = (resolve_name(clone, name) or name for name in (base, head))
        history = open_history(results, settings, clone)
        comparison = compare_stored(history, base, head, bench or [], machine or [])
    from lookback.gate import render

    styles = {"text": render.as_text, "markdown": render.as_markdown, "json": render.as_json}
    show(styles[form](comparison))
    raise typer.Exit(comparison.exit_status)


def settings_for(start: Path, threshold: float | None) -> "Settings":
    from reports.settings import find_settings

    if threshold is not None and not 0 <= threshold < float("inf"):
        raise UserError(f"--threshold must be a number of percent, 0 or more, not {threshold}")
    settings = find_settings(start)
    return settings if threshold is None else replace(settings, threshold=threshold / 100)


def show(text: str) -> None:
    """Print even where the terminal's encoding lacks a character of some name."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
