"""Read other tools' result files, whichever tool wrote each."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record.case import Value
from reports.results.files import decode_text
from reports.text import plain

from ..store.sweeps import numbered_twins
from . import github_action, google_benchmark, nvbench, pytest_benchmark
from .timings import Timing, ToolRun

_READERS = {
    "nvbench": nvbench,
    "Google Benchmark": google_benchmark,
    "pytest-benchmark": pytest_benchmark,
    "github-action-benchmark": github_action,
}
_HASH = re.compile(r"(?<![0-9a-f])[0-9a-f]{7,64}(?![0-9a-z])")


def read_file(path: Path) -> list[ToolRun]:
    try:
        return _read(path)
    except OSError as error:
        raise UserError(f"cannot import {path}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(plain(f"cannot import {path}: {error}")) from None


def _read(path: Path) -> list[ToolRun]:
    content = decode_text(path.read_bytes())
    if not content.strip():
        raise ValueError("it is empty")
    try:
        data = json.loads(github_action.SCRIPT.sub("", content))
    except (RecursionError, ValueError) as error:
        raise ValueError(f"it is cut short or not JSON ({error})") from None
    for tool, reader in _READERS.items():
        if (isinstance(data, dict) or reader is github_action) and reader.recognises(data):
            try:
                runs: list[ToolRun] = [run for run in reader.read(data) if run.timings]
            except KeyError as error:
                raise ValueError(f"it looks like {tool}'s, but lacks {error}") from None
            except (AttributeError, IndexError, OverflowError, TypeError) as error:
                raise ValueError(f"it looks like {tool}'s, but is damaged ({error})") from None
            if not runs:
                raise ValueError(f"it is {tool}'s, but holds no times")
            for run in runs:
                run.timings, run.file = numbered_twins(run.timings), str(path)
                run.hints += _HASH.findall(f"{path.name} {path.parent.name}")
            return runs
    *tools, last = _READERS
    raise ValueError(f"it is not a result file of {', '.join(tools)} or {last}")


def combine(runs: Sequence[ToolRun]) -> ToolRun:
    """Several files of one tool, machine and commit. A case that they share was repeated."""
    repeats: dict[object, list[Timing]] = {}
    for run in runs:
        for timing in run.timings:
            if timing not in (known := repeats.setdefault(timing.key, [])):
                known.append(timing)
    notes = [note for run in runs for note in run.notes]
    if any(len(timings) > 1 for timings in repeats.values()):
        notes.append("A case that was measured several times at one commit takes the median.")
    return replace(runs[0], timings=list(map(_median, repeats.values())), notes=notes)


def _median(repeats: list[Timing]) -> Timing:
    """A failure in any repeat stands."""
    if failure := next((timing for timing in repeats if timing.record.main.failed), None):
        return failure
    timed = [timing for timing in repeats if not timing.record.main.skipped] or repeats[:1]
    if len(timed) == 1:
        return timed[0]
    values: dict[str, list[Value]] = {}
    for timing in timed:
        for tag, value in timing.record.series.items():
            values.setdefault(tag, []).append(value)
    middles = {tag: _middle(found) for tag, found in values.items()}
    kinds = [kind for timing in timed for kind in timing.kinds]
    return replace(timed[0], record=replace(timed[0].record, series=middles), kinds=kinds)


def _middle(values: list[Value]) -> Value:
    numbers = sorted(value.number or 0 for value in values if value.measured)
    return Value.of(numbers) if numbers else values[0]
