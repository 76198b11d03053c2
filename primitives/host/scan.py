"""Prefix sums in NumPy."""

import numpy as np

from ..dtypes import is_float
from . import SHORT_CHAIN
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
    sums = result
    if is_float(target.dtype):
        dtype = np.float64 if source.shape[axis] > SHORT_CHAIN else np.float32
        if target.itemsize < np.dtype(dtype).itemsize:
            sums = np.empty_like(source, dtype)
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
