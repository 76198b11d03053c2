"""Sums and inner products in NumPy."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..cast.host import convert_into
from ..dtypes import is_float
from ..runtime.host import SHORT_CHAIN, Routine, leading
from ..runtime.layout import Layout


def reduce_on_host(
    a: Layout, b: Layout | None, result: Layout, count: int, axis: int | None
) -> Routine:
    """The routine takes the inputs and the output. If that is None, it returns the total."""
    routine = _routine(a, b, result, count, axis)
    return routine if b else lambda values, out: routine(values, None, out)


def _routine(a: Layout, b: Layout | None, result: Layout, count: int, axis: int | None) -> Routine:
    dtype = result.dtype
    whole = a.size and count == (a.size if axis is None else a.shape[axis])
    if a.element_shape or not whole or (is_float(dtype) and dtype.itemsize < 4):
        return partial(_in_general, result, count, axis, len(a.outer_shape))
    if dtype == np.float32 and count > SHORT_CHAIN:
        inputs = (a, b) if b else (a,)
        if a.dtype != dtype or not all(_adds_pairwise(each, axis) for each in inputs):
            return partial(_in_general, result, count, axis, len(a.outer_shape))

    keepdims: Any = axis is not None

    def plainly(a: np.ndarray, b: np.ndarray | None, out: np.ndarray | None) -> object:
        total = np.add.reduce(a if b is None else a * b, axis, dtype, keepdims=keepdims)
        if out is None:
            return total
        out[...] = total
        return out

    # Products of 0-d arrays are scalars, which warn when they wrap.
    return np.errstate(all="ignore")(plainly) if is_float(dtype) or not a.shape else plainly


def _adds_pairwise(layout: Layout, axis: int | None) -> bool:
    return layout.is_contiguous() if axis is None else _along_memory(layout) == axis


def _along_memory(array: np.ndarray | Layout) -> int | None:
    """The one axis with the nearest neighbours, if there is one. NumPy's inner loop follows it."""
    steps = sorted((abs(step), i) for i, step in enumerate(array.strides) if array.shape[i] > 1)
    is_clear = steps and steps[0][0] and (len(steps) == 1 or steps[0][0] < steps[1][0])
    return steps[0][1] if is_clear else None


def _in_general(
    result: Layout,
    count: int,
    axis: int | None,
    rank: int,
    a: np.ndarray,
    b: np.ndarray | None,
    out: np.ndarray | None,
) -> object:
    target = np.empty(result.shape, result.dtype) if out is None else out
    _reduce_into(a, b, target, count, axis, rank)
    return target[0] if out is None else out


@np.errstate(all="ignore")
def _reduce_into(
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
        if (fastest := _along_memory(terms)) in axes and terms.dtype == dtype:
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
