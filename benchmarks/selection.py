"""array_select, with the number kept left on the device.

A case's bytes are the flags, each sector that holds a value to keep, and the values kept.
"""

from typing import Any

from .base import PrimitiveBenchmark
from .harness.case.benchmark import Peer
from .inputs import random_bits
from .peers import cub, pytorch

_CUB = cub.Library("selection.cu")

SECTOR = 32  # bytes; the least that memory gives at once


class _Select(PrimitiveBenchmark):
    cub_libraries = [_CUB]

    def prepare(self, dtype: str, flag: str, percent: int, size: int) -> None:
        self.function = self.require("array_select", size)
        xp = self.xp
        self.x = random_bits(xp, size, dtype)
        chosen = random_bits(xp, size, "uint16", seed=1) < 2**16 * percent // 100
        self.flags, kept = chosen.astype(flag, copy=False), self.x[chosen]
        self.expected = [kept, xp.full(1, kept.size, "int32")]
        self.out, self.count = self.blank(self.x), self.blank(self.expected[1])
        self.outputs = [self.out[: kept.size], self.count]
        sectors = int(chosen.reshape(-1, SECTOR // self.x.itemsize).any(axis=1).sum())
        self.bytes = SECTOR * sectors + self.flags.nbytes + kept.nbytes

    def run_counted(self, count: Any) -> None:
        self.function(self.x, self.flags, self.out, self.count, count)

    def run(self, *params: Any) -> None:
        self.function(self.x, self.flags, self.out, self.count)

    def with_xp(self) -> Peer:
        return self.returning_peer(
            lambda: self.x[self.flags.astype(bool, copy=False)], self.expected[:1]
        )

    def peer_cub(self, *params: Any) -> Peer:
        name = f"select_{self.x.dtype}_by_{self.flags.dtype}"
        return self.writing_peer(
            _CUB.bind(name, self.x, self.flags, self.out, self.count, self.x.size)
        )

    def peer_torch(self, *params: Any) -> Peer:
        _, x, flags = pytorch.load(self.x, self.flags)
        return self.returning_peer(lambda: x[flags.bool()], self.expected[:1])


class Select(_Select):
    """int32 values, of which random bool flags keep some."""

    params = [[1, 10, 50, 90, 99], [2**16, 2**20, 2**24, 2**28]]
    param_names = ["percent_kept", "size"]
    quick_params = [[50], [2**16, 2**20, 2**28]]

    def setup(self, percent: int, size: int) -> None:
        self.prepare("int32", "bool", percent, size)


class SelectDtype(_Select):
    """Other widths of the values and of the flags."""

    params = [
        ["uint8 by bool", "int16 by bool", "int64 by bool", "int32 by int32"],
        [1, 50, 99],
        [2**20, 2**30],
    ]
    param_names = ["dtypes", "percent_kept", "bytes"]
    quick_params = [[], [], []]

    def setup(self, dtypes: str, percent: int, size: int) -> None:
        dtype, flag = dtypes.split(" by ")
        self.prepare(dtype, flag, percent, size // self.xp.dtype(dtype).itemsize)


TYPICAL = {"select": (Select, 50)}
LARGE = {"select": (Select, 50, 2**26)}
