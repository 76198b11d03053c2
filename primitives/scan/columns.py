"""Shapes scan_columns.cu."""

from typing import NamedTuple

from ..dtypes import accumulator_bytes, kernel_dtypes
from ..runtime.device import Kernel, Launch, Params
from ..runtime.indexing import in_vectors, index_map, only, size_of, vector_elements, vector_width
from ..runtime.launch import Plan
from ..runtime.layout import Layout
from ..runtime.shapes import (
    SECTOR_BYTES,
    Tree,
    ceil_div,
    even_share,
    power_above,
    power_below,
    slot_allowance,
)
from .lines import IN, OUT, Scan

_MOST_GROUPS = 8


class _Grid(NamedTuple):
    across: int  # threads over a strip's groups of lines
    lanes: int  # threads down its rows
    halo: int
    strips: int
    tiles: int  # of a strip


class Shape(NamedTuple):
    threads: int
    blocks: int  # on a multiprocessor
    width: int  # lines in a group, which one load covers
    load_bytes: int
    rows: int  # of a thread
    thread_groups: int
    grid: _Grid
    tree: Tree
    walks: bool  # strips are so many that each block walks down one, and none looks back
    ragged: bool  # rows of the output start anywhere within a sector
    writes_sectors: bool  # but only whole ones are written


def shape(scan: Scan) -> Shape:
    device, in_layout, out_layout, _, in_place, along, lines, *_ = scan
    table, length = device.tuning["column"], along.size
    source, target = kernel_dtypes(in_layout.dtype, out_layout.dtype)
    sum_bytes, others = accumulator_bytes(target), [*lines[:-1], along]
    width = vector_width(vector_elements(sum_bytes), lines[-1], others, in_layout, out_layout)
    groups, load_bytes = size_of(lines) // width, width * source.itemsize
    threads, blocks, thread_bytes = table.threads, table.blocks, table.bytes
    if width == 1 or load_bytes < 8:
        threads, blocks = table.scalar_threads, table.scalar_blocks
        thread_bytes = table.scalar_bytes
    elif source.itemsize < 4:  # taller tiles keep the strips wide within the scratch allowance
        threads, blocks = table.scalar_threads, table.scalar_blocks
    if source.itemsize != 4 and load_bytes < 16:  # these need more registers
        blocks = max(blocks - 1, 1)

    # A thread's loads go to one group of lines, or to several if those are short.
    loads = min(thread_bytes // max(load_bytes, 4), table.loads)
    rows = min(loads, max(power_above(length), 2))
    thread_groups = min(loads // rows, _MOST_GROUPS)

    # Overlapping strips would read what their neighbours have overwritten in place.
    sector = SECTOR_BYTES // (width * target.itemsize)
    ragged = out_layout.phase or any(axis.steps[OUT] % (sector * width) for axis in others)
    overlap = ragged and lines[-1].steps[OUT] == 1 and length > loads and not in_place

    def grid_for(widest: int, walks: bool = False) -> _Grid:
        lanes = even_share(ceil_div(length, rows), threads // min(widest, groups))
        widest = threads // lanes
        halo = sector - 1 if overlap and 4 * sector <= widest <= 32 and groups > widest else 0
        share = even_share(groups, widest - halo) if groups < 8 * widest else widest - halo
        strips = ceil_div(groups, share * thread_groups)
        return _Grid(
            share + halo, lanes, halo, strips, 1 if walks else ceil_div(length, lanes * rows)
        )

    def tree_for(grid: _Grid) -> Tree:
        value_bytes = grid.strips * grid.across * width * sum_bytes
        return Tree.over(grid.tiles, table.tree_bits, value_bytes)

    widest = min(max(table.strip_bytes // load_bytes, 1), threads // 2, groups)
    enough = device.multiprocessors * blocks * table.walk_waves
    grid, walks = grid_for(widest), groups >= widest * enough
    can_overlap = width == 1 and grid.across <= 32
    if walks:
        grid = grid_for(widest if grid.halo else min(power_below(groups // enough), threads), True)
    # Narrower strips have taller tiles, and so fewer sums to publish.
    while widest > 1 and tree_for(grid).slot_bytes > slot_allowance(in_layout.nbytes):
        widest = power_above(widest) // 2
        grid = grid_for(widest)
    writes_sectors = not ragged or (can_overlap and bool(grid.halo or not overlap))
    sizes = threads, blocks, width, load_bytes, rows, thread_groups
    return Shape(*sizes, grid, tree_for(grid), walks, bool(ragged), writes_sectors)


def plan(scan: Scan) -> Plan | None:
    device, in_layout, out_layout, inclusive, _, along, lines, *_ = scan
    if not lines:
        return None
    source, target = kernel_dtypes(in_layout.dtype, out_layout.dtype)
    threads, blocks, width, _, rows, thread_groups, grid, tree, *_ = shape(scan)

    def run_of(array: int, layout: Layout) -> int:
        alone = only([along, *lines], array)
        most = min(vector_elements(layout.dtype.itemsize), rows)
        return vector_width(most, alone[0], alone[1:], layout)

    in_map, out_map = (index_map(in_vectors(lines, width), i, dense_step=None) for i in (IN, OUT))
    transpose = along.steps[OUT] == 1 and thread_groups == 1
    kernel = Kernel.of(
        "scan_columns",
        In=source,
        Out=target,
        THREADS=threads,
        BLOCKS=blocks,
        V=width,
        ROWS=rows,
        GROUPS=thread_groups,
        IN_RUN=run_of(IN, in_layout),
        OUT_RUN=1 if transpose else run_of(OUT, out_layout),
        TRANSPOSE=transpose,
        HALO=grid.halo,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
    )
    tile_rows = grid.lanes * rows
    params: Params = {
        "groups": size_of(lines) // width,
        "length": along.size,
        "inclusive": inclusive,
        "in_step": along.steps[IN],
        "out_step": along.steps[OUT],
        "across": grid.across,
        "lanes": grid.lanes,
        "strips": grid.strips,
        "block_rows": tile_rows if grid.tiles > 1 else along.size,
        "tree": tree,
        "in": in_map.words,
        "out": out_map.words,
    }
    shared = grid.across * (tile_rows + 1) * target.itemsize * transpose
    launch = Launch(kernel, grid.strips * grid.tiles, grid.across * grid.lanes, params, shared)
    return Plan(device, [launch], tree.slot_bytes)
