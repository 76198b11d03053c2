"""nvbench's JSON, version 1."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from lookback_bench.harness.record.case import Value
from lookback_bench.harness.record.counters import counter
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.machine import Hardware
from lookback_bench.harness.record.series import Series

from .timings import (
    UNKNOWN_VERSION,
    Timing,
    ToolRun,
    number_of,
    program_name,
    quantity,
    time_record,
)

TOOL = "nvbench"
#: nvbench turns an exception into a skip with this reason.
_ERROR = "Unexpected error"
_RATES = {"bytes": "bw/global/bytes_per_second", "items": "bw/item_rate"}
_UNITS = {"duration": "seconds", "bytes": "B", "byte_rate": "B/s", "item_rate": "items/s"}
_AXIS_TYPES = {"int64": int, "float64": float, "string": str}
_NORMAL_QUARTILE = 0.6745  # in standard deviations from the mean


def recognises(data: dict[str, Any]) -> bool:
    return {"devices", "benchmarks"} <= data.keys()


def read(data: dict[str, Any]) -> list[ToolRun]:
    versions = data.get("meta", {}).get("version", {})
    if (found := versions.get("json", {}).get("major", 0)) != 1:
        raise ValueError(f"it is in version {found!r} of nvbench's JSON, and Lookback reads 1")
    program = program_name(next(iter(data["meta"].get("argv") or ()), ""))
    models = {device["id"]: str(device["name"]) for device in data["devices"] or ()}
    timings: dict[int | None, list[Timing]] = {}
    untimed = 0
    for benchmark in data["benchmarks"] or ():
        name = ".".join(filter(None, [program, benchmark["name"]]))
        for state in benchmark["states"] or ():
            its, device = list(_timings(name, state)), state.get("device")
            # For a state that has no device, nvbench writes whatever was in memory.
            on_gpu = any(t.record.main.measured and not t.record.facts.flags for t in its)
            listed = benchmark.get("devices", models) or ()
            if device in (None, -1) or (device not in listed and not on_gpu):
                device = next(iter(models), None)
            if its:
                timings.setdefault(device, []).extend(its)
            else:
                untimed += 1

    own = versions.get("nvbench", {})
    dependencies = {TOOL: str(own.get("git_version") or own.get("string") or UNKNOWN_VERSION)}
    notes = [f"States that hold no time, as under --profile, are left out: {untimed}."]
    return [
        ToolRun(TOOL, hardware, timings[device], dependencies, notes=notes if untimed else [])
        for device, hardware in _machines(list(timings), models)
    ]


def _machines(
    used: list[int | None], models: dict[int, str]
) -> Iterator[tuple[int | None, Hardware]]:
    """Numbered among the GPUs of one model that were used, since ids differ from host to host."""
    seen: Counter[str] = Counter()
    for device in sorted(used, key=lambda device: device or 0):
        if device is None:
            yield device, Hardware("host", "unnamed CPU")
            continue
        if device not in models:
            raise ValueError(f"a state ran on device {device}, which `devices` does not list")
        seen[model := models[device]] += 1
        suffix = f" ({seen[model]})" if seen[model] > 1 else ""
        yield device, Hardware("cuda", model + suffix)


def _timings(name: str, state: dict[str, Any]) -> Iterator[Timing]:
    axes = {
        str(axis["name"]): repr(_AXIS_TYPES[axis["type"]](axis["value"]))
        for axis in state["axis_values"] or ()
    }
    if state["is_skipped"]:
        reason = str(state.get("skip_reason", ""))
        yield Timing.without_time(name, axes, reason, failed=reason.startswith(_ERROR))
        return
    figures = {
        summary["tag"]: entry["value"]
        for summary in state["summaries"] or ()
        for entry in summary.get("data") or ()
        if entry["name"] == "value"
    }
    amounts: dict[str, float] = {}
    counters = _counters(state["summaries"] or [])
    for kind, clock, suffix in (
        ("cold", "gpu", ""),
        ("cpu_only", "cpu", ""),
        ("batch", "gpu", ".batch"),
    ):
        tag = f"nv/{kind}/time/{clock}"
        if f"{tag}/mean" not in figures:
            continue
        mean = quantity(figures[f"{tag}/mean"], f"{tag}/mean of {name}")
        # Rates are over the mean, even where a median is given. A batch has none of its own.
        for amount, rate in _RATES.items():
            if (found := figures.get(f"nv/{kind}/{rate}")) is not None:
                amounts[amount] = mean * number_of(found, f"{rate} of {name}")
        count = int(figures.get(f"nv/{kind}/sample_size", 0))
        statistic, time = _time(figures, tag, mean, count)
        record = time_record(time, amounts, Flag.WALL if clock == "cpu" else 0)
        timing = Timing(name + suffix, axes, record, f"{kind} {statistic}")
        for own, value in counters:  # which the first time takes
            timing.add(own, value)
        yield timing


def _counters(summaries: list[dict[str, Any]]) -> Iterator[tuple[Series, Value]]:
    """The benchmark's own summaries, and CUPTI's."""
    for summary in summaries:
        tag, unit = summary["tag"], _UNITS.get(summary.get("hint", ""), "")
        of_cupti = tag.startswith("nv/cupti/") and summary.get("hint") == "percentage"
        for entry in summary.get("data") or () if of_cupti or not tag.startswith("nv/") else ():
            if entry["name"] == "value" and entry["type"] != "string":
                number = math.nan if entry["value"] is None else number_of(entry["value"], tag)
                kind = counter(tag.removeprefix("nv/"), unit)
                if math.isfinite(number):
                    # Each is a rate of hits, an efficiency or a share of the peak.
                    yield replace(kind, better="higher" if of_cupti else None), Value(number)


def _time(figures: dict[str, Any], tag: str, mean: float, count: int) -> tuple[str, Value]:
    def figure(name: str) -> float:
        """A spread is infinite or null where there were too few samples."""
        found = figures.get(f"{tag}/{name}")
        return math.nan if found is None else float(found)

    statistic = "median" if f"{tag}/median" in figures else "mean"
    middle = quantity(figures[f"{tag}/{statistic}"], f"{tag}/{statistic}")
    low, high = figure("q1"), figure("q3")
    if not math.isfinite(high - low):
        reach = _NORMAL_QUARTILE * mean * figure("stdev/relative")
        low, high = max(middle - reach, 0), middle + reach
    return statistic, Value(middle, spread=(low, high, count) if math.isfinite(high) else None)
