"""Shapes kernels/run_length.cu."""

from ..dtypes import kernel_dtypes
from ..runtime.device import Device, Kernel, Launch
from ..runtime.indexing import axes_of, index_map, vector_elements
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES, Layout
from .shapes import Tree, ceil_div, lead

_HEADS_BYTES, _LIST_ENTRY_BYTES = 8, 2
_SMALL_WORDS = 3


def plan_run_length(
    device: Device, values: Layout, run_values: Layout, run_lengths: Layout, count: int
) -> Plan:
    tuning = device.tuning
    dtype, _ = kernel_dtypes(values.dtype, values.dtype)
    threads, per_word = tuning.run_threads, vector_elements(dtype.itemsize)

    words = tuning.run_words
    if count < device.multiprocessors * 2 * threads * words * per_word:
        words = min(words, _SMALL_WORDS)
    # The list of heads would dwarf a tile of narrow values, so those go through it in parts.
    parts = 1
    if dtype.itemsize < 4 and words > _SMALL_WORDS:
        parts, words = ceil_div(words, _SMALL_WORDS), _SMALL_WORDS
    tile = threads * words * per_word * parts
    tiles = max(ceil_div(count, tile), 1)

    tree = Tree.for_blocks(tiles, tuning.tree_bits, _HEADS_BYTES, threads)
    maps = [index_map(axes_of(layout)) for layout in (values, run_values, run_lengths)]
    kernel = Kernel.of(
        "run_length",
        Value=dtype,
        THREADS=threads,
        ITEMS=words * per_word,
        PARTS=parts,
        IN_RANK=maps[0].rank,
        VALUES_RANK=maps[1].rank,
        LENGTHS_RANK=maps[2].rank,
    )
    ahead = 0 if maps[0].rank else lead(tuning.run_prefetch_bytes, dtype.itemsize, tile)
    params = [count, ahead, *tree, *(word for map_ in maps for word in map_.words)]
    shared = threads * words * (parts * VECTOR_BYTES + per_word * _LIST_ENTRY_BYTES)
    return Plan(device, [Launch(kernel, tiles, threads, params, shared)], tree.slot_bytes)
