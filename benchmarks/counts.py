"""Calls whose count lies on the device, at full size. The reference is the plain call."""

from collections.abc import Callable
from typing import Any

from .base import primitive
from .costs import LARGE, prepared
from .harness.benchmark import Benchmark, Peer

CALLS: dict[str, Callable[[Any, Any], Any]] = {
    "scan": lambda case, n: case.function(case.x, case.out, count=n),
    "sum": lambda case, n: case.function(case.x, case.out, n),
    "inner": lambda case, n: case.function(case.x, case.y, case.out, n),
    "run-length": lambda case, n: case.function(case.x, case.values, case.lengths, case.count, n),
    "sort": lambda case, n: case.function(case.keys, case.values, n),
    "select": lambda case, n: case.function(case.x, case.flags, case.out, case.count, n),
}


class DeviceCount(Benchmark):
    params = list(CALLS)
    param_names = ["primitive"]
    quick_params = [[]]

    def setup(self, name: str) -> None:
        primitive("array_scan_temp_storage_size")  # which came with counts on the device
        self.case = prepared(self._backend, *LARGE[name])
        self.bytes, self.items = self.case.bytes, self.case.items
        self.count = self.xp.full(1, self.items, "int32")

    def restore(self, name: str = "") -> None:
        if hasattr(self.case, "restore"):
            self.case.restore()

    def run(self, name: str) -> None:
        CALLS[name](self.case, self.count)

    def check(self, name: str = "") -> None:
        self.case.check()

    def _peers(self) -> dict[str, Callable[[], Peer]]:
        return {
            "reference_plain": lambda: Peer(self.case.run, lambda _: self.check(), self.restore)
        }
