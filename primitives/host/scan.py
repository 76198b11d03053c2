"""Prefix sums in NumPy."""

import numpy as np

from ..dtypes import FLOATS
from .cast import convert_into


def scan_on_host(
    source: np.ndarray,
    target: np.ndarray,
    inclusive: bool,
    axis: int | None,
    element_shape: tuple[int, ...],
) -> None:
    if source.size == 0:
        return
    if axis is None:
        source, axis = source.reshape(-1, *element_shape), 0
    result = target.reshape(source.shape)
    is_view = result is target or np.may_share_memory(result, target)

    # NumPy adds one by one, so in float32 a running sum of ones would stall at 2^24.
    floating = target.dtype in FLOATS
    sums = np.empty_like(result, np.float64) if floating and target.itemsize < 8 else result
    before = (slice(None),) * axis
    with np.errstate(all="ignore"):
        if inclusive:
            np.add.accumulate(source, axis, sums.dtype, sums)
        else:
            rest = sums[(*before, slice(1, None))]
            np.add.accumulate(source[(*before, slice(-1))], axis, sums.dtype, rest)
            sums[(*before, slice(1))] = 0
    if sums is not result:
        convert_into(sums, result)
    if not is_view:
        target[...] = result.reshape(target.shape)
