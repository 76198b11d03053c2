"""Show and store what pytest's fixture measured. The plugin runs this, with JSON in and out."""

import dataclasses
import filecmp
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.git import git
from lookback_bench.harness.pytest_names import name_of_test
from lookback_bench.harness.record import machine, versions
from lookback_bench.harness.record.case import Record
from lookback_bench.harness.record.plain_data import rebuild
from lookback_bench.harness.record.series import TIME
from reports.text import plain

from ..checkout.config import home_folder, results_folder
from ..checkout.provenance import installed_versions
from ..checkout.revisions import Revision, find_repository, list_revisions
from ..checkout.working_tree import has_edits, snapshot
from ..run.runner import describe_hardware, hardware_of
from ..run.table import Table
from ..store.platform import PYTHON
from ..store.sweeps import numbered_twins
from ..system import installation
from .filing import file_run
from .timings import Timing, ToolRun

_SOURCE_FOLDERS = ("", "src", "python")  # where projects keep their packages

Test = dict[str, Any]  # as the plugin's `Watcher` describes it


def revision(root: str) -> dict[str, Any]:
    """Asked before the tests run, since they may write files."""
    repo = find_repository(Path(root).resolve())
    with tempfile.TemporaryDirectory(prefix="lookback-") as scratch:
        found = snapshot(repo, Path(scratch, "tree"), [_folder().resolve()])
    return dataclasses.asdict(found)


def finish(root: str, tests: list[Test], revision: dict[str, Any] | None) -> tuple[str, str]:
    """What to print, and why the results could not be stored, if they could not."""
    repo = find_repository(Path(root).resolve()) if revision else None
    probes = [test["probe"] for test in tests if "probe" in test]
    if not probes and not revision:
        return "", ""
    probe = probes[0] if probes else installation.probe()
    if probe["problem"]:
        raise UserError(probe["problem"])
    # Workers may each have been given a GPU.
    devices: dict[str, tuple[dict[str, str], list[Timing]]] = {}
    for test in tests:
        its = test.get("probe", probe)
        timings = devices.setdefault(its["gpus"].partition(",")[0], (its, []))[1]
        timings += _timings(test, repo or Path(root))
    dependencies = versions.versions_of(f for test in tests for f in test.get("files", ()))
    runs, blocks = [], []
    for gpu, (its, timings) in devices.items():
        run = ToolRun(f"pytest-py{PYTHON}", hardware_of(its), numbered_twins(timings), dependencies)
        run.card, run.harness, run.probe = machine.card_of(gpu), machine.HARNESS_VERSION, its
        runs.append(run)
        blocks += [describe_hardware(its), _table(run)]
    blocks.append("\n".join(_notes(tests)))
    problem = ""
    if repo and revision:
        modules = {n: file for test in tests for n, file in test.get("modules", {}).items()}
        try:
            blocks += _store(runs, repo, Revision(**revision), modules)
        except (OSError, UserError) as error:
            problem = f"the results were not stored: {error}"
    return "\n\n".join(filter(None, blocks)), problem


def _timings(test: Test, top: Path) -> Iterator[Timing]:
    """Named from the repository's top, since pytest's root may depend on where it was started."""
    path, (file, _, inside) = Path(test["path"]).resolve(), test["id"].partition("::")
    file = path.relative_to(top).as_posix() if path.is_relative_to(top) else file
    for case in test["cases"]:
        name = ".".join([name_of_test(f"{file}::{inside}"), *case["series"]])
        # A time is worth nothing if the test then found the answer wrong.
        if test["outcome"] == "passed" and "record" in case:
            record = rebuild(Record, case["record"])
            # If it is a warm one, its name already sets it apart.
            record.series = {TIME.tag: record.series.pop(record.tag), **record.series}
            timing = Timing(name, test["axes"], record)
        else:
            timing = Timing.without_time(
                name, test["axes"], "", failed=test["outcome"] != "skipped"
            )
        timing.former = [{"id": repr(inside.partition("[")[2][:-1])}]
        yield timing


def _notes(tests: list[Test]) -> Iterator[str]:
    givers: dict[str, list[str]] = {}
    for test in tests:
        for note in {note: None for case in test["cases"] for note in case.get("notes", ())}:
            givers.setdefault(note, []).append(test["id"])
    for note, (first, *others) in givers.items():
        yield plain(f"{first}{f' and {len(others)} more' if others else ''}: {note}")


def _table(run: ToolRun) -> str:
    """As a run prints it, which is from a result file."""
    with tempfile.TemporaryDirectory(prefix="lookback-") as scratch:
        filed = file_run(Path(scratch), run, Revision.throwaway("table", ""))
        return Table(filed.path, filed.definitions, filed.selection).plain()


def _store(
    runs: list[ToolRun], repo: Path, measured: Revision, modules: Mapping[str, str]
) -> list[str]:
    folder, lines = _folder(writing=True), []
    if not measured.label:
        (head,) = list_revisions(repo, "HEAD")
        if head.commit != measured.commit or has_edits(repo, [folder.resolve()]):
            raise UserError("the repository changed while the tests ran")
    _require_own_code(repo, modules)
    for run in runs:
        filed = file_run(folder, run, measured, installed_versions())
        lines += [f"Stored under {measured.name} in {filed.path}", *filed.notes]
    if measured.label:
        lines.append(
            "`git status` lists uncommitted or untracked files, so these results stay out of the "
            f"history. Compare them with `lookback check HEAD {measured.name}`."
        )
    return ["\n".join(lines)]


def _require_own_code(repo: Path, modules: Mapping[str, str]) -> None:
    """An installed copy of the project may be older than the checkout."""
    tracked = set(git(repo, "ls-files", "-z", "*.py").split("\0"))
    for module, file in modules.items():
        if not file.endswith(".py") or module.partition(".")[0] in sys.stdlib_module_names:
            continue
        ending = "/__init__.py" if file.endswith("/__init__.py") else ".py"
        places = (Path(top, module.replace(".", "/") + ending) for top in _SOURCE_FOLDERS)
        own = [repo / place for place in places if place.as_posix() in tracked]
        loaded = Path(file).resolve()
        is_tracked = loaded.is_relative_to(repo) and loaded.relative_to(repo).as_posix() in tracked
        if own and not is_tracked and not any(filecmp.cmp(loaded, p, shallow=False) for p in own):
            raise UserError(
                f"{module} was imported from {file}, which differs from {own[0]}. "
                "Install the project again, or install it with `pip install -e`"
            )


def _folder(*, writing: bool = False) -> Path:
    return results_folder(home_folder(), writing=writing)


if __name__ == "__main__":
    try:
        task = {"revision": revision, "finish": finish}[sys.argv[1]]
        print(json.dumps(task(**json.load(sys.stdin))))  # type: ignore[operator]
    except (OSError, UserError) as error:
        sys.exit(str(error))
