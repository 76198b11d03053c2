"""nvbench's JSON, version 1."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from lookback_bench.harness.record.case import Value
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.machine import Hardware

from .timings import (
    UNKNOWN_VERSION,
    Timing,
    ToolRun,
    program_name,
    quantity,
    time_record,
)

TOOL = "nvbench"
#: nvbench turns an exception into a skip with this reason.
_ERROR = "Unexpected error"
_RATES = {"bytes": "bw/global/bytes_per_second", "items": "bw/item_rate"}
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
            # A state that is timed on the CPU may have no device.
            device = state.get("device")
            device = next(iter(models), None) if device in (None, -1) else device
            if its := list(_timings(name, state)):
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
                amounts[amount] = mean * quantity(found, f"{rate} of {name}")
        count = int(figures.get(f"nv/{kind}/sample_size", 0))
        statistic, time = _time(figures, tag, mean, count)
        record = time_record(time, amounts, Flag.WALL if clock == "cpu" else 0)
        yield Timing(name + suffix, axes, record, f"{kind} {statistic}")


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
