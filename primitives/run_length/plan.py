"""Shapes run_length.cu."""

from ..dtypes import kernel_dtypes
from ..runtime.counts import Count
from ..runtime.device import Device, Kernel, Launch, Params
from ..runtime.indexing import axes_of, index_map, vector_elements
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES, Layout
from ..runtime.shapes import Tree, ceil_div

_HEADS_BYTES, _MASK_BITS = 8, 64
_SMALL_WORDS, _SMALL_TILE_BYTES = 3, 12 * 1024


def plan_run_length(
    device: Device, values: Layout, run_values: Layout, run_lengths: Layout, limit: Count
) -> Plan:
    count, count_is = limit
    table = device.tuning["run"]
    dtype, _ = kernel_dtypes(values.dtype, values.dtype)
    per_word = vector_elements(dtype.itemsize)

    words, tile_bytes = table.words, table.tile_bytes
    if count * dtype.itemsize < device.multiprocessors * tile_bytes:
        words, tile_bytes = _SMALL_WORDS, _SMALL_TILE_BYTES
    # A part's heads must fit a mask.
    part_words = min(words, (_MASK_BITS // per_word - 1) | 1)
    parts = round(words / part_words)
    threads = tile_bytes // (parts * part_words * VECTOR_BYTES) // 32 * 32
    tile = threads * parts * part_words * per_word
    tiles = max(ceil_div(count, tile), 1)

    tree = Tree.for_blocks(tiles, table.tree_bits, _HEADS_BYTES, threads)
    maps = [index_map(axes_of(layout)) for layout in (values, run_values, run_lengths)]
    kernel = Kernel.of(
        "run_length",
        Value=dtype,
        THREADS=threads,
        ITEMS=part_words * per_word,
        UNROLL=table.unroll,
        PARTS=parts,
        LIST=table.list,
        PHASE=0 if maps[0].rank else values.skew,
        IN_RANK=maps[0].rank,
        VALUES_RANK=maps[1].rank,
        LENGTHS_RANK=maps[2].rank,
        COUNT=count_is,
    )
    params: Params = {
        "size": count,
        "many": table.many,
        "tree": tree,
        "in": maps[0].words,
        "values": maps[1].words,
        "lengths": maps[2].words,
    }
    shared = tile * dtype.itemsize + VECTOR_BYTES
    return Plan(device, [Launch(kernel, tiles, threads, params, shared)], tree.slot_bytes)
