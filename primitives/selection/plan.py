"""Shapes selection.cu."""

import numpy as np

from ..dtypes import is_float
from ..runtime.counts import Count
from ..runtime.device import Device, Kernel, Launch, Params
from ..runtime.indexing import axes_of, index_map
from ..runtime.launch import Plan
from ..runtime.layout import Layout
from ..runtime.shapes import Tree, ceil_div

_ITEMS = 32  # flags of a thread, as in the kernel
_MOST_UNROLL = 16  # each value takes a register, however narrow it is
_POSITION_BYTES, _COUNT_BYTES = 2, 4


def plan_selection(
    device: Device, values: Layout, flags: Layout, out: Layout, limit: Count
) -> Plan:
    count, count_is = limit
    table = device.tuning["selection"]
    tile, value_bytes = table.threads * _ITEMS, values.dtype.itemsize
    tiles = max(ceil_div(count, tile), 1)
    tree = Tree.for_blocks(tiles, table.tree_bits, _COUNT_BYTES, table.threads)
    maps = [index_map(axes_of(layout)) for layout in (values, flags, out)]
    strided = any(each.rank for each in maps)  # whose arithmetic takes registers
    kernel = Kernel.of(
        "selection",
        Value=np.dtype(f"u{value_bytes}"),
        Flag=np.dtype(f"u{flags.dtype.itemsize}"),
        THREADS=table.threads,
        BLOCKS=max(table.blocks // (1 + strided), 1),
        UNROLL=min(table.bytes // value_bytes, _MOST_UNROLL),
        IN_RANK=maps[0].rank,
        FLAGS_RANK=maps[1].rank,
        OUT_RANK=maps[2].rank,
        COUNT=count_is,
    )
    params: Params = {
        "size": count,
        "flag_bits": 2 ** (8 * flags.dtype.itemsize - is_float(flags.dtype)) - 1,
        "many": table.many,
        "prefetches": count * value_bytes <= table.prefetch_bytes,
        "tree": tree,
        "in": maps[0].words,
        "flags": maps[1].words,
        "out": maps[2].words,
    }
    launch = Launch(kernel, tiles, table.threads, params, tile * _POSITION_BYTES)
    return Plan(device, [launch], tree.slot_bytes)
