"""The calls that `lookback build` compiles and the tests pin. See precompile/build.py."""

from itertools import product
from typing import Any

import numpy as np

from ..dtypes import BOOL
from ..operators import SCANNING
from . import segmented_reduce, segmented_scan


def _segmented(array: Any, dtype: np.dtype, n: int) -> None:
    if n != 2**20:  # there is a build for few offsets, and one for many
        return
    for index, count, op in product(("int32", "int64"), (1000, n), SCANNING):
        if dtype != BOOL or op != "add":
            values, offsets = array(dtype, count), array(index, count)
            segmented_reduce(values, offsets, op=op)
            for inclusive in (True, False):
                segmented_scan(values, offsets, None, inclusive, op=op)


CALLS = {"segmented": _segmented}
