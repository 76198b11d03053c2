"""Present a Benchmark class to asv.

asv starts a process for each value, and a CUDA context takes over a second to make. So a class
is measured in one sweep, in `setup_cache`, and `track_` methods read the values back.
"""

import inspect
import math
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import stock
from .format import stored
from .format.metrics import AMOUNTS
from .marks import SWEEP_KEY, is_reading
from .params import combinations, lists_shapes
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
    if lists_shapes(cls):
        cls.params = [list(cls.params)]
        cls.quick_params = None if cls.quick_params is None else [list(cls.quick_params)]
    if cls._metric[0] in stored.TIME_ROWS:
        cls._metric = stored.TIME_ROWS[is_warm(cls)], "seconds"
    method, unit = cls._metric
    # `lookback` reaches asv's list of benchmarks, and lets `lookback run` plan a sweep of its own.
    plan = {"module": cls.__module__, "class": cls.__name__, "method": method}
    plan |= {"harness": __package__, "quick": _quick_cases(cls), "kernels": cls.record_kernels}
    plan["peers"] = [name.removeprefix("peer_") for name in methods_of(cls, "peer_")]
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
    for name in stored.TIME_ROWS:
        setattr(cls, name, None)  # or asv would find a base class's
    for name, function in methods.items():
        setattr(cls, name, _without_source(function))
    _attach_series(cls, plan, set(methods))


def is_warm(case: object) -> bool:
    return isinstance(cache := getattr(case, "cache", None), str) and cache == "warm"


def methods_of(cls: type, prefix: str) -> list[str]:
    names = (name for name in dir(cls) if name.startswith(prefix))
    return [name for name in names if callable(inspect.getattr_static(cls, name))]


def _attach_series(cls: Any, plan: dict[str, Any], taken: set[str]) -> None:
    """The numbers that come with each time, and are benchmarks in their own right."""
    cls._tracks = tuple(name for name in methods_of(cls, "track_") if name not in taken)
    for name in cls._tracks:
        if name.startswith(stored.ROWS_OF_A_CASE):
            raise TypeError(f"{cls.__name__}.{name} starts as Lookback's own rows do; rename it")
        setattr(cls, name, _own_row(getattr(cls, name), name, plan))
    cls._has_peak = cls._has_peak and stored.PEAK_ROW not in cls._tracks
    if stored.PEAK_ROW not in cls._tracks:
        peak = _without_source(_case_row(stored.PEAK_ROW, unit="bytes", lookback=plan))
        setattr(cls, stored.PEAK_ROW, _OnGpu(peak) if cls._has_peak else None)


def _own_row(method: Callable[..., Any], name: str, plan: dict[str, Any]) -> Callable[..., Any]:
    """asv gets the sweep's value from it. Any other caller still gets the method."""
    method, read = vars(method).get("_own", method), _case_row(name)

    def row(self: Any, *arguments: Any) -> Any:
        return (read if is_reading(arguments) else method)(self, *arguments)

    vars(row).update(vars(method), lookback=plan, _own=method)
    return _without_source(row)


def _without_source(function: Callable[..., Any]) -> Callable[..., Any]:
    """asv would parse and show it, though it says nothing of the benchmark."""
    vars(function)["pretty_source"] = ""
    return function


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
        if name in stored.OWN_ROWS:
            print(*case["notes"], sep="\n", end="", file=sys.stderr)
        value = case["values"].get(name, math.nan)
        if value is None:
            raise RuntimeError(case.get("errors", {}).get(name, case["error"]))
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
    rows = (row for case in cases for row in case["values"].items())
    start = stored.CEILING_ROWS
    ceilings = {name.removeprefix(start): rate for name, rate in rows if name.startswith(start)}
    harness = stored.HARNESS_VERSION
    return stored.pack({"harness": harness, "dependencies": found, "ceilings": ceilings})


class _OnGpu:
    """A method that a class has only where there is a GPU, which is looked for when asv asks."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def __get__(self, instance: object, owner: type) -> Any:
        return self._function.__get__(instance, owner) if probe().backend == "cuda" else None


class _Hardware:
    """A list of parameters that looks for the GPU when it is read, not when it is imported."""

    def __iter__(self) -> Iterator[list[str]]:
        return ([getattr(probe(), name)] for name in stored.HARDWARE_FIELDS)
