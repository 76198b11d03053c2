"""How often each integer occurs, which is also called a histogram."""

from typing import Any

from .. import arguments as check
from ..call_path import CallPath, Counted, Prepared, Role
from ..dtypes import BOOL, INT32, INTEGERS
from ..errors import ArgumentTypeError, ArgumentValueError
from ..runtime.counts import Count, plan_by_class
from ..runtime.layout import Layout
from .host import FAULTS, bincount_on_host
from .plan import plan_bincount, plan_dense


def array_bincount(values: Any, out: Any, count: Any = None) -> Any:
    """Overwrites the int32 or int64 `out` with how often each of 0 to `out.size - 1` occurs.

    Any other value is an error, which on a GPU `synchronize` or a later call raises. Only the first
    `count` values in C order are read. That may be an array of one integer, which is read when the
    work runs. Returns `out`.
    """
    if count is None:
        return _path.run((None,), values, out)
    return _path.run_counted(count, (), values, out)


def prepare(values: Layout, out: Layout, given: Count | int | None) -> Prepared:
    if values.dtype not in (*INTEGERS, BOOL):
        raise ArgumentTypeError(
            f"values has dtype {values.dtype}, but must be bool or an integer of 8 to 64 bits"
        )
    if out.dtype not in ("int32", "int64"):
        raise ArgumentTypeError(f"out has dtype {out.dtype}, but must be int32 or int64")
    check.require_scalars(values, "values")
    check.require_scalars(out, "out")
    check.checked_count(out.size, "the size of out", check.MAX_INDEXED, "what int32 can index")
    limit = check.as_count(given, "count", values.size, "the size of values")
    if limit.most > _most(values, out):
        raise ArgumentValueError(
            f"values has {limit.most} elements to count, but an int32 out allows "
            f"{check.MAX_INDEXED}; make it int64"
        )
    if values.device is None:
        return Prepared(bincount_on_host(values.dtype, out, limit.most))
    if values.is_contiguous():
        plan = plan_by_class(plan_dense, values.device, limit, values.dtype, out)
        return Prepared(plan, resizable=given is None and out.shape != values.shape, faults=FAULTS)
    return Prepared(plan_bincount(values.device, values, out, limit), faults=FAULTS)


def _most(values: Layout, out: Layout) -> int:
    return min(values.size, check.MAX_INDEXED) if out.dtype == INT32 else values.size


_path = CallPath(prepare, Counted("count", _most), values=Role.READ, out=Role.WRITTEN)
