"""Shapes segment_reduce.cu or segment_scan.cu, and segment_cuts.cu if that must come first."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..dtypes import accumulator_bytes
from ..operators import Operator
from ..runtime.counts import Count, Fit, Fitted, class_plan, size_class
from ..runtime.device import Device, Kernel, Launch, Params
from ..runtime.indexing import IndexMap, axes_of, divisor, index_map
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES, Layout, layout_of
from ..runtime.shapes import LINE_BYTES, SECTOR_BYTES, Tree, ceil_div

_CUT_BYTES = 24  # of a `Cut` in the kernels


def _by_component(layout: Layout, components: int) -> IndexMap:
    """The last `components` axes go first."""
    axes, rank = axes_of(layout), len(layout.shape) - components
    return index_map(axes[rank:] + axes[:rank] if layout.size else [])


class _Sequence(NamedTuple):
    """That of cuts.cuh, for arrays of some dtypes."""

    weight: int  # of an offset, unless they are few
    few_offsets: int  # at most, if there were no elements
    few_elements: int  # likewise

    @classmethod
    def of(cls, device: Device, values: Layout, offsets: Layout) -> "_Sequence":
        table, each = device.tuning["segmented"], offsets.dtype.itemsize
        item_bytes = math.prod(values.element_shape) * (values.dtype.itemsize + 1)
        few = table.few_offset_bytes // each, table.few_tile_bytes // max(item_bytes, 1)
        return cls(ceil_div(each, values.dtype.itemsize), *few)

    def measure(self, size: int, segments: int) -> tuple[int, int]:
        """A length that it and the arrays stay within, and its WEIGHT."""
        weight, few_offsets, few_elements = self
        offsets = segments + 1
        if offsets * few_elements < few_offsets * (few_elements - size):
            return size if size > offsets else offsets, 0
        return size + offsets * weight, weight


def plan_segments(
    device: Device,
    values: Layout,
    offsets: Layout,
    out: Layout,
    op: Operator,
    inclusive: bool | None,
) -> tuple[Plan, Fit | None]:
    """A reduction if `inclusive` is None. Flat dense arrays share the plan of their size class."""
    sequence, layouts = _Sequence.of(device, values, offsets), (values, offsets, out)
    sizes = values.elements, offsets.size - 1
    items, weight = sequence.measure(*sizes)
    is_flat = all(len(each.shape) == 1 and each.is_contiguous() for each in layouts)
    if not is_flat or values.element_shape:
        return _plan(device, Count(items), weight, *layouts, op, inclusive).counting(sizes), None
    stand_ins = (layout_of(device, each.dtype, (1,)) for each in layouts)
    plan = class_plan(_plan, device, size_class(items), weight, *stand_ins, op, inclusive)
    # An array of one element is dense whatever its stride, which a longer one is not.
    return plan.counting(sizes), partial(_fit, sequence, inclusive) if min(sizes) > 1 else None


def _fit(
    sequence: _Sequence, inclusive: bool | None, values: tuple[int], offsets: tuple[int], out: Any
) -> Fitted | None:
    size, segments = values[0], offsets[0] - 1
    shape = (segments if inclusive is None else size,)
    if size and segments > 0 and (out is None or out == shape):
        items, weight = sequence.measure(size, segments)
        return items, weight, (size, segments), shape
    return None


def _plan(
    device: Device,
    items: Count,
    weight: int,
    values: Layout,
    offsets: Layout,
    out: Layout,
    op: Operator,
    inclusive: bool | None,
) -> Plan:
    """For any `Sizes` that make a sequence of up to `items`."""
    table, (dtype, _) = device.tuning["segmented"], op.kernel_dtypes(values.dtype, values.dtype)
    components = math.prod(values.element_shape)
    item_bytes = dtype.itemsize + 1  # with its flag
    least_tiles = device.multiprocessors * (table.small_tiles if weight else table.few_tiles)
    filling = ceil_div(items.most * item_bytes, least_tiles)
    tile_items = min(max(filling, table.least_bytes), table.tile_bytes) // item_bytes
    most_tiles = ceil_div(items.most, tile_items)
    tree = Tree.over(most_tiles, table.tree_bits, components * accumulator_bytes(dtype))
    head_bytes = (tile_items // VECTOR_BYTES + 3) * VECTOR_BYTES
    # The values and the offsets are each moved to lie as they do in memory.
    shared = head_bytes + (tile_items + weight) * dtype.itemsize + 2 * (LINE_BYTES + VECTOR_BYTES)
    spare = weight + tile_items - 1

    # Every call runs this, and `max` and `ceil_div` would treble its time.
    def resize(size: int, segments: int) -> tuple[int, ...]:
        return ((size + segments * weight + spare) // tile_items or 1) * components, size, segments

    at = index_map(axes_of(offsets))
    in_map, out_map = (_by_component(each, len(values.element_shape)) for each in (values, out))
    kernel = Kernel.of(
        "segment_reduce" if inclusive is None else "segment_scan",
        T=dtype,
        OP=op,
        THREADS=table.threads,
        BLOCKS=table.blocks if weight else table.few_blocks,
        CHECKED=table.few_items,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
        Offset=offsets.dtype,
        OFFSETS_RANK=at.rank,
        WEIGHT=weight,
        **({} if inclusive is None else {"INCLUSIVE": inclusive}),
    )
    prefetches = inclusive is not None and components == 1 and not (in_map.rank or at.rank)
    params: Params = {
        "size": 0,
        "segments": 0,
        "components": components,
        "tile_items": divisor(tile_items),
        "head_bytes": head_bytes,
        "ahead": table.scan_ahead * prefetches,
        "tree": tree,
        "offsets": at.words,
        "in": in_map.words,
        "out": out_map.words,
    }
    early, slot_bytes = device.tuning.early_launches and weight > 0, SECTOR_BYTES + tree.slot_bytes
    tiles = Launch(kernel, 1, table.threads, params, shared, early, resize=resize)
    if not weight:
        return Plan(device, [tiles], slot_bytes)
    cuts = _cuts(device, offsets, weight, tile_items)
    return Plan(device, [cuts, tiles], slot_bytes, (most_tiles + 1) * _CUT_BYTES)


def _cuts(device: Device, offsets: Layout, weight: int, tile_items: int) -> Launch:
    table, at = device.tuning["segmented"], index_map(axes_of(offsets))
    greatest, most_share = np.iinfo(offsets.dtype).max, table.threads * table.cut_items
    spare, cut_tiles = weight + tile_items - 1, table.cut_tiles

    def resize(size: int, segments: int) -> tuple[int, ...]:
        tiles = (size + segments * weight + spare) // tile_items
        share = segments * cut_tiles // tiles or 1
        share = share if share < most_share else most_share
        blocks = -(-segments // share) or 1
        return blocks, size, segments, size if size < greatest else greatest, share, tiles

    kernel = Kernel.of(
        "segment_cuts",
        THREADS=table.threads,
        CHECKED=table.cut_items,
        Offset=offsets.dtype,
        OFFSETS_RANK=at.rank,
        WEIGHT=weight,
    )
    params: Params = dict.fromkeys(("size", "segments", "greatest", "share", "tiles"), 0)
    params |= {"tile_items": divisor(tile_items), "offsets": at.words}
    return Launch(kernel, 1, table.threads, params, resize=resize)
