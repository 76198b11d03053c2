"""`lookback report`."""

import tempfile
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

import reports
from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import git

SAMPLE = Path(reports.__file__).with_name("sample")
#: In the sample's folder: the measured commits, from which its report takes the edited lines.
SAMPLE_PROJECT = "project.bundle"

ResultsOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="An asv results folder. Default: asv's results_dir."),
]


def report(
    results: ResultsOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Report folder. Default: .asv/report.")
    ] = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Use GPU results with planted regressions.")
    ] = False,
    show: Annotated[bool, typer.Option("--open", help="Open the dashboard in a browser.")] = False,
) -> None:
    """Write the dashboard, results.csv, changes.json and summary.md."""
    from lookback.checkout.remote import existing_clone
    from reports.report import make_report

    if sample:
        if results:
            raise UserError("--sample and --results both name the results; give one of them")
        with tempfile.TemporaryDirectory() as project:
            git(Path(project), "clone", str(SAMPLE / SAMPLE_PROJECT), ".")
            index = make_report(SAMPLE, out or asv_folder() / "sample-report", repo=Path(project))
    else:
        clone = None if results else existing_clone(Path.cwd())
        results, start = find_results(results)
        out = out or asv_folder() / "report"
        index = make_report(results, out, repo=clone, settings_start=start)
    print(f"Report: {index}")
    if show and not webbrowser.open(index.resolve().as_uri()):
        print("No browser was found here. Copy the report's folder to a machine that has one.")


def find_results(given: Path | None) -> tuple[Path, Path]:
    """The results folder, by default the project's, and where to look for its lookback.toml."""
    from lookback.checkout import config

    if given:
        return given, given
    root = asv_folder().parent
    results = config.results_folder(root)
    return results, config.settings_start(root, results)


def asv_folder() -> Path:
    """The one that `lookback run` writes to, unless there is one here."""
    from lookback.checkout.config import home_folder

    is_here = Path(".asv").is_dir() or (home := home_folder()) == Path.cwd()
    return Path(".asv") if is_here else home / ".asv"
