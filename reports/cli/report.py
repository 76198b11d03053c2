"""`lookback report`."""

from pathlib import Path
from typing import Annotated

import typer

ResultsOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="An asv results folder. Default: .asv/results.")
]


def report(
    results: ResultsOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Report folder. Default: .asv/report.")
    ] = None,
) -> None:
    """Write the dashboard, results.csv, changes.json and summary.md."""
    from reports.report import make_report

    index = make_report(results or asv_folder() / "results", out or asv_folder() / "report")
    print(f"Report: {index}")


def asv_folder() -> Path:
    """`.asv` beside the nearest asv.conf.json, where `lookback run` writes, or else here."""
    from reports.running.project import find_config

    config = find_config(Path.cwd())
    beside = config.parent / ".asv" if config and config.parent != Path.cwd() else None
    return beside if beside and not Path(".asv").is_dir() else Path(".asv")
