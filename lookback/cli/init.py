"""`lookback init`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from reports.errors import UserError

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
    """Add asv.conf.json, an example benchmark and a CI workflow to this repository."""
    from ..init import starter
    from ..run import checkout, installation
    from ..run.config import CONFIG_NAMES, load_config

    try:
        top = Path(checkout.git(Path.cwd(), "rev-parse", "--show-toplevel").rstrip("\n"))
    except UserError as error:
        raise UserError(f"init needs a git repository; run `git init` first ({error})") from None
    url = starter.source_url(source)
    extra = installation.probe()["extra"] or "cuda13"

    config = next(filter(Path.is_file, (top / name for name in CONFIG_NAMES)), None)
    results, isolated = starter.RESULTS, False
    if config:
        theirs = load_config(config)
        suite, results = Path(theirs.benchmark_dir), theirs.results_dir
        isolated = theirs.environment_type != "existing"
    else:
        suite = Path(next((n for n in SUITE_NAMES if not (top / n).exists()), SUITE_NAMES[-1]))
    files = starter.starter_files(top.name, suite, url, extra, starter.main_branch(top), results)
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
    if isolated:
        print(
            "The environments that asv builds for this project lack Lookback, which the example "
            "imports.\nAdd it to them, or run asv with --python=same, as the workflow does."
        )
    print("Next: add .asv/ to .gitignore, and try `lookback run --quick`.")
