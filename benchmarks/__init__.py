"""Lookback's benchmarks, and the harness that times them. Installed as `lookback_bench`.

asv imports every module here and then forks, so none may touch CUDA when imported.

PYTEST_DONT_REWRITE, or pytest warns if this was imported first, since the wheel has a plugin.
"""

import importlib

TYPE_CHECKING = False  # importing typing takes longer than all that most importers want
if TYPE_CHECKING:
    from .harness.case.benchmark import Benchmark, Peer
    from .harness.case.single_call import Measurement, measure

__all__ = ["Benchmark", "Measurement", "Peer", "measure"]

_HOMES = {"Benchmark": "benchmark", "Peer": "benchmark"}


def __getattr__(name: str) -> object:
    # The reports, and every process that a benchmark starts, want only a small part of the harness.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = importlib.import_module(f".harness.case.{_HOMES.get(name, 'single_call')}", __name__)
    return getattr(home, name)
