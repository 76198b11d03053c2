"""Calls whose count lies on the device, at full size. The reference is the plain call.

The cases are the `LARGE` ones of each primitive whose benchmark has a method `run_counted(count)`.
"""

from collections.abc import Callable
from typing import Any

from .base import primitive
from .costs import LARGE, TYPICAL, prepared
from .harness.case.benchmark import Benchmark, Peer


class DeviceCount(Benchmark):
    params = [name for name, (cls, *_) in TYPICAL.items() if hasattr(cls, "run_counted")]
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
        self.case.run_counted(self.count)

    def check(self, name: str = "") -> None:
        self.case.check()

    def _peers(self) -> dict[str, Callable[..., Any]]:
        return {
            "reference_plain": lambda *params: Peer(
                self.case.run, lambda _: self.check(), self.restore
            )
        }
