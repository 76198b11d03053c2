"""Shapes kernels/run_length.cu."""

from ..dtypes import kernel_dtypes
from ..runtime.device import Device, Kernel, Launch
from ..runtime.indexing import axes_of, index_map, vector_elements
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES, Layout
from .shapes import Tree, ceil_div

_HEADS_BYTES, _MASK_BITS = 8, 64
_SMALL_THREADS, _SMALL_WORDS = 256, 3


def plan_run_length(
    device: Device, values: Layout, run_values: Layout, run_lengths: Layout, count: int
) -> Plan:
    tuning = device.tuning
    dtype, _ = kernel_dtypes(values.dtype, values.dtype)
    threads, per_word = tuning.run_threads, vector_elements(dtype.itemsize)

    words = tuning.run_words
    if count < device.multiprocessors * threads * words * per_word:
        threads, words = min(threads, _SMALL_THREADS), min(words, _SMALL_WORDS)
    parts = 1
    if words * per_word > _MASK_BITS:
        parts, words = words // _SMALL_WORDS, _SMALL_WORDS
    tile = threads * words * per_word * parts
    tiles = max(ceil_div(count, tile), 1)

    tree = Tree.for_blocks(tiles, tuning.run_tree_bits, _HEADS_BYTES, threads)
    maps = [index_map(axes_of(layout)) for layout in (values, run_values, run_lengths)]
    kernel = Kernel.of(
        "run_length",
        Value=dtype,
        THREADS=threads,
        ITEMS=words * per_word,
        PARTS=parts,
        LIST=tuning.run_list,
        PHASE=0 if maps[0].rank else values.phase // dtype.itemsize,
        IN_RANK=maps[0].rank,
        VALUES_RANK=maps[1].rank,
        LENGTHS_RANK=maps[2].rank,
    )
    params = [
        count,
        tuning.run_rounds * tuning.run_list,
        *tree,
        *(word for map_ in maps for word in map_.words),
    ]
    shared = tile * dtype.itemsize + VECTOR_BYTES
    return Plan(device, [Launch(kernel, tiles, threads, params, shared)], tree.slot_bytes)
