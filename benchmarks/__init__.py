"""Lookback's benchmarks, and the harness that times them. Installed as `lookback_bench`.

asv imports every module here and then forks, so none may touch CUDA when imported.

PYTEST_DONT_REWRITE, or pytest warns if this was imported first, since the wheel has a plugin.
"""

from .harness.benchmark import Benchmark, Peer
from .harness.oneline import Measurement, measure

__all__ = ["Benchmark", "Measurement", "Peer", "measure"]
