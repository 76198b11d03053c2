"""What the primitives' NumPy routines share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .layout import Layout, dense_strides

#: Does a checked call on the host, given its arrays.
Routine = Callable[..., Any]
#: The most float32 terms that NumPy may add one by one. Longer sums are taken in float64.
SHORT_CHAIN = 4096


def allocator(layout: Layout) -> Callable[[], np.ndarray]:
    """Of arrays with this layout, whose strides leave no gaps."""
    shape, dtype, strides = layout.shape, layout.dtype, layout.strides
    if strides == dense_strides(shape, dtype.itemsize):
        return partial(np.empty, shape, dtype)
    return lambda: np.ndarray(shape, dtype, np.empty(layout.size, dtype), 0, strides)


def leading(array: np.ndarray, count: int) -> np.ndarray:
    """The first `count` scalars in C order: a view where the strides allow one."""
    if array.ndim == 1:
        return array[:count]
    if array.flags.c_contiguous or count == array.size:
        return array.reshape(-1)[:count]
    return array.flat[:count]


def write_leading(array: np.ndarray, values: np.ndarray) -> None:
    if array.ndim == 1:
        array[: values.size] = values
    elif array.flags.c_contiguous:
        array.reshape(-1)[: values.size] = values
    elif values.size == array.size:
        array[...] = values.reshape(array.shape)
    else:
        array.flat[: values.size] = values
