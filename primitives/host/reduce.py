"""Sums and inner products in NumPy."""

import math

import numpy as np

from ..dtypes import is_float
from . import SHORT_CHAIN
from .cast import convert_into
from .flat import leading


@np.errstate(all="ignore")
def reduce_on_host(
    a: np.ndarray, b: np.ndarray | None, out: np.ndarray, count: int, axis: int | None, rank: int
) -> None:
    """Axes from `rank` on are components, which a sum keeps and an inner product contracts."""
    components = a.shape[rank:]
    terms = _counted(a, count, axis, rank)
    outer = terms.ndim - len(components)
    axes = tuple(range(outer)) if axis is None else (axis,)
    dtype = np.dtype(np.float32) if is_float(out.dtype) and out.itemsize < 4 else out.dtype
    if b is not None:
        terms = np.multiply(terms, _counted(b, count, axis, rank), dtype=dtype)
        axes += tuple(range(outer, terms.ndim))

    if dtype == np.float32 and terms.size > SHORT_CHAIN * out.size:
        # NumPy adds pairwise only along memory. Elsewhere a sum of ones would stall at 2^24.
        if len(axes) == terms.ndim and terms.flags.forc:
            terms, axes = terms.ravel("K"), (0,)
        fastest = min(range(terms.ndim), key=lambda i: (terms.shape[i] == 1, abs(terms.strides[i])))
        if fastest in axes and terms.dtype == dtype and terms.strides[fastest]:
            terms = np.add.reduce(terms, fastest, keepdims=True)
        dtype = np.dtype(np.float64)
    convert_into(np.add.reduce(terms, axes, dtype, keepdims=True).reshape(out.shape), out)


def _counted(array: np.ndarray, count: int, axis: int | None, rank: int) -> np.ndarray:
    if axis is not None:
        return array[(slice(None),) * axis + (slice(count),)]
    if rank and count == math.prod(array.shape[:rank]):
        return array
    components = array.shape[rank:]
    return leading(array, count * math.prod(components)).reshape(count, *components)
