"""Prefix sums."""

from typing import Any

import numpy as np

from .. import arguments as check
from ..call_path import CallPath, Prepared, Role
from ..dtypes import as_dtype, sum_dtype
from ..errors import ArgumentValueError
from ..runtime.layout import Layout, layout_like
from ..verify import verified
from .host import scan_on_host
from .lines import Scan
from .select import plan_scan


@verified
def array_scan(
    in_array: Any,
    out_array: Any = None,
    inclusive: bool = True,
    *,
    axis: int | None = None,
    dtype: Any = None,
) -> Any:
    """Prefix sum of each line along `axis`, or of the array flattened in C order.

    The sum is in the input's dtype, or in a wider `dtype`, which also admits bool input.
    `out_array` may be `in_array`. Returns `out_array`, which is allocated if need be.
    """
    if inclusive is not True:
        inclusive = check.flag(inclusive, "inclusive")
    if axis is not None:
        axis = check.integer(axis, "axis")
    if dtype is not None:
        dtype = as_dtype(dtype)
    return _path.run((inclusive, axis, dtype), in_array, out_array)


def prepare(
    source: Layout,
    target: Layout | None,
    inclusive: bool,
    axis: int | None,
    dtype: np.dtype | None,
    in_place: bool,
) -> Prepared:
    reason = ", like in_array, unless dtype= widens it" if dtype is None else ", as dtype= says"
    dtype = sum_dtype(source.dtype, dtype, "in_array")
    if axis is not None:
        axis = check.checked_axis(axis, source, "in_array")
    flat = (source.elements, *source.element_shape)
    target = target or layout_like(source, dtype, flat if axis is None else source.shape)

    check.require_dtype(target, "out_array", dtype, reason)
    components = target.shape[len(target.shape) - len(source.element_shape) :]
    if axis is not None:
        check.require_shape(target, "out_array", source.shape, ", like in_array")
    elif target.size != source.size or components != source.element_shape:
        raise ArgumentValueError(
            f"out_array has shape {target.shape}, but must hold the same elements as in_array, "
            f"of shape {source.shape}"
        )
    if source.device is None:
        return Prepared(scan_on_host(source, target, inclusive, axis), target)
    scan = Scan(source.device, source, target, inclusive, in_place).over(axis)
    return Prepared(plan_scan(scan), target)


_path = CallPath(
    prepare, in_array=Role.READ, out_array=Role.WRITTEN | Role.OPTIONAL | Role.IN_PLACE
)
