"""runlength_encode, with the number of runs left on the device."""

from typing import Any

from .base import PrimitiveBenchmark
from .harness.case.benchmark import Peer
from .inputs import Array, random_bits
from .peers import cub, pytorch


class _RunLength(PrimitiveBenchmark):
    cub_libraries = [cub.RUN_LENGTH]

    def prepare(self, dtype: str, size: int, mean_run: int) -> None:
        self.function = self.require("runlength_encode", size)
        xp = self.xp
        heads = random_bits(xp, size, "uint32") <= 2**32 // mean_run - 1
        # An odd multiplier scatters the values, yet keeps those of neighbouring runs different.
        self.x = (xp.cumsum(heads, dtype="int32") * 40503 & 0x7FFFFF).astype(dtype, copy=False)
        values, lengths = self.encode()
        runs = values.size
        self.expected = [values, lengths, xp.full(1, runs, "int32")]
        self.values, self.lengths = self.blank(self.x), self.spoil(xp.empty(size, "int32"))
        self.count = self.blank(self.expected[2])
        self.outputs = [self.values[:runs], self.lengths[:runs], self.count]
        self.bytes = sum(array.nbytes for array in (self.x, *self.outputs[:2]))

    def encode(self) -> tuple[Array, Array]:
        xp, x = self.xp, self.x
        edges = xp.ones(x.size + 1, bool)
        xp.not_equal(x[1:], x[:-1], out=edges[1:-1])
        bounds = xp.flatnonzero(edges)
        return x[bounds[:-1]], (bounds[1:] - bounds[:-1]).astype("int32")

    def run_counted(self, count: Any) -> None:
        self.function(self.x, self.values, self.lengths, self.count, count)

    def run(self, *params: Any) -> None:
        self.function(self.x, self.values, self.lengths, self.count)

    def with_xp(self) -> Peer:
        return self.returning_peer(self.encode, self.expected[:2])

    def peer_cub(self, *params: Any) -> Peer:
        arguments = (self.x, self.values, self.lengths, self.count, self.x.size)
        return self.writing_peer(cub.RUN_LENGTH.bind(f"encode_{self.x.dtype}", *arguments))

    def peer_torch(self, *params: Any) -> Peer:
        torch, x = pytorch.load(self.x)
        expected = [self.expected[0], self.expected[1].astype("int64")]
        return self.returning_peer(
            lambda: torch.unique_consecutive(x, return_counts=True), expected
        )


class RunLength(_RunLength):
    params = [[1, 2, 16, 256, 4096, 2**20], [2**16, 2**20, 2**24, 2**28]]
    param_names = ["mean_run", "size"]
    quick_params = [[16], [2**16, 2**20, 2**28]]

    def setup(self, mean_run: int, size: int) -> None:
        self.prepare("int32", size, mean_run)


class RunLengthDtype(_RunLength):
    """Runs of mean length 16."""

    params = [["uint8", "float32", "int64"], [2**20, 2**28]]
    param_names = ["dtype", "size"]
    quick_params = [[], []]

    def setup(self, dtype: str, size: int) -> None:
        self.prepare(dtype, size, 16)


TYPICAL = {"run-length": (RunLength, 16)}
LARGE = {"run-length": (RunLength, 16, 2**26)}
