"""Stands in for asv's benchmark.py, which finds a case by its position and stops at any error."""

import functools
import importlib.util
import itertools
import json
import linecache
import os
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from asv_runner import discovery

from lookback_bench.harness import slow_imports
from lookback_bench.harness.asv import internals

from .missing_names import MISSING, Missing
from .origins import PARAMS_VARIABLE, SLOW, Origins

_errors: dict[str, str] = {}  # by the start of the names of the benchmarks that each one cost
_lost: dict[str, list[str]] = {}  # the classes and functions of each file that did not load


def _within_suite(*names: str) -> str:
    return ".".join(names).partition(".")[2]


def _modules(name: str, ignore_import_errors: bool = True) -> Iterator[ModuleType]:
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit):
        _errors[_within_suite(name)] = traceback.format_exc()
        _lost[_within_suite(name)] = _names_in_source(name)
        return
    for key, value in vars(module).items():
        if isinstance(value, Missing):
            _errors[_within_suite(name, key)] = f"ImportError: {value._cause}"
    yield module
    for child in pkgutil.iter_modules(getattr(module, "__path__", []), f"{name}."):
        yield from _modules(child.name)


def _names_in_source(module: str) -> list[str]:
    spec = importlib.util.find_spec(module)
    source = "".join(linecache.getlines(spec.origin or "")) if spec else ""
    return re.findall(r"^\s*(?:class|def) (\w+)", source, re.MULTILINE)


def _benchmark(load: Any, name: str, module: ModuleType, owner: type | None, function: Any) -> Any:
    try:
        return load(name, module, owner, function)
    except Exception:
        key = _within_suite(module.__name__, owner.__name__ if owner else name)
        _errors[key] = traceback.format_exc()
        return None


def _stable_repr(value: object) -> str:
    """asv leaves an address in, say, a `functools.partial`, and it differs in each process."""
    text = repr(value)
    if isinstance(value, set | frozenset) and not all(isinstance(item, int) for item in value):
        items = ", ".join(sorted(map(repr, value)))  # its order differs too
        text = f"{text.partition('{')[0]}{{{items}}}{text.rpartition('}')[2]}"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)


def _choose_case(benchmark: Any, position: int, cases: dict[tuple[str, ...], Any]) -> Any:
    """By its parameters, since those from a set are in another order in each process."""
    with open(os.environ[PARAMS_VARIABLE], encoding="utf-8") as file:
        wanted = list(itertools.product(*json.load(file)[benchmark.name]))[position]
    if wanted not in cases:
        raise LookupError("the benchmark's params differ from one process to the next")
    return cases[wanted]


def _definition(benchmark: Any) -> dict[str, Any]:
    """As asv lists it, less the parameters that this commit lacks."""
    plain = (str, int, float, list, dict, bool)
    public = {key: value for key, value in vars(benchmark).items() if not key.startswith("_")}
    found: dict[str, Any] = {k: v for k, v in public.items() if isinstance(v, plain)}
    cases = list(itertools.product(*benchmark.params))
    found["params"] = [[text for text in axis if MISSING not in text] for axis in benchmark.params]
    if quick := found.get("lookback", {}).get("quick"):
        chosen, kept = {cases[index] for index in quick}, itertools.product(*found["params"])
        positions = [index for index, case in enumerate(kept) if case in chosen]
        found["lookback"] = {**found["lookback"], "quick": positions}
    return found


def _discover(arguments: list[str]) -> None:
    suite, output = arguments
    origins = next(finder for finder in sys.meta_path if isinstance(finder, Origins))
    with slow_imports.watching(functools.partial(origins.record, SLOW)):
        definitions = [_definition(benchmark) for benchmark in discovery.disc_benchmarks(suite)]
    with open(output, "w", encoding="utf-8") as file:
        json.dump(
            {
                "definitions": definitions,
                "errors": _errors,
                "lost": _lost,
                "slow": slow_imports.found,
            },
            file,
            skipkeys=True,
        )


def main() -> None:
    internals.run_script(
        sys.argv[1:],
        discover=_discover,
        modules=_modules,
        around_loading=_benchmark,
        label=_stable_repr,
        choose_case=_choose_case,
    )
