"""Ask asv what a suite holds, and choose cases from it."""

import itertools
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reports.errors import UserError
from reports.results import stored

from .installation import last_error

Definition = dict[str, Any]  # one entry of benchmarks.json
Selection = dict[str, list[int]]  # positions among a benchmark's cases, by its name


def case_name(benchmark: str, params: stored.Params) -> str:
    """The text that --bench searches, as in asv: `scan.Scan.track_time('int32', 1024)`."""
    return f"{benchmark}({', '.join(params)})" if params else benchmark


def cases_of(definition: Definition) -> list[stored.Params]:
    return list(itertools.product(*definition["params"]))


def count_cases(selection: Selection) -> int:
    return sum(map(len, selection.values()))


def discover(suite: Path, env: Mapping[str, str]) -> dict[str, Definition]:
    from asv.runner import BENCHMARK_RUN_SCRIPT

    with tempfile.TemporaryDirectory(prefix="lookback-") as folder:
        found = Path(folder, "found.json")
        command = [sys.executable, BENCHMARK_RUN_SCRIPT, "discover", str(suite), str(found)]
        done = subprocess.run(command, capture_output=True, env=env, cwd=folder, errors="replace")
        if done.returncode:
            cause = last_error(done.stderr).replace(str(suite), suite.name)
            raise UserError(f"cannot import the benchmarks: {cause}")
        return {definition["name"]: definition for definition in json.loads(found.read_text())}


def select(definitions: Mapping[str, Definition], bench: Sequence[str], quick: bool) -> Selection:
    try:
        patterns = [re.compile(pattern) for pattern in bench or [""]]
    except re.error as error:
        raise UserError(f"--bench {error.pattern!r} is no regular expression: {error}") from None

    selection: Selection = {}
    matched = False
    for name, definition in definitions.items():
        if stored.is_companion(definition["version"]):
            continue
        indices = [
            index
            for index, params in enumerate(cases_of(definition))
            if any(pattern.search(case_name(name, params)) for pattern in patterns)
        ]
        matched = matched or bool(indices)
        if quick and "lookback" in definition:
            indices = [index for index in indices if index in definition["lookback"]["quick"]]
        if indices:
            selection[name] = indices
    if selection:
        return selection
    if matched:
        raise UserError("none of the chosen cases is in the quick sweep; leave out --quick")
    names = [
        case_name(name, params)
        for name, definition in definitions.items()
        if not stored.is_companion(definition["version"])
        for params in cases_of(definition)[:1]
    ]
    if not names:
        raise UserError("the suite has no benchmarks")
    raise UserError(f"no case matches --bench {' '.join(bench)}; names look like {names[0]}")
