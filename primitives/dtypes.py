"""The dtypes that the primitives take."""

from typing import Any

import ml_dtypes
import numpy as np

from .errors import ArgumentTypeError

BOOL = np.dtype(np.bool_)
INT32 = np.dtype(np.int32)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = tuple(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))
FLOATS = (np.dtype(np.float16), BFLOAT16, np.dtype(np.float32), np.dtype(np.float64))
NUMERIC = INTEGERS + FLOATS

_ALLOWED = "an integer of 8 to 64 bits, float16, bfloat16, float32 or float64"


def as_dtype(dtype: Any, name: str = "dtype") -> np.dtype:
    """The NumPy dtype for a NumPy, PyTorch or Warp one."""
    spelling = dtype
    if type(dtype).__module__ == "torch":
        spelling = str(dtype).removeprefix("torch.")
    elif isinstance(dtype, type) and dtype.__module__.partition(".")[0] == "warp":
        spelling = dtype.__name__
    try:
        return np.dtype(spelling)
    except (TypeError, ValueError):
        raise ArgumentTypeError(f"{name} is {dtype!r}, but must be {_ALLOWED}") from None


def is_float(dtype: np.dtype) -> bool:
    """For a numeric dtype or bool. NumPy files bfloat16 under void."""
    return dtype.kind in "fV"


def require_numeric(dtype: np.dtype, name: str, *, or_bool: bool = False) -> None:
    if dtype not in NUMERIC and not (or_bool and dtype == BOOL):
        allowed = "bool, " * or_bool + _ALLOWED + " in native byte order" * (not dtype.isnative)
        raise ArgumentTypeError(f"{name} has dtype {dtype}, but must be {allowed}")


def sum_dtype(source: np.dtype, requested: np.dtype | None, name: str) -> np.dtype:
    """The dtype in which array `name` is summed or scanned."""
    if requested is None:
        if source == BOOL:
            raise ArgumentTypeError(
                f"{name} has dtype bool, which needs a numeric dtype= to count in, such as int32"
            )
        require_numeric(source, name)
        return source
    require_numeric(source, name, or_bool=True)
    wider = [dtype for dtype in NUMERIC if np.can_cast(source, dtype)]
    if requested not in wider:
        raise ArgumentTypeError(
            f"dtype is {requested}, but must be as wide as {name}'s {source}: "
            + ", ".join(map(str, wider))
        )
    return requested


def kernel_dtypes(source: np.dtype, target: np.dtype) -> tuple[np.dtype, np.dtype]:
    """Drops the signs that cannot change a wrapping result, so that fewer kernels are built."""
    if target.kind not in "iu" or is_float(source):
        return source, target
    if source.kind == "i" and source.itemsize >= target.itemsize:
        source = np.dtype(f"u{source.itemsize}")
    return source, np.dtype(f"u{target.itemsize}")


def accumulator_bytes(dtype: np.dtype) -> int:
    """The size of `Accumulator<dtype>` in include/core/numeric.cuh."""
    return max(dtype.itemsize, 4)
