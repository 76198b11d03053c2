"""Conversions in NumPy, which by itself neither saturates nor always rounds once."""

import numpy as np

from ..dtypes import BFLOAT16, is_float
from .flat import leading, write_leading


def cast_on_host(source: np.ndarray, target: np.ndarray, count: int) -> None:
    if source.shape == target.shape and source.ndim and count == source.size:
        convert_into(source, target)
    elif target.ndim == 1 or target.flags.c_contiguous:
        convert_into(leading(source, count), leading(target, count))
    else:
        converted = np.empty(count, target.dtype)
        convert_into(leading(source, count), converted)
        write_leading(target, converted)


def convert_into(source: np.ndarray, target: np.ndarray) -> None:
    """For arrays of one shape, with at least one axis."""
    if source.dtype == target.dtype:
        target[...] = source
        return
    with np.errstate(all="ignore"):
        if source.dtype == BFLOAT16:
            source = source.astype(np.float32)
        if is_float(source.dtype) and target.dtype.kind in "iu":
            source = _saturated(source, target.dtype)
        elif target.dtype == BFLOAT16 and source.dtype != np.float32:
            source = _off_the_ties(source)
        np.copyto(target, source, casting="unsafe")


def _saturated(source: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if source.itemsize == 2:
        source = source.astype(np.float32)
    limits = np.iinfo(dtype)
    result = source.astype(dtype)
    if source.size and float(limits.min) < source.min() and source.max() < float(limits.max + 1):
        return result
    result[source >= float(limits.max + 1)] = limits.max
    result[source <= float(limits.min)] = limits.min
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
