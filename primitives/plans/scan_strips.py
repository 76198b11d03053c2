"""Shapes kernels/scan_strips.cu."""

from collections.abc import Iterator
from typing import NamedTuple

from ..dtypes import accumulator_bytes, is_float, kernel_dtypes
from ..runtime.device import Device, Kernel, Launch
from ..runtime.indexing import Axis, index_map, size_of, small_divisor, vector_elements
from ..runtime.launch import Plan
from ..runtime.layout import Layout
from ..runtime.tuning import Tuning
from .shapes import LINE_BYTES, Tree, ceil_div, slot_allowance

_IN, _OUT = 0, 1
_FEWEST_ROWS = 16  # of a thread, where tiles shrink to fill the GPU


class _Strips(NamedTuple):
    in_row: int
    share: int  # columns from one strip to the next
    across: int  # and in one
    gapless: bool
    words: int  # of 16 bytes, that a strip's row can touch
    pitch: int

    @classmethod
    def cut(cls, width: int, along: Axis, itemsize: int, widest: int, overlap: int) -> "_Strips":
        word = vector_elements(itemsize)
        if width <= widest:
            # Narrow integers share slots, four bytes to each.
            count, unit, overlap = 1, max(4 // itemsize, 1), 0
        else:
            unit = 2 * word
            count = ceil_div(width, (widest - overlap) // unit * unit)
        share = ceil_div(width, count * unit) * unit
        gapless = count == 1 and along.steps == (width, width)
        words = ceil_div(share + overlap - 1, word) + 1
        pitch = width if gapless else words * word + along.steps[_IN] % word
        return cls(count, share, share + overlap, gapless, words, pitch)


def _shapes(tuning: Tuning, width: int, length: int, size: int) -> Iterator[tuple[int, int, int]]:
    """Threads, bytes of a tile, and columns. Later ones are taller, and so publish fewer sums."""
    if width <= min(tuning.strip_bytes // size, tuning.strip_narrow_threads):
        yield tuning.strip_narrow_threads, tuning.strip_narrow_tile_bytes, width
    threads, tile_bytes, sector = tuning.strip_threads, tuning.strip_tile_bytes, 32 // size
    widest = min(max(tuning.strip_bytes // size, tile_bytes // size // length - sector), threads)
    for columns in range(widest, 2 * sector, -sector):
        yield threads, tile_bytes, columns


def plan_strips(
    device: Device,
    source: Layout,
    target: Layout,
    inclusive: bool,
    in_place: bool,
    along: Axis,
    lines: list[Axis],
) -> Plan:
    """For arrays of one dtype, in both of which the last of `lines` is dense."""
    tuning = device.tuning
    dtype, _ = kernel_dtypes(source.dtype, target.dtype)
    *outer, (width, _) = lines
    size, word = dtype.itemsize, vector_elements(dtype.itemsize)
    sum_bytes = accumulator_bytes(dtype) if is_float(dtype) else size
    # Overlapping strips would read what their neighbours have overwritten in place.
    sector = 2 * word
    ragged = target.phase or any(axis.steps[_OUT] % sector for axis in (*outer, along))
    overlap = sector if ragged and not in_place else 0

    for threads, tile_bytes, widest in _shapes(tuning, width, along.size, size):
        tile = tile_bytes // size
        cut = _Strips.cut(width, along, size, widest, overlap)
        lanes, strips = threads // cut.across, size_of(outer) * cut.in_row
        filling = ceil_div(tuning.scan_small_tiles * device.multiprocessors, strips)
        filling = min(filling, along.size // (_FEWEST_ROWS * lanes))
        tiles = max(ceil_div(along.size, tile // cut.pitch // lanes * lanes), filling)
        rows = ceil_div(along.size, tiles * lanes)
        tiles = ceil_div(along.size, lanes * rows)
        tree = Tree.over(tiles, tuning.strip_tree_bits, strips * cut.share * sum_bytes)
        if tree.slot_bytes <= slot_allowance(source.size * size):
            break

    in_step = source.phase == target.phase and all(
        (axis.steps[_IN] - axis.steps[_OUT]) % word == 0 for axis in (*outer, along)
    )
    in_map, out_map = (index_map(outer, array, dense_step=None) for array in (_IN, _OUT))
    kernel = Kernel.of(
        "scan_strips",
        T=dtype,
        THREADS=threads,
        BLOCKS=tuning.shared_bytes // tile_bytes,
        IN_STEP=in_step or cut.gapless,
        GAPLESS=cut.gapless,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
    )
    reach = [(axis.size - 1) * axis.steps[_IN] for axis in (*lines, along)]
    params = [width, along.size, inclusive, *along.steps]
    params += [sum(min(step, 0) for step in reach), sum(max(step, 0) for step in reach) + 1]
    params += [cut.across, lanes, rows, cut.share, cut.in_row, strips, cut.pitch]
    tile = lanes * rows * width
    ahead = ceil_div(tuning.scan_prefetch_bytes, tile * size * strips) * tile
    params += [cut.words, ahead, small_divisor(cut.words), *tree, *in_map.words, *out_map.words]
    shared = (lanes * rows * cut.pitch + 2 * word) * size + LINE_BYTES
    return Plan(device, [Launch(kernel, strips * tiles, threads, params, shared)], tree.slot_bytes)
