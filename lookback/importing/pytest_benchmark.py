"""pytest-benchmark's JSON, from --benchmark-json or --benchmark-save."""

import ast
import contextlib
import re
from typing import Any

from lookback_bench.harness.pytest_names import Named, axes_of, name_of_test
from lookback_bench.harness.record.case import Value
from lookback_bench.harness.record.counters import counter, split_numbers
from lookback_bench.harness.record.machine import Hardware

from .timings import (
    UNKNOWN_VERSION,
    Commit,
    Timing,
    ToolRun,
    date_of,
    quantity,
    time_record,
)

TOOL = "pytest-benchmark"
_OPAQUE = "UNSERIALIZABLE["
# The reprs that name a value whole: `torch.float16`, a class, and a NumPy dtype.
_NAMED = re.compile(r"([\w.]+)|<class '[\w.]*?(\w+)'>|dtype\('(\w+)'\)")
_SCALAR = re.compile(r"np\.(?:\w+\((.+)\)|(True|False)_)|([-+.\de]+)")
_ARRAY = re.compile(r"(?:array|tensor)\((\[.*\])(?:,\s*shape=\(([\d, ]+)\))?.*\)", re.DOTALL)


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
        commit=Commit(named[0], bool(commit.get("dirty"))) if named else None,
    )
    return [run]


def _timing(benchmark: dict[str, Any]) -> Timing:
    name, stats = benchmark["fullname"], benchmark["stats"]
    middle, low, high, count = (
        quantity(stats[key], f"{key} of {name}") for key in ("median", "q1", "q3", "rounds")
    )
    extra = {key: _value(value) for key, value in (benchmark.get("extra_info") or {}).items()}
    amounts, counters = split_numbers({k: v for k, v in extra.items() if type(v) in (int, float)})
    record = time_record(Value(middle, spread=(low, high, int(count))), amounts)
    timer = (benchmark.get("options") or {}).get("timer", "perf_counter")
    params, case = benchmark.get("params") or {}, name.partition("::")[2].partition("[")[2][:-1]
    axes = axes_of({key: _value(value) for key, value in params.items()}, case)
    timing = Timing(name_of_test(name), axes, record, f"median by {timer}")
    whole = {key: repr(_value(v) if isinstance(v, str) else v) for key, v in params.items()}
    timing.former = [{"id": repr(case)}, whole]
    for tag, value in counters.items():
        timing.add(counter(tag), value)
    return timing


def _value(value: Any) -> Any:
    """What JSON cannot hold is in the file as its repr."""
    if isinstance(value, list):
        return list(map(_value, value))
    if isinstance(value, dict):
        return {key: _value(item) for key, item in value.items()}
    if not isinstance(value, str) or not value.startswith(_OPAQUE):
        return value
    text = value.removeprefix(_OPAQUE).removesuffix("]")
    if match := _SCALAR.fullmatch(text):
        with contextlib.suppress(SyntaxError, ValueError):
            return ast.literal_eval(next(filter(None, match.groups())))
    if match := _NAMED.fullmatch(text):
        return Named(next(filter(None, match.groups())))
    match = _ARRAY.fullmatch(text)
    if match and match[2]:
        return Named(shape=tuple(map(int, re.findall(r"\d+", match[2]))))
    return Named(shape=(match[1].count(",") + 1,) if match and "..." not in text else ())
