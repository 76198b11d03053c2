"""Shapes segment_cuts.cu, and segment_reduce.cu or segment_scan.cu after it."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..dtypes import accumulator_bytes
from ..operators import Operator
from ..runtime.counts import Count, Fit, class_plan, size_class
from ..runtime.device import Device, Kernel, Launch, Params, Sizes
from ..runtime.indexing import IndexMap, axes_of, divisor, index_map
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES, Layout, layout_of
from ..runtime.shapes import LINE_BYTES, SECTOR_BYTES, Tree, ceil_div

_CUT_BYTES = 24  # of a `Cut` in the kernels


def _by_component(layout: Layout, components: int) -> IndexMap:
    """The last `components` axes go first."""
    axes, rank = axes_of(layout), len(layout.shape) - components
    return index_map(axes[rank:] + axes[:rank] if layout.size else [])


def _weight(values: Layout, offsets: Layout) -> int:
    return ceil_div(offsets.dtype.itemsize, values.dtype.itemsize)


def plan_segments(
    device: Device,
    values: Layout,
    offsets: Layout,
    out: Layout,
    op: Operator,
    inclusive: bool | None,
) -> tuple[Plan, Fit | None]:
    """A reduction if `inclusive` is None. Flat dense arrays share the plan of their size class."""
    weight, layouts = _weight(values, offsets), (values, offsets, out)
    items, sizes = values.elements + offsets.size * weight, (values.elements, offsets.size - 1)
    is_flat = all(len(each.shape) == 1 and each.is_contiguous() for each in layouts)
    if not is_flat or values.element_shape:
        return _plan(device, Count(items), *layouts, op, inclusive).counting(sizes), None
    stand_ins = (layout_of(device, each.dtype, (1,)) for each in layouts)
    plan = class_plan(_plan, device, size_class(items), *stand_ins, op, inclusive)
    # An array of one element is dense whatever its stride, which a longer one is not.
    return plan.counting(sizes), partial(_fit, weight, inclusive) if min(sizes) > 1 else None


def _fit(
    weight: int, inclusive: bool | None, values: tuple[int], offsets: tuple[int], out: Any
) -> tuple[int, Sizes, tuple[int]] | None:
    size, segments = values[0], offsets[0] - 1
    shape = (segments if inclusive is None else size,)
    if size and segments > 0 and (out is None or out == shape):
        return size + (segments + 1) * weight, (size, segments), shape
    return None


def _plan(
    device: Device,
    items: Count,
    values: Layout,
    offsets: Layout,
    out: Layout,
    op: Operator,
    inclusive: bool | None,
) -> Plan:
    """For any `Sizes` that make a sequence of up to `items`, as cuts.cuh counts them."""
    table, (dtype, _) = device.tuning["segmented"], op.kernel_dtypes(values.dtype, values.dtype)
    weight, components = _weight(values, offsets), math.prod(values.element_shape)
    item_bytes = dtype.itemsize + 1  # with its flag
    filling = ceil_div(items.most * item_bytes, device.multiprocessors * table.small_tiles)
    tile_items = min(max(filling, table.least_bytes), table.tile_bytes) // item_bytes
    most_tiles = ceil_div(items.most, tile_items)
    tree = Tree.over(most_tiles, table.tree_bits, components * accumulator_bytes(dtype))
    head_bytes = (tile_items // VECTOR_BYTES + 3) * VECTOR_BYTES
    # The values and the offsets are each moved to lie as they do in memory.
    shared = head_bytes + (tile_items + weight) * dtype.itemsize + 2 * (LINE_BYTES + VECTOR_BYTES)
    greatest, most_share = np.iinfo(offsets.dtype).max, table.threads * table.cut_items
    spare, cut_tiles = weight + tile_items - 1, table.cut_tiles

    # Every call runs these two, and `min`, `max` and `ceil_div` would treble their time.
    def resize_cuts(size: int, segments: int) -> tuple[int, ...]:
        tiles = (size + segments * weight + spare) // tile_items
        share = segments * cut_tiles // tiles or 1
        share = share if share < most_share else most_share
        blocks = -(-segments // share) or 1
        return blocks, size, segments, size if size < greatest else greatest, share, tiles

    def resize_tiles(size: int, segments: int) -> tuple[int, ...]:
        return (size + segments * weight + spare) // tile_items * components, size, segments

    at = index_map(axes_of(offsets))
    in_map, out_map = (_by_component(each, len(values.element_shape)) for each in (values, out))
    of_cuts = {"Offset": offsets.dtype, "OFFSETS_RANK": at.rank, "WEIGHT": weight}
    cuts = Kernel.of("segment_cuts", THREADS=table.threads, ITEMS=table.cut_items, **of_cuts)
    cut_params: Params = dict.fromkeys(("size", "segments", "greatest", "share", "tiles"), 0)
    cut_params |= {"tile_items": divisor(tile_items), "offsets": at.words}
    kernel = Kernel.of(
        "segment_reduce" if inclusive is None else "segment_scan",
        T=dtype,
        OP=op,
        THREADS=table.threads,
        BLOCKS=table.blocks,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
        **of_cuts,
        **({} if inclusive is None else {"INCLUSIVE": inclusive}),
    )
    params: Params = {
        "size": 0,
        "segments": 0,
        "components": components,
        "tile_items": divisor(tile_items),
        "head_bytes": head_bytes,
        "tree": tree,
        "offsets": at.words,
        "in": in_map.words,
        "out": out_map.words,
    }
    early = device.tuning.early_launches
    launches = [
        Launch(cuts, 1, table.threads, cut_params, resize=resize_cuts),
        Launch(kernel, 1, table.threads, params, shared, early, resize=resize_tiles),
    ]
    return Plan(device, launches, SECTOR_BYTES + tree.slot_bytes, (most_tiles + 1) * _CUT_BYTES)
