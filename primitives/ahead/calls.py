"""The calls whose kernels `lookback build` compiles. The real plans say which those are.

A family takes a maker of arrays, a dtype, and the size `n` that it is tried at.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..cast import array_cast
from ..dtypes import BOOL, INTEGERS, NUMERIC
from ..mesh import MeshAdjacency
from ..radix_sort import radix_sort_pairs
from ..reduce import array_inner, array_sum
from ..rotation import quat_between_vectors
from ..run_length import runlength_encode
from ..scan import array_scan
from ..segmented_sort import segmented_sort_pairs
from ..verify import non_finite_in

Array = Callable[..., Any]
DTYPES = (BOOL, *NUMERIC)

# Plans look at how large a size is, and in a short array also at its low bits.
_SHORT = {2**high + 2**low for high in range(5, 11) for low in range(5)}
_LONG = {int(2 ** (step / 3)) + 1 for step in range(3 * 31)}  # just past each power of two, too
_ANY = 2**20  # for calls that need all their kernels at any large size
# They see multiprocessors only through each one's share, and with many the sizes give every share.
MULTIPROCESSORS = 256
_SHARES = {MULTIPROCESSORS * share for share in range(8000, 26_000, 1000)}  # pick a sort's tile
SIZES = sorted({*range(33), *_SHORT, *_LONG, *_SHARES, *(2**power for power in range(31))})
_SIDES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 17, 20, 24, 32, 33, 50, 64, 100, 101, 128, 256, 500)
SIDES = (*_SIDES, 1000, 1001, 1024, 4096, 10_001, 2**16, 10**6 + 1, 2**22)
BATCHED = 2**12  # elements of a matrix, up to which a batch of them is tried too


def scan(array: Array, dtype: np.dtype, n: int) -> None:
    if dtype == BOOL:
        array_scan(array(dtype, n), dtype=np.int32)
        array_scan(array(dtype, n), dtype=np.int64)
    else:
        array_scan(array(dtype, n))


def total(array: Array, dtype: np.dtype, n: int) -> None:
    if dtype != BOOL:
        array_sum(array(dtype, n))


def inner(array: Array, dtype: np.dtype, n: int) -> None:
    if dtype != BOOL:
        array_inner(array(dtype, n), array(dtype, n))


def cast(array: Array, dtype: np.dtype, n: int) -> None:
    if n == _ANY:
        for target in DTYPES:
            array_cast(array(dtype, n), array(target, n))


def run_length(array: Array, dtype: np.dtype, n: int) -> None:
    runlength_encode(array(dtype, n), array(dtype, n), array("i4", n))


def sort(array: Array, dtype: np.dtype, n: int) -> None:
    if dtype != BOOL:
        for values in (None, array("i4", n), array("i8", n)):
            radix_sort_pairs(array(dtype, n), values)


def segmented_sort(array: Array, dtype: np.dtype, n: int) -> None:
    if dtype != BOOL and n == _ANY:
        for values in (None, array("i4", n), array("i8", n)):
            for index in ("i4", "i8"):
                for starts in (array(index, 10), array(index, n)):
                    for ends in (None, starts):
                        segmented_sort_pairs(array(dtype, n), values, None, starts, ends)


def geometry(array: Array, dtype: np.dtype, n: int) -> None:
    if dtype in INTEGERS:
        MeshAdjacency(array(dtype, n // 3, 3))
    elif dtype != BOOL and n < 3:
        quat_between_vectors(array(dtype, n, 3), array(dtype, n, 3))
        quat_between_vectors(array(dtype, n, 3), (0, 0, 1))


FAMILIES = {
    "scan": scan,
    "sum": total,
    "inner": inner,
    "cast": cast,
    "run-length": run_length,
    "sort": sort,
    "segmented-sort": segmented_sort,
    "geometry": geometry,
}

# These take a matrix, and are tried with each pair of SIDES and each axis.
ALONG_AXES: dict[str, Callable[..., Any]] = {
    "scan": lambda matrix, axis: array_scan(matrix, axis=axis),
    "sum": lambda matrix, axis: array_sum(matrix, axis=axis),
    "inner": lambda matrix, axis: array_inner(matrix, matrix, axis=axis),
}


def checks(array: Array) -> None:
    """What verify-fp adds."""
    for dtype in NUMERIC:
        non_finite_in(result := array(dtype, 1), 1, result)
