"""Reductions and scans within segments of any lengths."""

from typing import Any

from .. import arguments as check
from ..call_path import CallPath, Prepared, Role
from ..errors import ArgumentTypeError, ArgumentValueError
from ..operators import SCANNING, Operator, operator_named
from ..runtime.layout import Layout, layout_like
from ..verify import verified
from .host import reduce_on_host, scan_on_host
from .offsets import REDUCE_FAULTS, SCAN_FAULTS
from .plan import plan_segments


@verified
def segmented_reduce(values: Any, offsets: Any, out: Any = None, *, op: str = "add") -> Any:
    """The sum, "min" or "max" of each `values[offsets[i] : offsets[i + 1]]`, taken in C order.

    An empty segment gets the operator's identity. Returns `out`, which is allocated if need be.
    """
    return _reduce.run((operator_named(op, SCANNING),), values, offsets, out)


@verified
def segmented_scan(
    values: Any, offsets: Any, out: Any = None, inclusive: bool = True, *, op: str = "add"
) -> Any:
    """Like a flat `array_scan` of each `values[offsets[i] : offsets[i + 1]]`.

    `out` may be `values`, and is untouched outside the segments. Returns `out`, which is allocated
    if need be.
    """
    if inclusive is not True:
        inclusive = check.flag(inclusive, "inclusive")
    return _scan.run((operator_named(op, SCANNING), inclusive), values, offsets, out)


def _check(values: Layout, offsets: Layout, out: Layout | None, op: Operator) -> None:
    op.result_dtype(values.dtype, None, "values")
    if offsets.dtype not in ("int32", "int64"):
        raise ArgumentTypeError(f"offsets has dtype {offsets.dtype}, but must be int32 or int64")
    if len(offsets.shape) != 1 or offsets.size == 0:
        raise ArgumentValueError(
            f"offsets has shape {offsets.shape}, but must have (m + 1,) for m segments"
        )
    if out is not None:
        check.require_dtype(out, "out", values.dtype, ", like values")


def prepare_reduce(values: Layout, offsets: Layout, out: Layout | None, op: Operator) -> Prepared:
    _check(values, offsets, out, op)
    shape = (offsets.size - 1, *values.element_shape)
    out = out or layout_like(values, values.dtype, shape)
    check.require_shape(out, "out", shape, ", an element for each segment")
    if values.device is None:
        return Prepared(reduce_on_host(values, op), out)
    plan, fit = plan_segments(values.device, values, offsets, out, op, None)
    return Prepared(plan, out, faults=REDUCE_FAULTS, fit=fit)


def prepare_scan(
    values: Layout,
    offsets: Layout,
    out: Layout | None,
    op: Operator,
    inclusive: bool,
    in_place: bool,
) -> Prepared:
    _check(values, offsets, out, op)
    out = out or layout_like(values, values.dtype, (values.elements, *values.element_shape))
    check.require_same_elements(out, "out", values, "values")
    if values.device is None:
        return Prepared(scan_on_host(values, op, inclusive), out)
    plan, fit = plan_segments(values.device, values, offsets, out, op, inclusive)
    return Prepared(plan, out, faults=SCAN_FAULTS, fit=fit)


_OUT = Role.WRITTEN | Role.OPTIONAL
_reduce = CallPath(prepare_reduce, values=Role.FITTED, offsets=Role.READ, out=_OUT)
_scan = CallPath(prepare_scan, values=Role.FITTED, offsets=Role.READ, out=_OUT | Role.IN_PLACE)
