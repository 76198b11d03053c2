"""github-action-benchmark's history, data.js, and its plain list of name, unit and value."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from lookback_bench.harness.pytest_names import axes_of, name_of_test
from lookback_bench.harness.record.case import Record, Value
from lookback_bench.harness.record.counters import counter
from lookback_bench.harness.record.machine import Hardware
from lookback_bench.harness.record.series import TIME, own_series

from . import google_benchmark, units
from .timings import Commit, Timing, ToolRun, date_of, number_of, time_record

TOOL = "github-action-benchmark"
#: What makes its JSON a script. It is cut off, and nothing is run.
SCRIPT = re.compile(r"\A\s*window\.BENCHMARK_DATA\s*=|(?<=\})\s*;\s*\Z")

_MACHINE = Hardware("host", "unnamed machine")
_USUAL_SUITE = "Benchmark"  # the action's default, which tells nothing apart
_BETTER: dict[str, Literal["lower", "higher"]] = {
    "customBiggerIsBetter": "higher",
    "customSmallerIsBetter": "lower",
}

Bench = dict[str, Any]


def recognises(data: Any) -> bool:
    if isinstance(data, list):
        return any(isinstance(each, dict) and {"name", "value"} <= each.keys() for each in data)
    return isinstance(data, dict) and isinstance(data.get("entries"), dict)


def read(data: Any) -> list[ToolRun]:
    if isinstance(data, list):
        return [ToolRun(TOOL, _MACHINE, list(_timings(data, "")))]
    return [
        in_suite(_run(entry), suite)
        for suite, entries in data["entries"].items()
        for entry in entries
    ]


def in_suite(run: ToolRun, suite: str) -> ToolRun:
    start = f"{suite}." * (suite != _USUAL_SUITE)
    return replace(run, timings=[replace(t, benchmark=start + t.benchmark) for t in run.timings])


def _run(entry: dict[str, Any]) -> ToolRun:
    about = entry["commit"]
    # The action orders its charts by the run's date. A pull request's timestamp is no commit's.
    date = entry["date"] if type(entry.get("date")) is int else date_of(about.get("timestamp"))
    if not re.fullmatch(r"[0-9a-f]{7,64}", str(about["id"])):
        raise ValueError(f"a commit's id is {about['id']!r:.40}, which is no hash")
    commit = Commit(about["id"], subject=about.get("message") or "", url=about.get("url") or "")
    timings = list(_timings(entry["benches"], entry.get("tool", "")))
    return ToolRun(TOOL, _MACHINE, timings, date=date, commit=commit)


def _timings(benches: list[Bench], tool: str) -> Iterator[Timing]:
    if tool == "googlecpp":
        yield from google_benchmark.timings_of(list(map(_google_row, benches)))
    else:
        yield from (_timing(bench, _BETTER.get(tool)) for bench in benches)


def _google_row(bench: Bench) -> dict[str, Any]:
    time = {"real_time": bench.get("value"), "time_unit": bench["unit"].partition("/")[0]}
    return {"name": bench["name"], "iterations": 1, **time}


def _timing(bench: Bench, better: Literal["lower", "higher"] | None) -> Timing:
    if bench["name"] in (None, ""):
        raise ValueError(f"the entry with the value {bench['value']!r:.40} has no name")
    name, axes = str(bench["name"]), {}
    if ".py::" in name:
        case = name.partition("::")[2].partition("[")[2].removesuffix("]")
        name, axes = name_of_test(name), axes_of({}, case)
    # Go's line may go on to further figures, which also have entries of their own.
    unit = str(bench.get("unit") or "").partition("\t")[0].strip()
    # JSON has null for what is not finite.
    number = math.nan if bench["value"] is None else number_of(bench["value"], f"value of {name}")
    value = Value(number)
    if seconds := units.seconds_in(unit):
        value, kind = Value(float(f"{seconds * number:.15g}")), own_series(TIME.tag, TIME.unit)
        if better != "higher":
            return Timing(name, axes, time_record(value, {}))
    else:
        # Named after its unit, so that a value is never compared with one in another.
        tag = re.sub(r"\W+", "_", units.base_of(unit)[0].replace("/", " per ")).strip("_")
        kind = own_series(counter(tag).tag, unit)
    return Timing(name, axes, Record({kind.tag: value}), kinds=[replace(kind, better=better)])
