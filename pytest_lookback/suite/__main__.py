"""`python -m pytest_lookback.suite PROJECT OUTPUT FILE...`: list the benchmarks in those files."""

import ast
import contextlib
import faulthandler
import inspect
import itertools
import json
import os
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from lookback_bench.harness import slow_imports
from lookback_bench.harness.record.case import Record, Value
from lookback_bench.harness.record.series import TIME, WALL_TIME
from lookback_bench.harness.timing.host import Host

from ..fixture import axes_of, series_of_call
from .cases import benchmarks_among, function_of
from .fixtures import asks_for, takes_benchmark
from .session import Session, collect
from .timing import Calls, time_once

TIMEOUT = 600  # seconds for a case, unless its mark allows more. pytest itself sets no limit.


def main(project: str, output: str, *files: str) -> None:
    """A session for each folder, which may have its own settings, and modules of another's name."""
    os.chdir(project)
    found: dict[str, Any] = {"cases": [], "errors": {}, "skipped": {}, "slow": ["pytest"]}
    for _, group in itertools.groupby(sorted(files, key=os.path.split), os.path.dirname):
        for library in found["slow"]:
            with contextlib.suppress(Exception):  # the session that needs it says why
                slow_imports.repeat(library)
        for key, part in _in_child(list(group), Path(output)).items():
            found[key] = found[key] + part if isinstance(part, list) else found[key] | part
    Path(output).write_text(json.dumps(found))


def _in_child(files: list[str], output: Path) -> dict[str, Any]:
    def describe(session: Session) -> None:
        output.write_text(json.dumps(_describe(session, files)))

    output.unlink(missing_ok=True)
    if not (child := os.fork()):
        with slow_imports.watching():
            cause = collect([f"./{file}" for file in files], describe)
        output.write_text(json.dumps({"errors": dict.fromkeys(files, cause)}))
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    died = {"errors": dict.fromkeys(files, f"pytest ended with status {status} as it collected")}
    return json.loads(output.read_text()) if output.exists() else died


def _describe(session: Session, files: list[str]) -> dict[str, Any]:
    project = session.project
    found: dict[str, Any] = {"cases": [], "errors": {}, "skipped": {}, "slow": slow_imports.found}
    for (path, ending), file in itertools.product(session.uncollected.items(), files):
        if (project / file).is_relative_to(path):
            found["errors" if ending.failed else "skipped"][file] = ending.reason
    for key, item in benchmarks_among(session.items):
        mark = item.get_closest_marker("timeout")
        allowed = next(iter(mark.args), mark.kwargs.get("timeout")) if mark else 0
        case = {"file": os.path.relpath(item.path, project), "function": function_of(item)}
        about = {"key": key, "axes": axes_of(item), "timeout": max(TIMEOUT, float(allowed or 0))}
        found["cases"] += [case | about | {"call": call} for call in _calls(session, item)]
    return found


def _calls(session: Session, item: pytest.Item) -> list[str]:
    """The names under which it times its calls. Only our own fixture has any."""
    if not asks_for(item, "lookback"):
        return [""]
    try:
        names = [*[""] * takes_benchmark(item), *_written_names(item)]
    except (OSError, SyntaxError, TypeError, ValueError):
        names = []
    return list(dict.fromkeys(names or _rehearsed_names(session, item) or [""]))


def _written_names(item: Any) -> Iterator[str]:
    """Raises ValueError unless the test's own text gives them all."""
    fixtures = (each for found in item._fixtureinfo.name2fixturedefs.values() for each in found)
    nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(item.function)))))
    uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == "lookback"]
    calls = [node for node in nodes if isinstance(node, ast.Call) and node.func in uses]
    if len(calls) < len(uses) or any("lookback" in each.argnames for each in fixtures):
        raise ValueError
    for call in calls:
        words = (word for word in call.keywords if word.arg in ("name", "cache", None))
        options = {word.arg or "": ast.literal_eval(word.value) for word in words}
        if "" in options:
            raise ValueError
        yield ".".join(series_of_call(options.get("name", ""), options))


def _rehearsed_names(session: Session, item: pytest.Item) -> list[str]:
    """By running the test, and each of its calls once."""

    def time(name: str, cls: Any, once: bool) -> Record:
        value = Value.of([time_once(cls, Host()).main.number or 0])
        return Record({TIME.tag: value, WALL_TIME.tag: value})

    faulthandler.dump_traceback_later(TIMEOUT, exit=True)
    session.run(item, calls := Calls(item.name, time, on_gpu=False))
    faulthandler.cancel_dump_traceback_later()
    return list(calls.records)


if __name__ == "__main__":
    main(*sys.argv[1:])
