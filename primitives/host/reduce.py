"""Sums and inner products in NumPy."""

import math

import numpy as np

from ..dtypes import FLOATS
from .cast import convert_into
from .flat import leading


def reduce_on_host(
    a: np.ndarray, b: np.ndarray | None, out: np.ndarray, count: int, axis: int | None, rank: int
) -> None:
    """Axes from `rank` on are components, which a sum keeps and an inner product contracts."""
    components = a.shape[rank:]

    def counted(array: np.ndarray) -> np.ndarray:
        if axis is not None:
            return array[(slice(None),) * axis + (slice(count),)]
        if rank and count == math.prod(array.shape[:rank]):
            return array
        return leading(array, count * math.prod(components)).reshape(count, *components)

    terms = counted(a)
    outer = terms.ndim - len(components)
    axes = tuple(range(outer)) if axis is None else (axis,)
    dtype = out.dtype
    with np.errstate(all="ignore"):
        if dtype in FLOATS and dtype.itemsize < 4:
            dtype = np.dtype(np.float32)
        if b is not None:
            terms = np.multiply(terms, counted(b), dtype=dtype)
            axes += tuple(range(outer, terms.ndim))
        if dtype == np.float32 and not _adds_pairwise(terms, axes):
            dtype = np.dtype(np.float64)
        sums = np.add.reduce(terms, axes, dtype, keepdims=True)
    convert_into(sums.reshape(out.shape), out)


def _adds_pairwise(terms: np.ndarray, axes: tuple[int, ...]) -> bool:
    """Elsewhere NumPy adds one by one, and a float32 sum of ones would stall at 2^24."""
    trailing = axes == tuple(range(terms.ndim - len(axes), terms.ndim))
    return trailing and terms.flags.c_contiguous and terms.dtype == np.float32
