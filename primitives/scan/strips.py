"""Shapes scan_strips.cu."""

from collections.abc import Iterator
from typing import NamedTuple

from ..dtypes import accumulator_bytes, is_float
from ..runtime.device import Kernel, Launch, Params
from ..runtime.indexing import Axis, index_map, size_of, small_divisor, vector_elements
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES
from ..runtime.shapes import (
    LINE_BYTES,
    SECTOR_BYTES,
    WARP,
    Tree,
    bank_conflicts,
    ceil_div,
    power_below,
    slot_allowance,
)
from .lines import IN, MOST_UNROLLED, OUT, Scan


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
        pitch = width if gapless else words * word + along.steps[IN] % word
        return cls(count, share, share + overlap, gapless, words, pitch)


def are_short(scan: Scan) -> bool:
    """Whether a tile should have whole columns of narrow elements, several for each thread."""
    table, size = scan.device.tuning["strip"], scan.source.dtype.itemsize
    broad = scan.lines[-1].size * size >= table.short_row_bytes
    return bool(broad and size < 4 and scan.along.size <= table.short_length)


def _shapes(scan: Scan) -> Iterator[tuple[int, int, int, int]]:
    """Threads, bytes of a tile, columns and tree bits. Later tiles are taller, with fewer sums."""
    table, size = scan.device.tuning["strip"], scan.source.dtype.itemsize
    width, length = scan.lines[-1].size, scan.along.size
    if are_short(scan):
        # A row's words keep all the threads busy, or those of two rows do.
        fitting = table.short_tile_bytes // (length * VECTOR_BYTES)
        words = min(power_below(fitting), table.short_threads)
        yield table.short_threads, table.short_tile_bytes, (words - 1) * vector_elements(size), 1
    if width <= table.slim_columns and scan.along.steps == (width, width):
        yield table.slim_threads, table.slim_tile_bytes, width, table.slim_tree_bits
    if width <= min(table.bytes // size, table.narrow_threads):
        yield table.narrow_threads, table.narrow_tile_bytes, width, table.tree_bits
    threads, tile_bytes, sector = table.threads, table.tile_bytes, SECTOR_BYTES // size
    widest = min(max(table.bytes // size, tile_bytes // size // length - sector), threads)
    for columns in range(widest, 2 * sector, -sector):
        yield threads, tile_bytes, columns, table.tree_bits


def _conflicts(cut: _Strips, rows: int, itemsize: int) -> int:
    """Where each thread has `rows` rows."""
    places = (i // cut.across * rows * cut.pitch + i % cut.across for i in range(WARP))
    return bank_conflicts(places, itemsize)


def plan(scan: Scan) -> Plan | None:
    """For arrays of one dtype, in both of which the rows are dense.

    None too where even the tallest tiles would publish more sums than the scratch may hold.
    """
    device, source, target, inclusive, in_place, along, lines, *_ = scan
    if not (lines and lines[-1].steps == (1, 1) and scan.alike):
        return None
    tuning = device.tuning
    dtype, _ = scan.dtypes
    *outer, (width, _) = lines
    size, word = dtype.itemsize, vector_elements(dtype.itemsize)
    sum_bytes = accumulator_bytes(dtype) if is_float(dtype) else size
    # Overlapping strips would read what their neighbours have overwritten in place.
    sector = 2 * word
    ragged = target.phase or any(axis.steps[OUT] % sector for axis in (*outer, along))
    overlap = sector if ragged and not in_place else 0

    short = are_short(scan)
    for threads, tile_bytes, widest, bits in _shapes(scan):
        tile = tile_bytes // size
        cut = _Strips.cut(width, along, size, widest, overlap)
        lanes, strips = threads // cut.across, size_of(outer) * cut.in_row
        if short:
            lanes, rows, tiles, tree = 1, along.size, 1, Tree.over(1, bits, 0)
            break
        filling = ceil_div(tuning["scan"].small_tiles * device.multiprocessors, strips)
        filling = min(filling, along.size // (tuning["strip"].least_rows * lanes))
        tiles = max(ceil_div(along.size, tile // cut.pitch // lanes * lanes), filling)
        rows = ceil_div(along.size, tiles * lanes)
        if cut.gapless and width < WARP and tiles > 1:
            rows = min(range(rows, rows * 3 // 4, -1), key=lambda n: _conflicts(cut, n, size))
        tiles = ceil_div(along.size, lanes * rows)
        tree = Tree.over(tiles, bits, strips * cut.share * sum_bytes)
        if tree.slot_bytes <= slot_allowance(source.nbytes):
            break
    else:
        return None

    in_step = source.phase == target.phase and all(
        (axis.steps[IN] - axis.steps[OUT]) % word == 0 for axis in (*outer, along)
    )
    in_map, out_map = (index_map(outer, array, dense_step=None) for array in (IN, OUT))
    kernel = Kernel.of(
        "scan_strips",
        T=dtype,
        OP=scan.op,
        THREADS=threads,
        BLOCKS=tuning["strip"].short_blocks if short else tuning.shared_bytes // tile_bytes,
        SHORT=short,
        LENGTH=along.size * (short and along.size <= MOST_UNROLLED),
        IN_STEP=in_step or cut.gapless,
        GAPLESS=cut.gapless,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
    )
    reach = [(axis.size - 1) * axis.steps[IN] for axis in (*lines, along)]
    before, after = (sum(side(step, 0) for step in reach) for side in (min, max))
    tile = lanes * rows * width
    ahead = ceil_div(tuning["scan"].prefetch_bytes, tile * size * strips) * tile
    params: Params = {
        "width": width,
        "length": along.size,
        "inclusive": inclusive,
        "in_step": along.steps[IN],
        "out_step": along.steps[OUT],
        "in_begin": before,
        "in_end": after + 1,
        "across": cut.across,
        "lanes": lanes,
        "rows": rows,
        "share": cut.share,
        "row_strips": cut.in_row,
        "strips": strips,
        "pitch": cut.pitch,
        "words": cut.words,
        "ahead": ahead,
        "by_words": small_divisor(cut.words),
        "tree": tree,
        "in": in_map.words,
        "out": out_map.words,
    }
    shared = (lanes * rows * cut.pitch + 2 * word) * size + LINE_BYTES
    return Plan(device, [Launch(kernel, strips * tiles, threads, params, shared)], tree.slot_bytes)
