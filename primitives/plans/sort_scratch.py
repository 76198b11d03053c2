"""Lays out the scratch memory of a sort, and packs `Params` of kernels/sort/work.cuh."""

from dataclasses import dataclass

from .shapes import ceil_div, slot_allowance

RADIX = 256
_CONTROL_BYTES, _ALIGNMENT = 256, 256
_SEGMENT_BYTES, _LONG_SEGMENT_BYTES, _TILE_BYTES = 8, 16, 16


@dataclass(frozen=True)
class Stage:
    """The passes over a whole array, or all that is done to a set of segments."""

    count: int
    tile: int
    segments: int = 0  # at most; 0 for a whole array
    bounds: tuple[int, ...] = ()  # the longest segment that is not listed, then each class's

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
                self._take(stage.long_segments * key_bytes * RADIX * 4),
                self._take(stage.tiles * RADIX * 4),
            ]
            for stage in stages
        ]
        self.cleared = self.size

        buffers = [0, count * key_bytes, count * value_bytes]
        self._array_bytes = buffers[1:]
        if not has_room and any(stage.tiles for stage in stages):
            buffers = [1, self._take(count * key_bytes), self._take(count * value_bytes)]
        self._spare_bytes = self.size - self.cleared
        self.words = {
            stage: [count, *buffers, 0, 0, *zeroed, *self._lists(stage)]
            for stage, zeroed in zip(stages, cleared, strict=True)
        }

    def offer_third_buffer(self) -> None:
        """Adds it only if the scratch then stays within the allowance, plus two copies."""
        pair_bytes = sum(self._array_bytes)
        if self.size - self._spare_bytes + 2 * _ALIGNMENT <= slot_allowance(pair_bytes):
            third = [self._take(size) for size in self._array_bytes]
            for words in self.words.values():
                words[4:6] = third

    def _take(self, size: int) -> int:
        offset = self.size
        self.size += ceil_div(size, _ALIGNMENT) * _ALIGNMENT
        return offset

    def _lists(self, stage: Stage) -> list[int]:
        words = [
            self._take(stage.tiles * RADIX * 4),
            self._take(stage.tiles * _TILE_BYTES),
            stage.tiles,
        ]
        bounds = stage.bounds or (0,) * 4
        for shorter, longest in zip(bounds, bounds[1:], strict=False):
            capacity = stage.most_longer_than(shorter)
            words += [self._take(capacity * _SEGMENT_BYTES), capacity, longest]
        long_ones = stage.long_segments
        return [*words, self._take(long_ones * _LONG_SEGMENT_BYTES), long_ones, stage.count]
