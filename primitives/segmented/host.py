"""Segmented reductions and scans in NumPy."""

from functools import partial
from itertools import pairwise

import numpy as np

from ..cast.host import convert_into
from ..dtypes import is_float
from ..operators import ADD, Operator
from ..runtime.host import SHORT_CHAIN, Routine
from ..runtime.layout import Layout
from ..scan.host import line_scan
from .offsets import REDUCE_FAULTS, SCAN_FAULTS, check_offsets
from .restarts import RestartingScan

# A call for each segment is the quickest up to this many, and one more for each such length.
_FEW_SEGMENTS, _LONG_SEGMENT = 24, 500


def _sum_dtype(dtype: np.dtype, op: Operator) -> np.dtype:
    return np.dtype(np.float32) if op is ADD and is_float(dtype) and dtype.itemsize < 4 else dtype


def reduce_on_host(layout: Layout, op: Operator) -> Routine:
    """The routine takes the values, the offsets and the output."""
    shape, dtype = (layout.elements, *layout.element_shape), _sum_dtype(layout.dtype, op)
    reduceat, nothing, is_flat = op.ufunc.reduceat, op.of_nothing(dtype), layout.shape == shape

    def routine(values: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
        empty = check_offsets(offsets, layout.elements, REDUCE_FAULTS)
        # reduceat takes no start at the end, and gives an empty segment the next element.
        terms = (values if is_flat else values.reshape(shape))[: offsets.item(-1)]
        starts = offsets[: offsets.searchsorted(offsets[-1]) if empty.size else -1]
        totals = out[: starts.size] if empty.size else out
        if dtype is layout.dtype:
            reduceat(terms, starts, 0, dtype, totals)
        else:
            convert_into(reduceat(terms, starts, 0, dtype), totals)
        if empty.size:
            out[empty] = nothing

    return np.errstate(all="ignore")(routine) if is_float(dtype) else routine


def scan_on_host(layout: Layout, op: Operator, inclusive: bool) -> Routine:
    """Likewise."""
    shape = (layout.elements, *layout.element_shape)
    undoes = op is ADD and not is_float(layout.dtype)
    scan = partial(_by_subtracting, inclusive) if undoes else _restarting(layout, op, inclusive)

    def routine(values: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
        check_offsets(offsets, layout.elements, SCAN_FAULTS)
        target = out if out.shape == shape else out.reshape(shape)
        scan(values.reshape(shape), offsets, target)
        if target is not out and not np.may_share_memory(target, out):
            out[...] = target.reshape(out.shape)

    return np.errstate(all="ignore")(routine) if is_float(layout.dtype) else routine


def _by_subtracting(
    inclusive: bool, source: np.ndarray, offsets: np.ndarray, target: np.ndarray
) -> None:
    """One flat scan, less its value at each start. Floats would pass on their NaNs and rounding."""
    start, stop = offsets.item(0), offsets.item(-1)
    sums = np.empty((stop + 1, *source.shape[1:]), source.dtype)
    sums[start] = 0
    np.add.accumulate(source[start:stop], 0, source.dtype, sums[start + 1 :])
    before = sums.take(offsets[:-1], 0).repeat(offsets[1:] - offsets[:-1], 0)
    np.subtract(sums[start + inclusive : stop + inclusive], before, target[start:stop])


def _restarting(layout: Layout, op: Operator, inclusive: bool) -> Routine:
    short = line_scan(layout.dtype, inclusive, op, 0, SHORT_CHAIN, SHORT_CHAIN)
    long = line_scan(layout.dtype, inclusive, op, 0, layout.elements, layout.size)
    restarting = RestartingScan(layout.dtype, op, inclusive)
    components = [(..., *index) for index in np.ndindex(layout.element_shape)]

    def scan(source: np.ndarray, offsets: np.ndarray, target: np.ndarray) -> None:
        if offsets.size <= _FEW_SEGMENTS + (offsets.item(-1) - offsets.item(0)) // _LONG_SEGMENT:
            for start, end in pairwise(offsets.tolist()):
                if start < end:
                    in_one = short if end - start <= SHORT_CHAIN else long
                    in_one(source[start:end], target[start:end])
        else:
            for component in components:
                restarting(source[component], offsets, target[component])

    return scan
