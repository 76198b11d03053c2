"""Conversions in NumPy, which by itself neither saturates nor always rounds once."""

from functools import cache, partial

import numpy as np

from ..dtypes import BFLOAT16, is_float
from ..runtime.host import Routine, leading, write_leading
from ..runtime.layout import Layout


def cast_on_host(source: Layout, target: Layout, count: int) -> Routine:
    """The routine takes the input and the output."""
    if source.shape == target.shape and source.shape and count == source.size:
        return _converter(source.dtype, target.dtype)
    return partial(_flattened, count)


def _flattened(count: int, source: np.ndarray, target: np.ndarray) -> None:
    if target.ndim == 1 or target.flags.c_contiguous:
        convert_into(leading(source, count), leading(target, count))
    else:
        converted = np.empty(count, target.dtype)
        convert_into(leading(source, count), converted)
        write_leading(target, converted)


def convert_into(source: np.ndarray, target: np.ndarray) -> None:
    """For arrays of one shape, with at least one axis."""
    _converter(source.dtype, target.dtype)(source, target)


@cache
def _converter(source: np.dtype, target: np.dtype) -> Routine:
    if source == target or not is_float(source) and not (is_float(target) and target.itemsize == 2):
        return _assign  # nothing can overflow, so NumPy has no warning to give
    if is_float(source) and target.kind in "iu" and _signals_overflow(source, target):
        return _truncate
    return _convert


def _assign(source: np.ndarray, target: np.ndarray) -> None:
    target[...] = source


@np.errstate(all="ignore")
def _convert(source: np.ndarray, target: np.ndarray) -> None:
    to_integer = is_float(source.dtype) and target.dtype.kind in "iu"
    if source.dtype == BFLOAT16 or (to_integer and source.itemsize == 2):
        source = source.astype(np.float32)
    if to_integer:
        source = _in_range(source, target.dtype)
    elif target.dtype == BFLOAT16 and source.dtype != np.float32:
        source = _off_the_ties(source)
    target[...] = source


@np.errstate(all="ignore", invalid="raise")
def _truncate(source: np.ndarray, target: np.ndarray) -> None:
    """Lets the processor find what is out of range, which saves two passes if nothing is."""
    try:
        if not np.may_share_memory(source, target):  # or a second try would have no input
            target[...] = source
            return
    except FloatingPointError:
        pass
    _convert(source, target)


def _signals_overflow(source: np.dtype, target: np.dtype) -> bool:
    """IEEE 754 demands it of the conversions that processors have; others go through those."""
    if source.itemsize < 4 or target.itemsize < 4 or target.kind != "i":
        return False
    for odd in (2.0 ** (8 * target.itemsize - 1), np.nan):
        for size in (1, 64):  # NumPy's scalar loop, and its vector one
            try:
                with np.errstate(invalid="raise"):
                    np.empty(size, target)[...] = np.full(size, odd, source)
            except FloatingPointError:
                continue
            return False
    return True


def _in_range(source: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The floats themselves if they all fit in `dtype`, or else the saturated integers."""
    bits, signed = 8 * dtype.itemsize, dtype.kind == "i"
    least, past = -signed * 2 ** (bits - 1), 2 ** (bits - signed)
    if not source.size or float(least) <= source.min() and source.max() < float(past):
        return source
    result = source.astype(dtype)
    result[source >= float(past)] = past - 1
    result[source <= float(least)] = least
    result[np.isnan(source)] = 0
    return result


def _off_the_ties(source: np.ndarray) -> np.ndarray:
    """In float32, nudged back where that rounding landed halfway between two bfloat16 values."""
    near = source.astype(np.float32)
    bits = near.view(np.int32)
    ties = (bits & 0xFFFF) == 0x8000
    exact, rounded = source[ties], near[ties].astype(source.dtype)
    rises = (exact > rounded).astype(np.int32) - (exact < rounded)
    bits[ties] += np.where(exact < 0, -rises, rises)
    return near
