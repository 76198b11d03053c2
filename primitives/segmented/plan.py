"""Shapes segment_cuts.cu, and segment_reduce.cu or segment_scan.cu after it."""

import math
from typing import Any

import numpy as np

from ..dtypes import accumulator_bytes
from ..operators import Operator
from ..runtime.device import Device, Kernel, Launch, Params
from ..runtime.indexing import IndexMap, axes_of, divisor, index_map
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES, Layout
from ..runtime.shapes import LINE_BYTES, SECTOR_BYTES, Tree, ceil_div

_CUT_BYTES = 24  # of a `Cut` in the kernels


def _by_component(layout: Layout, components: int) -> IndexMap:
    """The last `components` axes go first."""
    axes, rank = axes_of(layout), len(layout.shape) - components
    return index_map(axes[rank:] + axes[:rank] if layout.size else [])


def _plan_cuts(
    device: Device, offsets: Layout, size: int, tiles: int, tile_items: int, **traits: Any
) -> Launch:
    table, segments = device.tuning["segmented"], offsets.size - 1
    share = min(max(segments * table.cut_tiles // tiles, 1), table.threads * table.cut_items)
    kernel = Kernel.of("segment_cuts", THREADS=table.threads, ITEMS=table.cut_items, **traits)
    params: Params = {
        "size": size,
        "segments": segments,
        "greatest": min(size, np.iinfo(offsets.dtype).max),
        "share": share,
        "tiles": tiles,
        "tile_items": divisor(tile_items),
        "offsets": index_map(axes_of(offsets)).words,
    }
    return Launch(kernel, max(ceil_div(segments, share), 1), table.threads, params)


def plan_segments(
    device: Device,
    file: str,
    values: Layout,
    offsets: Layout,
    out: Layout,
    op: Operator,
    **traits: Any,
) -> Plan:
    """`traits` are those that only the kernel `file` takes."""
    table, (dtype, _) = device.tuning["segmented"], op.kernel_dtypes(values.dtype, values.dtype)
    weight = ceil_div(offsets.dtype.itemsize, dtype.itemsize)
    components, items = math.prod(values.element_shape), values.elements + offsets.size * weight
    item_bytes = dtype.itemsize + 1  # with its flag
    filling = ceil_div(items * item_bytes, device.multiprocessors * table.small_tiles)
    tile_items = min(max(filling, table.least_bytes), table.tile_bytes) // item_bytes
    tiles = ceil_div(items, tile_items)
    tree = Tree.over(tiles, table.tree_bits, components * accumulator_bytes(dtype))
    head_bytes = (tile_items // VECTOR_BYTES + 3) * VECTOR_BYTES
    # The values and the offsets are each moved to lie as they do in memory.
    shared = head_bytes + (tile_items + weight) * dtype.itemsize + 2 * (LINE_BYTES + VECTOR_BYTES)

    at = index_map(axes_of(offsets))
    in_map, out_map = (_by_component(each, len(values.element_shape)) for each in (values, out))
    of_cuts = {"Offset": offsets.dtype, "OFFSETS_RANK": at.rank, "WEIGHT": weight}
    kernel = Kernel.of(
        file,
        T=dtype,
        OP=op,
        THREADS=table.threads,
        BLOCKS=table.blocks,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
        **of_cuts,
        **traits,
    )
    params: Params = {
        "size": values.elements,
        "segments": offsets.size - 1,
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
        _plan_cuts(device, offsets, values.elements, tiles, tile_items, **of_cuts),
        Launch(kernel, tiles * components, table.threads, params, shared, early),
    ]
    return Plan(device, launches, SECTOR_BYTES + tree.slot_bytes, (tiles + 1) * _CUT_BYTES)
