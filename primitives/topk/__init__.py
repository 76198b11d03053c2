"""The k largest or smallest of each row, in order."""

from functools import partial
from typing import Any

import numpy as np

from .. import arguments as check
from ..call_path import CallPath, Prepared, Role
from ..dtypes import INT32, require_numeric
from ..errors import ArgumentTypeError, ArgumentValueError
from ..runtime.launch import Plan
from ..runtime.layout import Layout, layout_like
from ..sort.key_order import KeyOrder
from .host import top_k_on_host
from .plan import plan_top_k

_INT64 = np.dtype(np.int64)


def top_k(
    values: Any, k: int, out_values: Any = None, out_indices: Any = None, *, largest: bool = True
) -> tuple[Any, Any]:
    """The `k` largest or smallest along the last axis, best first, and their positions there.

    They are exactly the first `k` of a stable sort, in which NaN is the greatest. `out_indices` is
    int32 or int64, and int64 if the call allocates it.
    """
    if type(k) is not int:
        k = check.integer(k, "k")
    if largest is not True:
        largest = check.flag(largest, "largest")
    made = _path.run((k, largest), values, out_values, out_indices)
    return (
        made[0] if out_values is None else out_values,
        made[-1] if out_indices is None else out_indices,
    )


def prepare(
    values: Layout, out_values: Layout | None, out_indices: Layout | None, k: int, largest: bool
) -> Prepared:
    require_numeric(values.dtype, "values")
    check.require_scalars(values, "values")
    if not values.shape:
        raise ArgumentValueError("values has no dimensions, but must have at least one")
    if (length := values.shape[-1]) > check.MAX_INDEXED:
        raise ArgumentValueError(
            f"values has rows of {length} elements, but they may have {check.MAX_INDEXED}"
        )
    check.checked_count(k, "k", length, "the length of the last axis of values")
    shape = (*values.shape[:-1], k)
    out_values = out_values or layout_like(values, values.dtype, shape)
    out_indices = out_indices or layout_like(values, _INT64, shape)
    check.require_dtype(out_values, "out_values", values.dtype, ", like values")
    if out_indices.dtype not in (INT32, _INT64):
        raise ArgumentTypeError(
            f"out_indices has dtype {out_indices.dtype}, but must be int32 or int64"
        )
    for name, out in (("out_values", out_values), ("out_indices", out_indices)):
        check.require_shape(out, name, shape, ", which is that of values with k last")

    results = out_values, out_indices
    if values.device is None:
        order = KeyOrder.of(values.dtype, largest, 0, 8 * values.dtype.itemsize)
        return Prepared(partial(top_k_on_host, order, largest), results=results)
    if not out_values.size:
        return Prepared(Plan(values.device, []), results=results)
    plan, fit = plan_top_k(values.device, values, *results, largest)
    return Prepared(plan, results=results, fit=fit)


_RESULT = Role.WRITTEN | Role.OPTIONAL
_path = CallPath(prepare, values=Role.FITTED, out_values=_RESULT, out_indices=_RESULT)
