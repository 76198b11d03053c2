"""Read other tools' result files, whichever tool wrote each."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record.case import Value
from reports.results.files import decode_text
from reports.text import plain

from . import google_benchmark, nvbench, pytest_benchmark
from .timings import Timing, ToolRun

_READERS = {
    "nvbench": nvbench,
    "Google Benchmark": google_benchmark,
    "pytest-benchmark": pytest_benchmark,
}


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
        data = json.loads(content)
    except (RecursionError, ValueError) as error:
        raise ValueError(f"it is cut short or not JSON ({error})") from None
    for tool, reader in _READERS.items():
        if isinstance(data, dict) and reader.recognises(data):
            try:
                runs: list[ToolRun] = [run for run in reader.read(data) if run.timings]
            except KeyError as error:
                raise ValueError(f"it looks like {tool}'s, but lacks {error}") from None
            except (AttributeError, IndexError, OverflowError, TypeError) as error:
                raise ValueError(f"it looks like {tool}'s, but is damaged ({error})") from None
            if not runs:
                raise ValueError(f"it is {tool}'s, but holds no times")
            return [replace(run, timings=numbered_twins(run.timings)) for run in runs]
    raise ValueError("it is not a result file of nvbench, Google Benchmark or pytest-benchmark")


def numbered_twins(timings: Sequence[Timing]) -> list[Timing]:
    """Cases of one run that share a name and parameters may be different code."""
    seen: Counter[object] = Counter()
    numbered = []
    for timing in timings:
        seen[timing.key] += 1
        suffix = f".{seen[timing.key]}" if seen[timing.key] > 1 else ""
        numbered.append(replace(timing, benchmark=timing.benchmark + suffix))
    return numbered


def combine(runs: Sequence[ToolRun]) -> ToolRun:
    """Several files of one tool, machine and commit. A case that they share was repeated."""
    repeats: dict[object, list[Timing]] = {}
    for run in runs:
        for timing in run.timings:
            if timing not in (known := repeats.setdefault(timing.key, [])):
                known.append(timing)
    notes = [note for run in runs for note in run.notes]
    if shared := sum(len(timings) > 1 for timings in repeats.values()):
        notes.append(f"Cases that are in several files, and so take their median: {shared}.")
    return replace(runs[0], timings=list(map(_median, repeats.values())), notes=notes)


def _median(repeats: list[Timing]) -> Timing:
    """A failure in any repeat stands."""
    if failure := next((timing for timing in repeats if timing.record.main.failed), None):
        return failure
    timed = [timing for timing in repeats if not timing.record.main.skipped] or repeats[:1]
    if len(timed) == 1:
        return timed[0]
    middle = Value.of(sorted(timing.record.main.number or 0 for timing in timed))
    first = timed[0].record
    return replace(timed[0], record=replace(first, series=first.series | {first.tag: middle}))
