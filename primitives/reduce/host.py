"""Reductions and inner products in NumPy."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..cast.host import convert_into
from ..dtypes import BFLOAT16, is_float
from ..operators import Operator
from ..runtime.host import SHORT_CHAIN, Routine, leading
from ..runtime.layout import Layout

_BLOCK = 1 << 16  # products that exist at once, so few that they stay in cache
_FEW = 1 << 13  # elements, whose extreme NumPy locates in less time than a ufunc takes to start


def reduce_on_host(
    a: Layout, b: Layout | None, result: Layout, count: int, axis: int | None
) -> Routine:
    """The routine takes the inputs and the output. If that is None, it returns the total."""
    routine = _routine(a, b, result, count, axis)
    return routine if b else lambda values, out: routine(values, None, out)


def extreme_on_host(values: Layout, count: int, axis: int | None, op: Operator) -> Routine:
    """Likewise for a minimum or a maximum, or its position."""
    reduce: Any = getattr(np.ndarray, op.name.lower()) if op.locates else op.ufunc.reduce
    components, scalars = values.element_shape, count * math.prod(values.element_shape)
    whole = axis is None and count == values.size and not components
    whole_lines = axis is not None and count == values.shape[axis]
    if whole and not op.locates and count <= _FEW and values.is_contiguous():
        locate = np.ndarray.argmin if op is Operator.MIN else np.ndarray.argmax

        def reduce(values: np.ndarray, axis: None) -> object:
            return values.flat[locate(values)]

    def routine(values: np.ndarray, out: np.ndarray | None) -> object:
        if whole:
            found = reduce(values, None)
        elif axis is None:
            found = reduce(leading(values, scalars).reshape(count, *components), 0)
        else:
            lines = values if whole_lines else values[_along(axis, 0, count)]
            found = reduce(lines, axis, keepdims=True)
        if out is None:
            return found
        out[...] = found
        return out

    # Unlike NumPy's own floats, bfloat16 warns when it compares a NaN.
    return np.errstate(all="ignore")(routine) if values.dtype == BFLOAT16 else routine


def _routine(a: Layout, b: Layout | None, result: Layout, count: int, axis: int | None) -> Routine:
    dtype = result.dtype
    whole = a.size and count == (a.size if axis is None else a.shape[axis])
    in_one_step = not b or (a.size <= _BLOCK and a.dtype == dtype)
    if a.element_shape or not (whole and in_one_step) or (is_float(dtype) and dtype.itemsize < 4):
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
    if not rank:
        a, b, rank = a[None], None if b is None else b[None], 1
    axes = tuple(range(rank)) if axis is None else (axis,)
    if b is not None:
        axes += tuple(range(rank, a.ndim))
    dtype = np.dtype(np.float32) if is_float(out.dtype) and out.itemsize < 4 else out.dtype
    boxes = _leading(a.shape[:rank], count) if axis is None else [_along(axis, 0, count)]
    first, *others = (
        _total(a[box], axes, dtype) if b is None else _inner(a[box], b[box], axes, dtype)
        for box in boxes
    )
    convert_into(np.asarray(sum(others, first)).reshape(out.shape), out)


def _along(axis: int, start: int, stop: int | None) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, slice(start, stop), ...)


def _leading(shape: tuple[int, ...], count: int) -> Iterator[tuple[Any, ...]]:
    """Slices that between them hold the first `count` elements in C order. None is a copy."""
    place: list[slice] = []
    for axis in range(len(shape)):
        whole, count = divmod(count, max(math.prod(shape[axis + 1 :]), 1))
        yield (*place, slice(whole), ...)
        if not count:
            return
        place.append(slice(whole, whole + 1))


def _total(terms: np.ndarray, axes: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """It keeps the axes, with length 1."""
    if dtype == np.float32 and math.prod(terms.shape[axis] for axis in axes) > SHORT_CHAIN:
        # NumPy adds pairwise only along memory. Elsewhere a sum of ones would stall at 2^24.
        if len(axes) == terms.ndim and terms.flags.forc and terms.dtype == dtype:
            terms = np.add.reduce(terms.ravel("K")).reshape([1] * terms.ndim)
        elif (fastest := _along_memory(terms)) in axes and terms.dtype == dtype:
            terms = np.add.reduce(terms, fastest, keepdims=True)
        dtype = np.dtype(np.float64)
    return np.add.reduce(terms, axes, dtype, keepdims=True)


def _inner(a: np.ndarray, b: np.ndarray, axes: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Halves the slowest axis until the products fit a block."""
    if a.size <= _BLOCK:
        return _total(np.multiply(a, b, dtype=dtype), axes, dtype)
    cut = max(range(a.ndim), key=lambda axis: (a.shape[axis] > 1, abs(a.strides[axis])))
    halves = _along(cut, 0, a.shape[cut] // 2), _along(cut, a.shape[cut] // 2, None)
    first, second = (_inner(a[half], b[half], axes, dtype) for half in halves)
    return first + second if cut in axes else np.concatenate([first, second], cut)
