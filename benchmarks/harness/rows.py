"""Present a Benchmark class to asv.

asv starts a process for each value, and a CUDA context takes over a second to make. So a class
is measured in one sweep, in `setup_cache`, and `track_` methods read the values back.
"""

import itertools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .format import stored
from .format.metrics import AMOUNTS
from .probe import probe
from .supervisor import supervise

if TYPE_CHECKING:
    from .benchmark import Benchmark

Sweep = list[dict[str, Any]]


def combinations(params: Sequence[Any]) -> list[tuple[Any, ...]]:
    """The cases in asv's order. As in asv, a flat list is a single parameter."""
    params = list(params)
    if params and not isinstance(params[0], list | tuple):
        params = [params]
    return list(itertools.product(*params))


def attach(cls: type["Benchmark"]) -> None:
    """Give a class that has a `run` method the methods that asv looks for."""
    if "setup_cache" in vars(cls):
        raise TypeError(f"{cls.__name__} defines setup_cache, which the harness needs; use setup")
    if not hasattr(cls, "run"):
        return
    cases = [repr(case) for case in combinations(cls.params)]
    if len(set(cases)) < len(cases):
        raise ValueError(f"{cls.__name__}.params holds the same value twice")
    quick = cases
    if cls.quick_params is not None:
        quick = [repr(case) for case in combinations(cls.quick_params)]
    if strays := [case for case in quick if case not in cases]:
        raise ValueError(f"{cls.__name__}.quick_params gives {strays[0]}, which is not in params")

    method, unit = cls._metric
    job = {"module": cls.__module__, "class": cls.__name__, "method": method}
    companion = f"{stored.COMPANION_VERSION}{cls.version}"
    # `lookback` reaches asv's list of benchmarks, and lets `lookback run` plan a sweep of its own.
    plan: dict[str, Any] = {**job, "harness": __package__, "quick": sorted(map(cases.index, quick))}
    plan["kernels"] = cls.record_kernels
    methods = {
        method: _reader(method, cases, unit=unit, lookback=plan),
        stored.COPY_ROW: _copy_reader(companion),
        stored.KERNELS_ROW: _kernels_reader(companion),
        "setup_cache": _sweeper(cls, job, len(cases)),
    }
    for name, its_unit in {**AMOUNTS, "flags": "flags"}.items():
        row = stored.CASE_ROWS + name
        methods[row] = _reader(row, cases, unit=its_unit, version=companion)
    if method != stored.TIME_ROW:
        cls.track_time = None  # type: ignore[attr-defined]  # or asv would find a base class's
    for name, function in methods.items():
        # asv would parse and show these functions' source, which says nothing of the benchmark.
        vars(function)["pretty_source"] = ""
        setattr(cls, name, function)


def _sweeper(cls: type["Benchmark"], job: dict[str, str], count: int) -> Callable[..., Sweep]:
    def setup_cache(self: "Benchmark") -> Sweep:
        suite = sys.modules[cls.__module__.partition(".")[0]]
        jobs = [{**job, "index": index, "timeout": cls.timeout} for index in range(count)]
        sweep: Sweep = []
        for event in supervise(Path(suite.__path__[0]), {"jobs": jobs}):
            if event["event"] == "case":
                sweep.append(event)
            elif event["event"] == "kernels":
                sweep[event["number"]]["kernels"] = event["kernels"]
        return sweep

    # asv shares one cache among all the classes whose `setup_cache` is on the same source line.
    # These two make that line the class's own.
    setup_cache.__module__ = cls.__module__
    vars(setup_cache).update(__wrapped__=cls, timeout=cls.timeout * (2 * count + 1))
    return setup_cache


def _reader(name: str, cases: list[str], **attributes: Any) -> Callable[..., Any]:
    def read(self: "Benchmark", sweep: Sweep, *params: Any) -> Any:
        case = sweep[cases.index(repr(params))]
        value = case["values"].get(name, math.nan)
        if value is None:
            raise RuntimeError(case["error"])
        return value

    vars(read).update(attributes)
    return read


def _copy_reader(version: str) -> Callable[..., Any]:
    def read(self: "Benchmark", sweep: Sweep, *hardware: str) -> Any:
        return next(
            (
                case["values"][stored.COPY_ROW]
                for case in sweep
                if stored.COPY_ROW in case["values"]
            ),
            math.nan,
        )

    # asv stores text in only one place that a benchmark controls: a row's parameters.
    vars(read).update(
        unit="seconds per byte",
        version=version,
        params=_Hardware(),
        param_names=stored.HARDWARE_FIELDS,
    )
    return read


def _kernels_reader(version: str) -> Callable[..., Any]:
    def read(self: "Benchmark", sweep: Sweep) -> Any:
        found = [case.get("kernels") for case in sweep]
        return stored.pack(found) if any(found) else math.nan

    # One row for the whole class, since asv starts a process for each value.
    vars(read).update(unit="packed", version=version, params=[], param_names=[])
    return read


class _Hardware:
    """A list of parameters that looks for the GPU when it is read, not when it is imported."""

    def __iter__(self) -> Iterator[list[str]]:
        return ([getattr(probe(), name)] for name in stored.HARDWARE_FIELDS)
