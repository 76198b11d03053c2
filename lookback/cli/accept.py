"""`lookback accept`."""

from typing import Annotated

import typer

from lookback.cli.check import show
from lookback.cli.report import ResultsOption, find_results


def accept(
    commit: Annotated[str, typer.Argument(help="The commit that made the cases slower.")],
    why: Annotated[str, typer.Option(metavar="TEXT", help="Why the slowdown is worth having.")],
    bench: Annotated[
        list[str] | None,
        typer.Option(metavar="REGEX", help="Only cases that match. Default: all."),
    ] = None,
    results: ResultsOption = None,
) -> None:
    """Record in lookback.toml that a commit's slowdown is wanted."""
    from lookback.gate.accept import record_acceptance

    show(record_acceptance(commit, bench or [], why, *find_results(results)))
