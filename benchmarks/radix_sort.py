"""radix_sort_pairs. CuPy and PyTorch have no sort of pairs, and compute an argsort."""

import inspect
from typing import Any

from . import sorting
from .harness.case.benchmark import Peer
from .inputs import random_bits, sort_keys
from .peers import cub, pytorch

KEY_DTYPES = ["uint8", "int16", "int32", "int64"]
VALUE_DTYPES = [None, "int32", "int64"]


class _RadixSort(sorting.Sort):
    def prepare_keys(
        self, dtype: str, distribution: str, size: int, value_dtype: str | None = "int32"
    ) -> None:
        self.function = self.require("radix_sort_pairs", size)
        self.library = cub.radix_sort(dtype, value_dtype)
        keys = sort_keys(self.xp, size, dtype, distribution)
        self.prepare(keys, value_dtype, self.xp.argsort(keys, kind="stable"))

    def run_counted(self, count: Any) -> None:
        self.function(self.keys, self.values, count)

    def run(self, *params: Any) -> None:
        self.function(self.keys, self.values, self.size)

    def peer_cub(self, *params: Any) -> Peer:
        return self.cub_peer(self.library)

    def with_xp(self) -> Peer:
        xp, keys = self.xp, self.originals[0]
        if self.values is None:
            return self.returning_peer(lambda: xp.sort(keys, kind="stable"))
        if self.on_gpu:
            return self.returning_peer(lambda: xp.argsort(keys, kind="stable"), [self.order])
        return self.returning_peer(lambda: self.gather(xp.argsort(keys, kind="stable")))

    def peer_torch(self, *params: Any) -> Peer:
        torch, keys = pytorch.load(self.originals[0])
        expected = [self.expected[0], self.order]
        return self.returning_peer(lambda: torch.sort(keys, stable=True), expected)


class RadixSort(_RadixSort):
    """With int32 values."""

    params = [
        ["int32 full", "int32 21-bit", "float32 normal", "int64 full", "int64 40-bit"],
        [2**10, 2**13, 2**16, 2**18, 2**20, 2**22, 10_000_019, 2**24, 2**27],
    ]
    param_names = ["keys", "size"]
    quick_params = [["int32 full", "int64 full"], [2**10, 2**16, 2**20, 2**24]]
    cub_libraries = [cub.radix_sort(key, "int32") for key in ("int32", "float32", "int64")]

    def setup(self, keys: str, size: int) -> None:
        dtype, distribution = keys.split()
        self.prepare_keys(dtype, distribution, size)


class RadixSortSkew(_RadixSort):
    """Keys that defeat a strategy which counts on their being well spread."""

    params = [["int32", "int64"], ["sorted", "constant", "skewed", "clustered"], [2**20, 2**24]]
    param_names = ["dtype", "distribution", "size"]
    quick_params = [[], [], []]
    cub_libraries = [cub.radix_sort(key, "int32") for key in ("int32", "int64")]

    def setup(self, dtype: str, distribution: str, size: int) -> None:
        self.prepare_keys(dtype, distribution, size)
        if distribution == "constant":  # once the keys are read, nothing needs to move
            self.bytes = self.originals[0].nbytes


class RadixSortWidth(_RadixSort):
    params = [KEY_DTYPES, VALUE_DTYPES, [2**16, 2**24]]
    param_names = ["dtype", "values", "size"]
    quick_params = [[], [], []]
    cub_libraries = [cub.radix_sort(key, value) for key in KEY_DTYPES for value in VALUE_DTYPES]

    def setup(self, dtype: str, values: str | None, size: int) -> None:
        self.prepare_keys(dtype, "full", size, values)


class RadixSortRows(sorting.Sort):
    """Each row of a matrix of int32 keys, with int32 values."""

    params = [[64, 262_144], [4, 16, 64]]
    param_names = ["rows", "length"]
    quick_params = [[], []]

    def setup(self, rows: int, length: int) -> None:
        self.function = self.require("radix_sort_pairs", rows * length)
        if "axis" not in inspect.signature(self.function).parameters:
            raise NotImplementedError("this commit cannot sort along an axis")
        self.matrix = random_bits(self.xp, rows * length, "int32").reshape(rows, length)
        self.within = self.xp.argsort(self.matrix, 1, kind="stable")
        order = self.within + length * self.xp.arange(rows)[:, None]
        self.prepare(self.matrix.ravel(), "int32", order.ravel())
        self.pair = [output.reshape(rows, length) for output in self.outputs]

    def run(self, *params: Any) -> None:
        self.function(*self.pair, axis=1)

    def with_xp(self) -> Peer:
        argsort = self.xp.argsort
        return self.returning_peer(lambda: argsort(self.matrix, 1, kind="stable"), [self.within])

    def peer_torch(self, *params: Any) -> Peer:
        torch, keys = pytorch.load(self.matrix)
        expected = [self.expected[0], self.within]
        return self.returning_peer(lambda: torch.sort(keys, dim=1, stable=True), expected)


TYPICAL = {"sort": (RadixSort, "int32 full")}
LARGE = {"sort": (RadixSort, "int32 full", 2**24), "sort int64": (RadixSort, "int64 full", 2**24)}
