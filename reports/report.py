"""From a results folder to a report folder."""

from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from lookback_bench.harness.errors import UserError
from reports.analysis.entries import group_changes
from reports.analysis.findings import analyse
from reports.analysis.history import open_history
from reports.dashboard.pages import GENERATOR
from reports.dashboard.parallel import meanwhile
from reports.dashboard.site import write_dashboard
from reports.exports import write_changes, write_csv
from reports.settings import find_settings
from reports.summary import summary_markdown

_UNFINISHED = ".lookback-unfinished"  # marks the folder as ours until its index.html does


def make_report(
    results: Path, out: Path, *, repo: Path | None = None, settings_start: Path | None = None
) -> Path:
    """Write the report and return the path of its index.html. Warnings go to stderr.

    Commit order, subjects and links come from `repo`, or else from a repository that holds the
    results folder or the current one, if there is any. lookback.toml is looked for from
    `settings_start` upwards, or else from the results folder.
    """
    _check_destination(results, out)
    history = open_history(results, find_settings(settings_start or results), repo)
    out.mkdir(parents=True, exist_ok=True)
    (out / _UNFINISHED).touch()
    with meanwhile([partial(write_csv, copy(history), out / "results.csv")]):
        # Only the CSV needs the values as they were read, and they would set the peak of memory.
        history.results = replace(history.results, points=history.results.points[:0].copy())
        findings = analyse(history)
    entries = group_changes(history, findings)
    index = write_dashboard(history, findings, entries, out)
    write_changes(history, findings, out / "changes.json")
    (out / "summary.md").write_text(summary_markdown(history, findings, entries), encoding="utf-8")
    (out / _UNFINISHED).unlink()
    return index


def _check_destination(results: Path, out: Path) -> None:
    if out.resolve().is_relative_to(results.resolve()):
        raise UserError(f"--out {out} lies in the results folder, which a report never alters.")
    if out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file. Name a folder.")
    index = out / "index.html"
    finished = index.is_file() and GENERATOR.encode() in index.read_bytes()[:1000]
    if finished or (out / _UNFINISHED).exists():
        return
    for name in ("index.html", "results.csv", "changes.json", "summary.md"):
        if (out / name).exists():
            raise UserError(
                f"{out / name} is no part of a Lookback report, and would be overwritten. "
                "Name another folder with --out."
            )
