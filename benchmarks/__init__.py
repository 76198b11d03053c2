"""Lookback's benchmarks, and the harness that times them. Installed as `lookback_bench`.

asv imports every module here and then forks, so none may touch CUDA when imported.
"""

from .harness.benchmark import Benchmark, Peer
from .harness.oneline import Measurement, measure

__all__ = ["Benchmark", "Measurement", "Peer", "measure"]
