"""`lookback init`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import top_of

# Tried in turn. asv imports every file in its folder, so an unrelated one must not be adopted.
SUITE_NAMES = ("benchmarks", "lookback_benchmarks")


def init(
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="SOURCE",
            help="The path or git URL that CI installs Lookback from. Default: this copy's.",
        ),
    ] = None,
) -> None:
    """Add asv.conf.json, an example benchmark and a CI workflow to this repository.

    If it has benchmarks for pytest already, only the workflow is added.
    """
    from ..checkout.config import DEFAULT_RESULTS, load_config
    from ..checkout.pytest_files import has_benchmarks, project_folder
    from ..init import starter
    from ..system import installation

    try:
        top = top_of(Path.cwd())
    except UserError as error:
        raise UserError(f"init needs a git repository; run `git init` first ({error})") from None
    url = starter.source_url(source)
    extra = installation.probe()["extra"] or "cuda13"

    config = starter.existing_config(top)
    folder, results, isolated = Path(), DEFAULT_RESULTS, False
    suite: Path | None
    if config:
        theirs = load_config(config)
        folder, isolated = config.parent.relative_to(top), theirs.environment_type != "existing"
        suite, results = Path(theirs.benchmark_dir), Path(theirs.results_dir)
    elif has_benchmarks(project := project_folder(Path.cwd())):
        folder, suite = project.relative_to(top), None
    else:
        suite = Path(next((n for n in SUITE_NAMES if not (top / n).exists()), SUITE_NAMES[-1]))
    files = starter.starter_files(top, folder, suite, results, url, extra)
    for name, text in files.items():
        path = config if config and name.name == "asv.conf.json" else top / name
        if os.path.lexists(path):
            print(f"Kept     {os.path.relpath(path)}")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        print(f"Wrote    {os.path.relpath(path)}")
        if name == starter.WORKFLOW:
            reach = ", a path that the runner must have too" if "file://" in url else ""
            print(f"         It installs Lookback from {url}{reach}.")
    if config and not theirs.environment_type:
        print(f'The workflow runs asv, which needs an "environment_type" in {config.name}.')
    if isolated:
        print(
            "The environments that asv builds for this project lack Lookback, which the example "
            "imports.\nAdd it to them, or run asv with --python=same, as the workflow does."
        )
    where = (
        "" if Path.cwd().is_relative_to(top / folder) else f" in {os.path.relpath(top / folder)}"
    )
    print(f"Next: add .asv/ to .gitignore, and try `lookback run --quick`{where}.")
