"""pytest-benchmark's JSON, from --benchmark-json or --benchmark-save."""

import re
from typing import Any

from lookback_bench.harness.record import metrics
from lookback_bench.harness.record.case import Value
from lookback_bench.harness.record.machine import Hardware

from .timings import (
    UNKNOWN_VERSION,
    Timing,
    ToolRun,
    date_of,
    name_of_test,
    quantity,
    time_record,
)

TOOL = "pytest-benchmark"
_OPAQUE = "UNSERIALIZABLE["
# The reprs that name a value whole: `torch.float16`, a class, and a NumPy dtype.
_NAMED = re.compile(r"UNSERIALIZABLE\[(?:([\w.]+)|<class '[\w.]*?(\w+)'>|dtype\('(\w+)'\))\]")


def recognises(data: dict[str, Any]) -> bool:
    return {"machine_info", "benchmarks"} <= data.keys()


def read(data: dict[str, Any]) -> list[ToolRun]:
    machine, commit = data["machine_info"], data.get("commit_info") or {}
    cpu = machine.get("cpu") or {}
    model = cpu.get("brand_raw") or cpu.get("brand") or machine.get("machine") or "unnamed CPU"
    maker = str(machine.get("python_implementation", "CPython"))
    release = ".".join(machine["python_version"].split(".")[:2])
    python = f"{'py' if maker == 'CPython' else maker.lower()}{release}"
    # Outside a repository, the id is "unversioned" or "unknown".
    named = re.fullmatch(r"[0-9a-f]{40,64}", str(commit.get("id")))
    run = ToolRun(
        f"{TOOL}-{python}",
        Hardware("host", " ".join(str(model).split())),
        [_timing(benchmark) for benchmark in data["benchmarks"]],
        {TOOL: str(data.get("version", UNKNOWN_VERSION))},
        date=date_of(commit.get("time")) or date_of(data.get("datetime")),
        commit=named[0] if named else None,
        dirty=bool(commit.get("dirty")),
    )
    return [run]


def _timing(benchmark: dict[str, Any]) -> Timing:
    name, stats = benchmark["fullname"], benchmark["stats"]
    middle, low, high, count = (
        quantity(stats[key], f"{key} of {name}") for key in ("median", "q1", "q3", "rounds")
    )
    extra = benchmark.get("extra_info") or {}
    amounts = {
        amount: quantity(extra[amount], f"{amount} of {name}")
        for amount in metrics.AMOUNTS
        if type(extra.get(amount)) in (int, float)
    }
    record = time_record(Value(middle, spread=(low, high, int(count))), amounts)
    timer = (benchmark.get("options") or {}).get("timer", "perf_counter")
    return Timing(name_of_test(name), _axes(benchmark), record, f"median by {timer}")


def _axes(benchmark: dict[str, Any]) -> dict[str, str]:
    """The test's parameters, or its id if one of them is an object with no lasting name."""
    axes = {name: _label(value) for name, value in (benchmark.get("params") or {}).items()}
    case = benchmark["fullname"].partition("::")[2].partition("[")[2].removesuffix("]")
    if case and (not axes or any(_OPAQUE in label for label in axes.values())):
        return {"id": repr(case)}
    return axes


def _label(value: object) -> str:
    if isinstance(value, str) and (match := _NAMED.fullmatch(value)):
        return next(filter(None, match.groups()))
    return repr(value)
