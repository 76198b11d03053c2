"""Sums, inner products, minima and maxima."""

from typing import Any

import numpy as np

from .. import arguments as check
from ..call_path import CallPath, Counted, Prepared, Role
from ..dtypes import as_dtype, require_numeric
from ..errors import ArgumentValueError
from ..operators import ADD, REDUCING, Operator, operator_named
from ..runtime.counts import Count, plan_by_class
from ..runtime.faults import Cause, Faults
from ..runtime.layout import Layout, layout_like, layout_of
from ..verify import verified
from .host import extreme_on_host, reduce_on_host
from .lines import Reduction
from .select import plan_dense, plan_reduce

_SHORT_LINE = 256
_ZERO_COUNT, _EMPTY = range(2)  # reduce.cu reports the first
_NEEDS = ", but a minimum or a maximum needs at least one element"
_FAULTS = Faults(
    "array_reduce", (Cause("count is 0" + _NEEDS), Cause("values has shape {0}" + _NEEDS))
)


@verified
def array_sum(
    values: Any,
    out: Any = None,
    value_count: Any = None,
    axis: int | None = None,
    *,
    dtype: Any = None,
) -> Any:
    """Sum of the first `value_count` elements, of the whole array or of each line along `axis`.

    With `axis` the result keeps that axis, with length 1. Without, it goes into `out`, of shape
    (1,), or else is a host scalar. `dtype` is as for `array_scan`. Without `axis`, the count may be
    an array of one integer, which is read when the work runs.
    """
    if axis is not None:
        axis = check.integer(axis, "axis")
    if dtype is not None:
        dtype = as_dtype(dtype)
    if value_count is None:
        return _sum.run((None, axis, dtype), values, out)
    return _sum.run_counted(value_count, (axis, dtype), values, out, flat=axis is None)


@verified
def array_inner(
    a: Any,
    b: Any,
    out: Any = None,
    count: Any = None,
    axis: int | None = None,
    *,
    dtype: Any = None,
) -> Any:
    """Sum of the products of two arrays of one shape and dtype; otherwise like `array_sum`."""
    if axis is not None:
        axis = check.integer(axis, "axis")
    if dtype is not None:
        dtype = as_dtype(dtype)
    return _inner.run_counted(count, (axis, dtype), a, b, out, flat=axis is None)


@verified
def array_reduce(
    values: Any, op: str, out: Any = None, count: Any = None, axis: int | None = None
) -> Any:
    """Like `array_sum`, for the `op` "add", "min", "max", "argmin" or "argmax".

    The last two give the first position of the least or greatest element, as an int64. A NaN wins
    over any number. Only "add" can do without elements.
    """
    operator = operator_named(op, REDUCING)
    if axis is not None:
        axis = check.integer(axis, "axis")
    if count is None:
        return _reduce.run((None, axis, operator), values, out)
    return _reduce.run_counted(count, (axis, operator), values, out, flat=axis is None)


def prepare(
    a: Layout,
    b: Layout | None,
    out: Layout | None,
    count: Count | int | None,
    axis: int | None,
    dtype: np.dtype | None,
    op: Operator = ADD,
    count_name: str = "count",
) -> Prepared:
    """With `b`, an inner product."""
    name = "a" if b else "values"
    if b:
        check.require_dtype(b, "b", a.dtype, ", like a")
        check.require_shape(b, "b", a.shape, ", like a")
        if b.element_shape != a.element_shape:
            raise ArgumentValueError(
                f"b has elements of shape {b.element_shape}, but must have a's {a.element_shape}"
            )
    dtype = op.result_dtype(a.dtype, dtype, name)

    components = () if b else a.element_shape
    if axis is None:
        limit = check.as_count(count, count_name, a.elements, f"the size of {name}")
        result = layout_of(a.device, dtype, (1, *components))
    else:
        axis = check.checked_axis(axis, a, name)
        limit = check.as_count(count, count_name, a.shape[axis], f"the length of axis {axis}")
        kept = (*a.outer_shape[:axis], 1, *a.outer_shape[axis + 1 :])
        result = layout_like(a, dtype, kept + components)
    if out is not None:
        check.require_dtype(out, "out", dtype, ", the dtype of the result")
        check.require_shape(out, "out", result.shape)
    if op is not ADD and limit.most == 0:
        raise _FAULTS.error(_ZERO_COUNT) if count == 0 else _FAULTS.error(_EMPTY, a.shape)
    if a.device is None and op is not ADD:
        return Prepared(extreme_on_host(a, limit.most, axis, op), result, axis is None)
    if a.device is None:
        return Prepared(reduce_on_host(a, b, result, limit.most, axis), result, axis is None)
    inputs = (a, b) if b else (a,)
    if axis is None and not a.element_shape and all(each.is_contiguous() for each in inputs):
        phases = (each.phase for each in inputs)
        plan = plan_by_class(plan_dense, a.device, limit, (a.dtype, dtype), op, *phases)
        return Prepared(plan, result, True, resizable=count is None)
    plan = plan_reduce(Reduction.of(a.device, a, b, out or result, axis, limit, op))
    return Prepared(plan, result, axis is None)


def _prepare_sum(values: Layout, *rest: Any) -> Prepared:
    out, count, axis, dtype = rest
    return prepare(values, None, out, count, axis, dtype, ADD, "value_count")


def _prepare_reduce(values: Layout, *rest: Any) -> Prepared:
    out, count, axis, op = rest
    if op is ADD:
        require_numeric(values.dtype, "values")  # there is no dtype= to count bools in
    prepared = prepare(values, None, out, count, axis, None, op)
    may_be_zero = isinstance(count, Count) and count.is_on_device
    return prepared._replace(faults=_FAULTS) if may_be_zero else prepared


def _most_along(count: int, axis: int, a: Layout) -> int:
    """Short lines have few counts, and kernels that are made for their length."""
    rank = len(a.outer_shape)
    length = a.outer_shape[axis] if -rank <= axis < rank else 0
    return length if count > _SHORT_LINE and count * a.size < length * _COUNT.largest_class else 0


_COUNT = Counted("count", along=_most_along)
_OUT = Role.WRITTEN | Role.OPTIONAL
_sum = CallPath(_prepare_sum, _COUNT._replace(name="value_count"), values=Role.READ, out=_OUT)
_reduce = CallPath(_prepare_reduce, _COUNT, values=Role.READ, out=_OUT)
_inner = CallPath(prepare, _COUNT, a=Role.READ, b=Role.READ, out=_OUT)
