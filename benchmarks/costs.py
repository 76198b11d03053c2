"""What a call costs besides GPU time: the host's time, compiling, and scratch memory.

The cases come from each primitive's own file. Its `TYPICAL` maps the primitive's name to a class
and the parameters that come before the size. Its `LARGE` maps names to whole cases, of 2^26
elements or 2^24 pairs.
"""

import os
import pkgutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

from .base import PrimitiveBenchmark, primitive
from .harness.case.benchmark import Benchmark, Peer
from .harness.record import series
from .harness.record.flags import Flag
from .harness.timing.host import Action, Host
from .harness.timing.sampling import Rule, Samples

_FILES = [
    import_module(f".{module.name}", __package__)
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name not in ("costs", "counts", "first_call")
]
TYPICAL = {name: case for file in _FILES for name, case in getattr(file, "TYPICAL", {}).items()}
LARGE = {name: case for file in _FILES for name, case in getattr(file, "LARGE", {}).items()}


def prepared(backend: Host, cls: type[PrimitiveBenchmark], *params: Any) -> Any:
    """A case of another benchmark, ready for its first call."""
    case = cls._on(backend)
    case.setup(*params)
    if hasattr(case, "restore"):
        case.restore()
    return case


class _Cost(Benchmark):
    case: Any
    _beside: ClassVar[tuple[series.Series, ...]] = ()

    def run(self, *params: Any) -> None:
        self.case.run()

    def check(self, *params: Any) -> None:
        self.case.check()


class WallTime(_Cost):
    """A call on 1,024 elements, in a loop with nothing hidden."""

    params = list(TYPICAL)
    param_names = ["primitive"]
    quick_params = ["scan", "sum", "sort"]
    _beside = (series.WALL_TIME,)

    def setup(self, name: str) -> None:
        self.case = prepared(self._backend, *TYPICAL[name], 1024)
        self.run = self.case.run  # type: ignore[method-assign]  # one Python call fewer

    def _measure(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        return self._backend.wall_time(call, None, rule)

    def _peers(self) -> dict[str, Callable[..., Any]]:
        # CUB is left out: it has no Python call to compare with.
        rivals = {row: make for row, make in self.case._peers().items() if "cub" not in row}
        rivals.pop("reference_flat_sort", None)
        if launch := getattr(self._backend, "bare_launch", None):
            rivals["reference_launch"] = lambda name: Peer(launch)
        return rivals


class FirstCall(_Cost):
    """The first call in a new process that has its CUDA context, on 2^20 elements."""

    params = [list(TYPICAL), ["empty", "warm"]]
    param_names = ["primitive", "cache"]
    quick_params = [["scan"], ["empty", "warm"]]
    timeout = 240
    record_kernels = False

    def setup(self, name: str, cache: str) -> None:
        if cache == "empty" and not self.on_gpu:
            raise NotImplementedError("the host path has no kernel cache or scratch memory")
        self.name, self.kernel_cache = name, cache
        self.case = prepared(self._backend, *TYPICAL[name], 2**20)  # its run warms the cache

    def _measure(self, call: Action, restore: Action | None, rule: Rule) -> Samples:
        with tempfile.TemporaryDirectory(prefix="lookback-") as empty:
            # The second variable turns off the cache that NVRTC keeps for itself.
            cold = {"LOOKBACK_CACHE_DIR": empty, "CUDA_CACHE_DISABLE": "1"}
            env = {**os.environ, **(cold if self.kernel_cache == "empty" else {})}
            command = [sys.executable, "-P", "-m", f"{__package__}.first_call", self.name]
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)
        if done.returncode:
            raise RuntimeError(f"the new process failed: {done.stderr.strip()[-300:]}")
        return Samples(
            [float(done.stdout.split()[-1])], flags=Flag.WALL if self.on_gpu else Flag(0)
        )


class Scratch(_Cost):
    """Device memory that the library holds after one call on 2^26 elements, or 2^24 pairs."""

    params = list(LARGE)
    param_names = ["call"]
    quick_params = ["scan", "sum", "sort"]
    record_kernels = False
    _main = series.SCRATCH

    def setup(self, name: str) -> None:
        if not self.on_gpu:
            raise NotImplementedError("the host path has no kernel cache or scratch memory")
        self.case = prepared(self._backend, *LARGE[name])
        self.held = primitive("scratch_bytes")
        primitive("release_scratch")()

    def _measure(self, call: Action, restore: Action | None, rule: Rule) -> float:
        return self.held()
