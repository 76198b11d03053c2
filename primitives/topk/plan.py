"""Chooses how to find the top k. docs/kernels.md explains the ways."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..arguments import MAX_INDEXED
from ..runtime.counts import Count, Fit, Fitted, class_plan, size_class
from ..runtime.device import Device
from ..runtime.launch import Plan
from ..runtime.layout import Layout, layout_of
from ..runtime.shapes import WARP, ceil_div, power_above
from .by_sorting import plan_by_sorting
from .descent import SMALL_K, Descent
from .rows import Rows


def plan_top_k(
    device: Device, values: Layout, out_values: Layout, out_indices: Layout, largest: bool
) -> tuple[Plan, Fit | None]:
    """Dense rows share the plan of their number's size class, and one row that of its length's."""
    layouts, length, k = (values, out_values, out_indices), values.shape[-1], out_values.shape[-1]
    count = values.size // length
    size = count if count > 1 else length
    if size < size_class(size) and k <= SMALL_K and all(each.is_contiguous() for each in layouts):
        dense = length * (count > 1), k, (values.dtype, out_indices.dtype), values.phase, largest
        plan = class_plan(_plan_dense, device, size_class(size), *dense)
        if all(launch.resize for launch in plan.launches):  # the sorts' have none
            inner = values.shape[1:]
            fit = partial(_fit, inner, count // values.shape[0], k)
            # An axis of one element is dense whatever its stride, which a longer one is not.
            return plan.counting((count, length)), None if 1 in values.shape else fit
    return _choose(Rows(device, *layouts, largest)), None


def _fit(
    inner: tuple[int, ...], each: int, k: int, values: tuple[int, ...], first: Any, second: Any
) -> Fitted | None:
    """The axes after the first are `inner`, and hold `each` rows."""
    shape: tuple[int, ...]
    if inner:
        size, shape = values[0] * each, (*values[:-1], k)
        sizes, is_valid = (size, inner[-1]), values[1:] == inner
    else:
        size, shape = values[0], (k,)
        sizes, is_valid = (1, size), k <= size <= MAX_INDEXED
    agree = (first is None or first == shape) and (second is None or second == shape)
    return (size, 0, sizes, shape) if is_valid and agree and size < size_class(size) else None


def _plan_dense(
    device: Device,
    most: Count,
    length: int,
    k: int,
    dtypes: tuple[np.dtype, np.dtype],
    phase: int,
    largest: bool,
) -> Plan:
    """For up to `most` rows of `length`, or if that is 0, one row of up to `most`."""
    shape = (most.most, length) if length else (1, most.most)
    values = layout_of(device, dtypes[0], shape, None, phase)
    out_values, out_indices = (layout_of(device, dtype, (shape[0], k)) for dtype in dtypes)
    return _choose(Rows(device, values, out_values, out_indices, largest, resizable=True))


def _choose(rows: Rows) -> Plan:
    descent, table = Descent(rows), rows.table
    planners: dict[str, Callable[[], Plan | None]] = {
        "top_k_short": partial(_in_lanes, rows),
        "top_k_maxima": descent.after_maxima,
        "top_k_rows": descent.in_one_launch,
        "top_k_copy": partial(plan_by_sorting, rows),
    }
    row_bytes, preferred = rows.length * rows.key_bytes, list(planners)
    few = rows.count < table.split_rows * rows.device.multiprocessors
    # With no maxima, a block goes through its whole row several times.
    if row_bytes >= table.bare_bytes and not descent.own_level():
        if few and rows.k > SMALL_K:
            preferred.remove("top_k_rows")
    elif not (few and row_bytes >= table.split_bytes):
        preferred.remove("top_k_maxima")
    return rows.device.tuning.choose(planners, preferred)


def _in_lanes(rows: Rows) -> Plan | None:
    table, length = rows.device.tuning["short"], rows.length
    if rows.k > WARP or length > WARP * table.most_items:
        return None
    wanted = max(table.spare * rows.k, ceil_div(length, table.items))
    if rows.count * WARP <= rows.table.resident * rows.device.multiprocessors:
        wanted = WARP
    lanes = min(power_above(min(wanted, length)), WARP)
    traits = {"LANES": lanes, "ITEMS": power_above(ceil_div(length, lanes)), "DENSE": rows.dense}
    return Plan(rows.device, [rows.launch("top_k_short", lanes, table.threads, {}, 0, **traits)])
