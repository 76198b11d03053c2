"""Arithmetic that the plans share."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

WARP = 32  # threads, and banks of shared memory
BANK_BYTES = 4
SLOT_BYTES = 8  # carries 4 bytes of a value
SECTOR_BYTES = 32  # the unit in which a GPU reads and writes its memory
LINE_BYTES = 128  # the most by which `aligned_like` moves a tile
_SECTOR_SLOTS = SECTOR_BYTES // SLOT_BYTES


def ceil_div(number: int, by: int) -> int:
    return -(-number // by)


def power_above(number: int) -> int:
    """The least power of two that is at least `number`."""
    return 1 << max(number - 1, 0).bit_length()


def power_below(number: int) -> int:
    """The greatest power of two that is at most `number`, and at least 1."""
    return 1 << (max(number, 1).bit_length() - 1)


def even_share(number: int, most: int) -> int:
    """The size of the fewest equal parts, of at most `most`, that cover `number`."""
    return ceil_div(number, ceil_div(number, most))


def bank_conflicts(places: Iterable[int], itemsize: int) -> int:
    """The most words that a warp wants from one bank of shared memory, for elements at `places`."""
    words = {at * itemsize // BANK_BYTES for at in places}
    return max(Counter(word % WARP for word in words).values())


def slot_allowance(input_bytes: int) -> int:
    """Scratch stays under 1% of the input plus 1 MiB."""
    return input_bytes // 100 + 2**20 - 2**12


class Tree(NamedTuple):
    """`Tree` in include/grid/look_back.cuh."""

    leaves: int
    bits: int
    pitch: int

    @classmethod
    def over(cls, tiles: int, bits: int, value_bytes: int) -> "Tree":
        # Nodes in separate sectors: writing one then does not disturb the readers of another.
        return cls(tiles - 1, bits, ceil_div(value_bytes // 4, _SECTOR_SLOTS) * _SECTOR_SLOTS)

    @classmethod
    def for_blocks(cls, tiles: int, bits: int, value_bytes: int, threads: int) -> "Tree":
        """Where a whole block looks back: with a thread for each tile, one level is quickest."""
        flat_bits = max(tiles.bit_length(), 1)
        return cls.over(tiles, flat_bits if tiles <= min(threads, 8 << bits) else bits, value_bytes)

    @property
    def slot_bytes(self) -> int:
        nodes = sum(self.leaves >> shift for shift in range(0, 32, self.bits))
        return nodes * self.pitch * SLOT_BYTES
