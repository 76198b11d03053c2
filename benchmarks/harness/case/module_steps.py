"""What asv lets a suite say outside a class's methods: skip marks, and a module's own setup."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

#: A key of what `setup_cache` returns, by which a wrapped function knows it.
SWEEP_KEY = "lookback_sweep"


def is_reading(arguments: tuple[Any, ...]) -> bool:
    """Whether asv is calling, with the sweep first."""
    return bool(arguments) and isinstance(arguments[0], dict) and SWEEP_KEY in arguments[0]


def why_skipped(cls: type, params: tuple[Any, ...], *names: str) -> str:
    """Empty unless one of asv's marks covers the case: on these methods, or around them."""
    methods = [getattr(cls, name, None) for name in names]
    for source in (*methods, cls, sys.modules.get(cls.__module__)):
        if getattr(source, "skip_benchmark", False) is True:
            return "it is marked with skip_benchmark"
        if params in getattr(source, "skip_params", ()):
            return "its parameters are marked to be skipped"
    return ""


def _module_functions(cls: type, *names: str) -> dict[str, Callable[..., Any]]:
    """asv finds these whatever their case."""
    members = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    return {n: f for n, f in members.items() if n.lower() in names and inspect.isfunction(f)}


def module_step(cls: type, name: str, params: tuple[Any, ...]) -> Any:
    """Call the module's `setup` or `teardown`, with the parameters unless it takes none."""
    for function in _module_functions(cls, name).values():
        return function(*params) if inspect.signature(function).parameters else function()
    return None


def spare_module_steps(cls: type) -> None:
    """Keep asv from calling them again, with the sweep first, just to read a value from it."""
    for name, function in _module_functions(cls, "setup", "teardown").items():
        if not hasattr(function, "_spared"):
            setattr(sys.modules[cls.__module__], name, _unless_reading(function))


def _unless_reading(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def step(*args: Any, **kwargs: Any) -> Any:
        return None if is_reading(args) else function(*args, **kwargs)

    vars(step)["_spared"] = True
    return step
