"""Conversion between dtypes."""

import math
from functools import partial
from typing import Any

from .. import arguments as check
from ..call_path import CallPath, Prepared, Role
from ..dtypes import require_numeric
from ..errors import ArgumentValueError
from ..runtime.layout import Layout
from ..runtime.views import view_of
from ..verify import verified
from .host import cast_on_host
from .plan import plan_cast


def _written(in_array: Any, out_array: Any, count: int | None = None) -> int:
    source = view_of(in_array, "in_array").layout
    return source.size if count is None else int(count) * math.prod(source.element_shape)


@partial(verified, written=_written)
def array_cast(in_array: Any, out_array: Any, count: int | None = None) -> Any:
    """Converts the first `count` elements of `in_array` into `out_array`, and returns that.

    Float to integer truncates and saturates, with NaN as 0. Integers wrap. Floats round once, to
    nearest even. Non-zero and NaN are True.
    """
    if count is not None:
        count = check.integer(count, "count")
    return _path.run((count,), in_array, out_array)


def prepare(source: Layout, target: Layout, count: int | None, in_place: bool) -> Prepared:
    require_numeric(source.dtype, "in_array", or_bool=True)
    require_numeric(target.dtype, "out_array", or_bool=True)
    count = check.checked_count(count, "count", source.elements, "the size of in_array")
    scalars = count * math.prod(source.element_shape)

    rank = len(source.outer_shape)
    if rank > 1 and (rank, source.element_shape) == (len(target.outer_shape), target.element_shape):
        check.require_shape(target, "out_array", source.shape, ", like in_array")
        if count < source.elements:
            raise ArgumentValueError(
                f"count is {count}, but two arrays of {rank} dimensions are cast whole, so it must "
                f"be {source.elements} or None"
            )
    if scalars > target.size:
        raise ArgumentValueError(f"out_array holds {target.size} values, but must hold {scalars}")
    if source.device is None:
        return Prepared(cast_on_host(source, target, scalars))
    return Prepared(plan_cast(source.device, source, target, scalars))


_path = CallPath(prepare, in_array=Role.READ, out_array=Role.WRITTEN | Role.IN_PLACE)
