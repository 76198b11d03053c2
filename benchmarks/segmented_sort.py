"""segmented_sort_pairs, on full-range int32 keys with int32 values."""

from collections.abc import Callable
from typing import Any

from . import sorting
from .harness.case.benchmark import Peer
from .inputs import Array, random_bits, segment_offsets
from .peers import cub

FLAT_SORT = cub.radix_sort("int32", "int32")
SIZES = [2**16, 2**24]


class _SegmentedSort(sorting.Sort):
    cub_libraries = [cub.SEGMENTED_SORT, cub.SEGMENTED_RADIX_SORT, FLAT_SORT]

    def setup(self, shape: int | str, size: int) -> None:
        self.function = self.require("segmented_sort_pairs", size)
        if isinstance(shape, int) and shape > size:
            raise NotImplementedError("segments would be longer than the array")
        self.offsets = self.xp.asarray(segment_offsets(size, shape))
        keys = random_bits(self.xp, size, "int32")
        self.prepare(keys, "int32", self.segmented_order(keys))

    def segmented_order(self, keys: Array) -> Array:
        """One flat sort, by segment number and then by key."""
        segments = self.xp.searchsorted(self.offsets, self.xp.arange(keys.size), side="right")
        return self.xp.argsort((segments << 32) + keys, kind="stable")

    def run(self, *params: Any) -> None:
        self.function(self.keys, self.values, self.size, self.offsets)

    def with_xp(self) -> Peer:
        return self.returning_peer(lambda: self.gather(self.segmented_order(self.originals[0])))

    def peer_cub(self, *params: Any) -> Peer:
        return self.cub_peer(cub.SEGMENTED_SORT, self.offsets, self.offsets.size - 1)

    def peer_cub_radix(self, *params: Any) -> Peer:
        return self.cub_peer(cub.SEGMENTED_RADIX_SORT, self.offsets, self.offsets.size - 1)

    def flat_sort(self, *params: Any) -> Peer:
        order = self.xp.argsort(self.originals[0], kind="stable")
        return self.cub_peer(FLAT_SORT, expected=self.gather(order))

    def _peers(self) -> dict[str, Callable[..., Any]]:
        return super()._peers() | ({"reference_flat_sort": self.flat_sort} if self.on_gpu else {})


class SegmentedSort(_SegmentedSort):
    """Lengths are uniform from half to one and a half times the mean."""

    params = [[1, 2, 8, 32, 100, 256, 700, 2048, 6000, 2**14, 2**16, 2**18, 2**20, 2**24], SIZES]
    param_names = ["mean_length", "size"]
    quick_params = [[32, 2048], SIZES]


class SegmentedSortShape(_SegmentedSort):
    """Lengths from Zipf's law with exponent 1.6, or of mean 256 with 19 in 20 emptied."""

    params = [["power-law", "mostly-empty"], SIZES]
    param_names = ["segments", "size"]
    quick_params = [["power-law"], SIZES]


TYPICAL = {"segmented sort": (SegmentedSort, 32)}
LARGE = {
    "segmented sort": (SegmentedSort, 32, 2**24),
    "segmented sort power-law": (SegmentedSortShape, "power-law", 2**24),
}
