"""Present a Benchmark class to asv.

asv starts a process for each value, and a CUDA context takes over a second to make. So a class
is measured in one sweep, in `setup_cache`, and `track_` methods read the values back.
"""

import math
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import stock
from .format import stored
from .format.metrics import AMOUNTS
from .marks import SWEEP_KEY
from .params import combinations
from .probe import probe

Cache = dict[str, list[dict[str, Any]]]

SWEEP_TIMEOUT = 7 * 24 * 3600  # seconds; the supervisor holds each case to its own


def attach(cls: Any) -> None:
    """Give a class that has a `run` method the methods that asv looks for."""
    if "setup_cache" in vars(cls):
        raise TypeError(f"{cls.__name__} defines setup_cache, which the harness needs; use setup")
    if not hasattr(cls, "run"):
        return
    for name in ("params", "param_names", "timeout"):  # as asv's decorators leave them on a method
        if hasattr(vars(cls).get("run"), name):
            setattr(cls, name, getattr(cls.run, name))
    method, unit = cls._metric
    # `lookback` reaches asv's list of benchmarks, and lets `lookback run` plan a sweep of its own.
    plan = {"module": cls.__module__, "class": cls.__name__, "method": method}
    plan |= {"harness": __package__, "quick": _quick_cases(cls), "kernels": cls.record_kernels}
    companion = {"version": f"{stored.COMPANION_VERSION}{cls.version}"}
    # One value for the whole class. asv stores text only in a row's parameters.
    once = {**companion, "unit": "packed", "params": [], "param_names": []}
    hardware = {"params": _Hardware(), "param_names": stored.HARDWARE_FIELDS}
    methods = {
        method: _case_row(method, unit=unit, lookback=plan),
        stored.COPY_ROW: _class_row(_copy_cost, **companion, **hardware, unit="seconds per byte"),
        stored.KERNELS_ROW: _class_row(_kernels, **once),
        stored.CARD_ROW: _class_row(_card, **once),
        stored.VERSIONS_ROW: _class_row(_versions, **once),
        "setup_cache": _sweeper(cls),
    }
    for name, its_unit in {**AMOUNTS, "flags": "flags"}.items():
        row = stored.CASE_ROWS + name
        methods[row] = _case_row(row, unit=its_unit, **companion)
    if method != stored.TIME_ROW:
        setattr(cls, stored.TIME_ROW, None)  # or asv would find a base class's
    for name, function in methods.items():
        # asv would parse and show these functions' source, which says nothing of the benchmark.
        vars(function)["pretty_source"] = ""
        setattr(cls, name, function)


def _quick_cases(cls: Any) -> list[int] | None:
    """Their positions in this process, which is the one that lists the cases. None means all."""
    cases = [repr(case) for case in combinations(cls.params)]
    if len(set(cases)) < len(cases):
        raise ValueError(f"{cls.__name__}.params holds the same value twice")
    if cls.quick_params is None:
        return None
    quick = [repr(case) for case in combinations(cls.quick_params)]
    if strays := [case for case in quick if case not in cases]:
        raise ValueError(f"{cls.__name__}.quick_params gives {strays[0]}, which is not in params")
    return sorted(map(cases.index, quick))


def _sweeper(cls: type) -> Callable[..., Cache]:
    def setup_cache(self: object) -> Cache:
        return {SWEEP_KEY: stock.sweep(cls)}

    # asv shares one cache among all the classes whose `setup_cache` is on the same source line.
    # These two make that line the class's own.
    setup_cache.__module__ = cls.__module__
    vars(setup_cache).update(__wrapped__=cls, timeout=SWEEP_TIMEOUT)
    return setup_cache


def _case_row(name: str, **attributes: Any) -> Callable[..., Any]:
    def read(self: Any, cache: Cache, *params: Any) -> Any:
        # Back to the position that asv asked for, which it turned into this process's parameters.
        position = [repr(case) for case in combinations(self.params)].index(repr(params))
        case = cache[SWEEP_KEY][position]
        if "lookback" in attributes:
            print(*case["notes"], sep="\n", end="", file=sys.stderr)
        value = case["values"].get(name, math.nan)
        if value is None:
            raise RuntimeError(case["error"])
        return value

    vars(read).update(attributes)
    return read


def _class_row(value_of: Callable[[list[Any]], Any], **attributes: Any) -> Callable[..., Any]:
    def read(self: object, cache: Cache, *hardware: str) -> Any:
        return value_of(cache[SWEEP_KEY])

    vars(read).update(attributes)
    return read


def _copy_cost(cases: list[Any]) -> Any:
    return next(filter(None, (case["values"].get(stored.COPY_ROW) for case in cases)), math.nan)


def _kernels(cases: list[Any]) -> Any:
    found = [case.get("kernels") for case in cases]
    return stored.pack(found) if any(found) else math.nan


def _card(cases: list[Any]) -> float:
    return stored.pack_card(stored.card_of(probe().gpus.partition(",")[0]))


def _versions(cases: list[Any]) -> Any:
    found = {name: version for case in cases for name, version in case["versions"].items()}
    # asv installs the project too, whose version is the commit's.
    found.pop(os.environ.get("ASV_PROJECT", "").lower().replace("_", "-"), None)
    return stored.pack({"harness": stored.HARNESS_VERSION, "dependencies": found})


class _Hardware:
    """A list of parameters that looks for the GPU when it is read, not when it is imported."""

    def __iter__(self) -> Iterator[list[str]]:
        return ([getattr(probe(), name)] for name in stored.HARDWARE_FIELDS)
