"""Google Benchmark's JSON."""

import math
import re
import statistics
from dataclasses import replace
from typing import Any

from lookback_bench.harness.record.case import Value
from lookback_bench.harness.record.counters import counter
from lookback_bench.harness.record.machine import Hardware
from reports import text

from .timings import (
    UNKNOWN_VERSION,
    Commit,
    Timing,
    ToolRun,
    date_of,
    program_name,
    quantity,
    time_record,
)

TOOL = "google-benchmark"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_RATES = {"bytes": "bytes_per_second", "items": "items_per_second"}
_WALL_CLOCKS = {"real_time", "manual_time"}
_ARGUMENT = re.compile(r"(?:(?P<name>.+):)?(?P<value>-?\d+(?P<fraction>\.\d+)?)")
# Files from before 2018 mark an aggregate only by the end of its name.
_OLD_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")
_FITS = ("BigO", "RMS")  # of a whole family's complexity
# A case's name holds these, but they say only for how long it ran.
_SETTINGS = ("min_time", "min_warmup_time", "iterations", "repeats")
_COMMIT_KEY = re.compile(
    r"(git(hub)?)?(commit|rev|revision|sha)(hash|id|sha)?$|git(hash|head|describe|version)$"
)
_HASH = re.compile(r"(?:\S+-g)?([0-9a-fA-F]{7,64})(-dirty|\+)?")  # as `git describe` gives it too
# Any other number in a row is one of the user's counters.
_OWN_NUMBERS = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("iterations", "real_time", "cpu_time", *_RATES.values()),
}

Row = dict[str, Any]


def recognises(data: dict[str, Any]) -> bool:
    context = data.get("context")
    return isinstance(context, dict) and "num_cpus" in context and "benchmarks" in data


def read(data: dict[str, Any]) -> list[ToolRun]:
    context = data["context"]
    if (schema := context.get("json_schema_version", 1)) != 1:
        raise ValueError(f"it is in version {schema!r} of that JSON, and Lookback reads 1")
    version = str(context.get("library_version", UNKNOWN_VERSION)).removeprefix("v")
    timings = timings_of(data["benchmarks"], program_name(context.get("executable", "")), version)
    run = ToolRun(TOOL, _hardware(context), timings, {TOOL: version}, settings=_SETTINGS)
    _add_commit(run, context)
    return [run]


def _add_commit(run: ToolRun, context: dict[str, Any]) -> None:
    """From what --benchmark_context or AddCustomContext added, under any of the usual names."""
    said = {re.sub("[^a-z]", "", key.lower()): str(value) for key, value in context.items()}
    own = {key.removeprefix("git"): value for key, value in said.items()}
    run.date = date_of(own.get("commitdate")) or date_of(context.get("date"))
    flags = (own.get(key, "").lower() for key in ("dirty", "isdirty"))
    states = (own.get(key, "").lower() for key in ("status", "cleanstatus"))
    dirty = bool({*flags} & {"1", "true", "yes"}) or "dirty" in states
    subjects = (own.get(f"commit{key}") for key in ("subject", "description", "message"))
    subject = next(filter(None, subjects), "")
    for key, value in said.items():
        if (found := _HASH.fullmatch(value.strip())) and (named := _COMMIT_KEY.search(key)):
            if named.start():  # as in `llvm_commit`
                run.hints.append(found[1])
            elif run.commit is None:
                run.commit = Commit(found[1].lower(), dirty or bool(found[2]), subject)


def timings_of(rows: list[Row], program: str = "", version: str = UNKNOWN_VERSION) -> list[Timing]:
    # The rows of one case, by the aggregate that they hold. Repetitions are under "".
    cases: dict[tuple[Any, ...], dict[str, list[Row]]] = {}
    for row in rows:
        name, aggregate = _identify(row)
        if aggregate not in _FITS:
            key = row.get("family_index", 0), row.get("per_family_instance_index", 0), name
            cases.setdefault(key, {}).setdefault(aggregate, []).append(row)
    # Repetitions may be interleaved at random.
    ordered = sorted(cases, key=lambda key: key[:2])
    timings = [_timing(program, key[-1], cases[key], version) for key in ordered]
    bare = [
        replace(timing, axes={k: v for k, v in timing.axes.items() if k not in _SETTINGS})
        for timing in timings
    ]
    # Where only such a word tells two cases apart, it is an argument of the benchmark's own.
    keys: dict[object, object] = {}
    pairs = list(zip(timings, bare, strict=True))
    kept = {full.benchmark for full, t in pairs if keys.setdefault(t.key, full.key) != full.key}
    return [full if full.benchmark in kept else timing for full, timing in pairs]


def _identify(row: Row) -> tuple[str, str]:
    if "run_type" in row:
        return row.get("run_name") or row["name"], row.get("aggregate_name", "")
    match = _OLD_AGGREGATE.fullmatch(row["name"])
    return (match[1], match[2]) if match else (row["name"], "")


def _hardware(context: dict[str, Any]) -> Hardware:
    """The file names no model. Its host's name and clock rate change from run to run."""
    sizes = [cache["size"] for cache in context.get("caches", ()) if cache["type"] == "Unified"]
    caches = " and ".join(f"{int(size) // 1024} KiB" for size in sizes)
    cpus = text.count(int(context["num_cpus"]), "CPU")
    return Hardware("host", f"{cpus} with {caches} of cache" if caches else cpus)


def _timing(program: str, run_name: str, rows: dict[str, list[Row]], version: str) -> Timing:
    family, *parts = run_name.split("/")
    words = [program, family]
    axes: dict[str, str] = {}
    for part in parts:
        if match := _ARGUMENT.fullmatch(part):
            axis = match["name"] if match["name"] not in (None, *axes) else f"arg{len(axes)}"
            axes[axis] = repr((float if match["fraction"] else int)(match["value"]))
        else:
            words.append(part)
    name = ".".join(filter(None, words))

    repetitions = rows.get("", [])
    if failure := next((row for row in repetitions if row.get("error_occurred")), None):
        return Timing.without_time(name, axes, str(failure.get("error_message", "")), failed=True)
    timed = [row for row in repetitions if not row.get("skipped")]
    chosen = timed or rows.get("median") or rows.get("mean")
    if not chosen:
        if not repetitions:
            raise ValueError(f"{run_name} has no repetitions, no median and no mean")
        reason = str(repetitions[0].get("skip_message", ""))
        return Timing.without_time(name, axes, reason, failed=False)

    # Rates are over the CPU's time, unless the benchmark asked for another clock.
    clock = "real_time" if _WALL_CLOCKS & set(parts) else "cpu_time"
    amounts = {
        amount: statistics.median(row[rate] * _seconds(row, clock) for row in chosen)
        for amount, rate in _RATES.items()
        if all(_is_finite(row.get(rate)) for row in chosen)
    }
    if not timed:  # the middle rate and the middle time may come from different repetitions
        amounts = {amount: round(n) if n > 1 else n for amount, n in amounts.items()}
    samples = [_seconds(row, "real_time") for row in chosen]
    time = Value.of(samples, chosen[0]["iterations"]) if chosen[1:] else Value(samples[0])
    method = "median" if timed or "median" in rows else "mean"
    # Before version 1.9, the time was divided by the number of threads.
    if "threads" in axes and [*map(int, re.findall(r"\d+", version))] < [1, 9]:
        method += " over threads"
    timing = Timing(name, axes, time_record(time, amounts), method)
    for key in (key for key in chosen[0] if key not in _OWN_NUMBERS):
        if values := [float(row[key]) for row in chosen if _is_finite(row.get(key))]:
            kind = counter(key)
            if not kind.unit and any(_is_rate(row, key, clock) for row in chosen):
                kind = counter(key, "1/s")
            timing.add(kind, Value.of(values) if values[1:] else Value(values[0]))
    return timing


def _is_finite(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_rate(row: Row, key: str, clock: str) -> bool:
    """The file does not say, but a rate is a round amount over a time that is not round."""

    def is_round(number: float) -> bool:
        return math.isclose(number, float(f"{number:.9g}"), rel_tol=1e-14)

    if not _is_finite(rate := row.get(key, math.nan)) or is_round(rate):
        return False
    amount = rate * _seconds(row, clock)
    return amount != 0 and (is_round(amount) or is_round(amount * row["iterations"]))


def _seconds(row: Row, clock: str) -> float:
    if (unit := row["time_unit"]) not in _SECONDS:
        raise ValueError(f"the time_unit of {row['name']} is {unit!r}, not ns, us, ms or s")
    return quantity(row[clock], f"{clock} of {row['name']}") * _SECONDS[unit]
