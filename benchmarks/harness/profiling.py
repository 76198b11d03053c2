"""Find the profiler that records a case's kernels."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

# Beside the suite, in a clone and in the wheel alike.
SHIPPED = Path(__file__).resolve().parents[2] / "primitives" / "__init__.py"
ALIAS = "_lookback_primitives"


class Profiler(NamedTuple):
    record: Callable[[], AbstractContextManager[Any]]  # `record_activity`
    clock: Callable[[], Any]  # `StreamClock`, which has the rule for kernels that overlap
    complete: bool  # whether it has CUPTI, and so sees other libraries' work


@functools.cache
def find_profiler() -> Profiler | None:
    """None if it could see nothing of what is being measured.

    The harness's own copy serves every commit alike, even one from before the profiler. But
    without CUPTI a copy sees only the launches that pass through itself.
    """
    shipped = _profiler_of(_shipped_package())
    if shipped and shipped.complete:
        return shipped
    return _profiler_of("primitives", shipped) if "primitives" in sys.modules else None


def _shipped_package() -> str:
    measured = getattr(sys.modules.get("primitives"), "__file__", None)
    if not SHIPPED.is_file() or (measured and SHIPPED.samefile(measured)):
        return "primitives"
    import_shipped(ALIAS)
    return ALIAS


def import_shipped(name: str) -> None:
    """The harness's own copy of `primitives`, where it has one. This does not start CUPTI."""
    if name not in sys.modules and SHIPPED.is_file():
        spec = importlib.util.spec_from_file_location(name, SHIPPED)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = package = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(package)


def _profiler_of(package: str, shipped: Profiler | None = None) -> Profiler | None:
    name = f"{package}.profiler"
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name not in (package, name):
            raise
        return None
    if not hasattr(module, "record_activity"):
        return None
    with module.record_activity() as trial:
        pass
    clock = shipped.clock if shipped else module.records.StreamClock
    return Profiler(module.record_activity, clock, trial.complete)
