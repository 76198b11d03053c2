"""Lays out the scratch memory of a sort, and fills in `Params` of work.cuh."""

from dataclasses import dataclass
from itertools import pairwise

from ..runtime.device import Params
from ..runtime.shapes import ceil_div, slot_allowance

RADIX = 256
CELLS_BYTES = 4 * 2048  # the table of cells.cuh
_CONTROL_BYTES, _ALIGNMENT = 256, 256
_SEGMENT_BYTES, _LONG_SEGMENT_BYTES, _TILE_BYTES = 8, 16, 16

#: Every field from `count` to `marks`, for a sort that needs no scratch.
NO_SCRATCH: Params = {
    **dict.fromkeys(("count", "spare_in_scratch", "spare_keys", "spare_values"), 0),
    **dict.fromkeys(("third_keys", "third_values", "control", "histograms"), 0),
    "status": [0] * 2,
    "tiles": 0,
    "local": [0] * 6,
    "long_ones": 0,
    "marks": 0,
}


@dataclass(frozen=True)
class Stage:
    """The passes over a whole array, or all that is done to a set of segments."""

    count: int
    tile: int
    segments: int = 0  # at most; 0 for a whole array
    bounds: tuple[int, ...] = ()  # the longest segment that is not listed, then each class's
    spreads: bool = False  # its keys get the three further histograms of groups.cuh

    def most_longer_than(self, length: int) -> int:
        return min(self.segments, self.count // (length + 1))

    @property
    def long_segments(self) -> int:
        return self.most_longer_than(self.bounds[-1]) if self.segments else 1

    @property
    def tiles(self) -> int:
        if not self.segments:
            return ceil_div(self.count, self.tile)
        return (self.count // self.tile + self.long_segments) * (self.long_segments > 0)


class SortScratch:
    """What must start as zero comes first, so that one launch clears it."""

    def __init__(self, key_bytes: int, value_bytes: int, has_room: bool, *stages: Stage) -> None:
        self.size = 0
        count = stages[0].count
        cleared = [
            [
                self._take(_CONTROL_BYTES),
                self._take(stage.long_segments * (key_bytes + 3 * stage.spreads) * RADIX * 4),
                self._take(stage.tiles * RADIX * 4),
            ]
            for stage in stages
        ]
        self.cleared = self.size

        self._array_bytes = keys, values = count * key_bytes, count * value_bytes
        if in_scratch := not has_room and any(stage.tiles for stage in stages):
            keys, values = self._take(keys), self._take(values)
        self._spare_bytes = self.size - self.cleared
        self.cells = self._take(CELLS_BYTES * stages[0].spreads)
        shared = NO_SCRATCH | {"count": count, "spare_in_scratch": in_scratch}
        shared |= {"spare_keys": keys, "spare_values": values}
        self.params = {
            stage: shared | self._own(stage, *zeroed)
            for stage, zeroed in zip(stages, cleared, strict=True)
        }

    def offer_third_buffer(self) -> None:
        """Adds it only if the scratch then stays within the allowance, plus two copies."""
        pair_bytes = sum(self._array_bytes)
        if self.size - self._spare_bytes + 2 * _ALIGNMENT <= slot_allowance(pair_bytes):
            keys, values = map(self._take, self._array_bytes)
            for params in self.params.values():
                params |= {"third_keys": keys, "third_values": values}

    def add_marks(self, stage: Stage) -> None:
        """A bit for each pair, and the levels above those, as sort_overlap.cu clears them."""
        self.params[stage]["marks"] = self._take(4 * (stage.count // 31 + 16))

    def _take(self, size: int) -> int:
        offset = self.size
        self.size += ceil_div(size, _ALIGNMENT) * _ALIGNMENT
        return offset

    def _own(self, stage: Stage, control: int, histograms: int, status: int) -> Params:
        params: Params = {"control": control, "histograms": histograms}
        params["status"] = status, self._take(stage.tiles * RADIX * 4)
        params["tiles"] = self._take(stage.tiles * _TILE_BYTES)
        local = []
        for shorter, longest in pairwise(stage.bounds or (0,) * 4):
            local += [self._take(stage.most_longer_than(shorter) * _SEGMENT_BYTES), longest]
        long_ones = self._take(stage.long_segments * _LONG_SEGMENT_BYTES)
        return params | {"local": local, "long_ones": long_ones}
