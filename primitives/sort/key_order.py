"""The order of the sorts, as a mapping of keys to unsigned integers."""

from typing import NamedTuple

import numpy as np

from ..dtypes import FLOATS


class KeyOrder(NamedTuple):
    """`KeyOrder` in keys.cuh. `infinity` is 0 for integers."""

    flip: int
    range: int
    infinity: int

    @classmethod
    def of(cls, dtype: np.dtype, descending: bool, begin_bit: int, end_bit: int) -> "KeyOrder":
        bits = 8 * dtype.itemsize
        flip = (dtype.kind == "i") << bits - 1 ^ (2**bits - 1) * descending
        infinity = np.array(np.inf, dtype).view(f"u{dtype.itemsize}") if dtype in FLOATS else 0
        return cls(flip, 2**end_bit - 2**begin_bit, int(infinity))

    @property
    def digits(self) -> int:
        """How many bytes the range touches."""
        return sum(map(bool, self.range.to_bytes(8, "little")))
