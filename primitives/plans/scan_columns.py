"""Shapes kernels/scan_columns.cu, unless the slabs, rings or strips kernel suits better."""

from typing import NamedTuple

from ..dtypes import accumulator_bytes, kernel_dtypes
from ..runtime.device import Device, Kernel, Launch
from ..runtime.indexing import (
    Axis,
    in_vectors,
    index_map,
    only,
    size_of,
    vector_elements,
    vector_width,
)
from ..runtime.launch import Plan
from ..runtime.layout import Layout
from ..runtime.tuning import Tuning
from .scan_rings import plan_rings
from .scan_slabs import plan_slabs
from .scan_strips import plan_strips
from .shapes import Tree, ceil_div, even_share, power_above, power_below, slot_allowance

_IN, _OUT = 0, 1
_SECTOR_BYTES = 32
_MOST_GROUPS = 8


class _Grid(NamedTuple):
    across: int  # threads over a strip's groups of lines
    lanes: int  # threads down its rows
    halo: int
    strips: int
    tiles: int  # of a strip


def _suits_rings(
    tuning: Tuning, source: Layout, alike: bool, load_bytes: int, length: int, width: int
) -> bool:
    """Not small arrays that have wide loads here, nor squat ones, whose tiles never wait."""
    itemsize = source.dtype.itemsize
    if source.size * itemsize < tuning.ring_least_bytes and (load_bytes >= 8 or itemsize >= 4):
        return False
    if alike and itemsize < 4 and load_bytes < 8 and length < tuning.ring_narrow_most:
        return length >= tuning.ring_narrow_least
    squat = length < tuning.ring_length and width > tuning.ring_width
    return length >= tuning.strip_length and not (alike and squat and itemsize > 1)


def plan_columns(
    device: Device,
    in_layout: Layout,
    out_layout: Layout,
    inclusive: bool,
    in_place: bool,
    along: Axis,
    lines: list[Axis],
) -> Plan:
    tuning, length = device.tuning, along.size
    source, target = kernel_dtypes(in_layout.dtype, out_layout.dtype)
    sum_bytes, others = accumulator_bytes(target), [*lines[:-1], along]
    width = vector_width(vector_elements(sum_bytes), lines[-1], others, in_layout, out_layout)
    groups, load_bytes = size_of(lines) // width, width * source.itemsize
    threads, blocks, thread_bytes = tuning.column_threads, tuning.column_blocks, tuning.column_bytes
    if width == 1 or load_bytes < 8:
        threads, blocks = tuning.column_scalar_threads, tuning.column_scalar_blocks
        thread_bytes = tuning.column_scalar_bytes
    elif source.itemsize < 4:  # taller tiles keep the strips wide within the scratch allowance
        threads, blocks = tuning.column_scalar_threads, tuning.column_scalar_blocks
    if source.itemsize != 4 and load_bytes < 16:  # these need more registers
        blocks = max(blocks - 1, 1)

    # A thread's loads go to one group of lines, or to several if those are short.
    loads = min(thread_bytes // max(load_bytes, 4), tuning.column_loads)
    rows = min(loads, max(power_above(length), 2))
    thread_groups = min(loads // rows, _MOST_GROUPS)

    # Overlapping strips would read what their neighbours have overwritten in place.
    sector = _SECTOR_BYTES // (width * target.itemsize)
    ragged = out_layout.phase or any(axis.steps[_OUT] % (sector * width) for axis in others)
    overlap = ragged and lines[-1].steps[_OUT] == 1 and length > loads and not in_place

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
        return Tree.over(grid.tiles, tuning.column_tree_bits, value_bytes)

    widest = min(max(tuning.column_strip_bytes // load_bytes, 1), threads // 2, groups)
    enough = device.multiprocessors * blocks * tuning.column_walk_waves
    grid = grid_for(widest)

    alike = in_layout.dtype == out_layout.dtype
    narrow = alike and load_bytes <= 4
    if narrow and (plan := plan_slabs(device, in_layout, inclusive, along, lines)):
        return plan

    many_strips = groups >= widest * enough
    at_ease = alike and load_bytes >= 8 and not ragged and many_strips
    tries = _suits_rings(tuning, in_layout, alike, load_bytes, length, lines[-1].size)
    tries &= not in_place and not at_ease
    if tries and (plan := plan_rings(device, in_layout, out_layout, inclusive, along, lines)):
        return plan

    # Narrow loads do well only on wide rows, in strips that write whole sectors.
    wide = lines[-1].size * source.itemsize > tuning.strip_bytes
    does_well = load_bytes == 4 and wide and (not ragged or (width == 1 and grid.across <= 32))
    if many_strips:
        grid = grid_for(widest if grid.halo else min(power_below(groups // enough), threads), True)
    # Narrower strips have taller tiles, and so fewer sums to publish.
    allowance = slot_allowance(in_layout.size * source.itemsize)
    while widest > 1 and tree_for(grid).slot_bytes > allowance:
        widest = power_above(widest) // 2
        grid = grid_for(widest)
    does_well &= bool(grid.halo) or not overlap
    fits_strips = narrow and lines[-1].steps == (1, 1) and length >= tuning.strip_length
    if fits_strips and not does_well:
        return plan_strips(device, in_layout, out_layout, inclusive, in_place, along, lines)

    def run_of(array: int, layout: Layout) -> int:
        alone = only([along, *lines], array)
        most = min(vector_elements(layout.dtype.itemsize), rows)
        return vector_width(most, alone[0], alone[1:], layout)

    in_map, out_map = (index_map(in_vectors(lines, width), i, dense_step=None) for i in (_IN, _OUT))
    transpose = along.steps[_OUT] == 1 and thread_groups == 1
    kernel = Kernel.of(
        "scan_columns",
        In=source,
        Out=target,
        THREADS=threads,
        BLOCKS=blocks,
        V=width,
        ROWS=rows,
        GROUPS=thread_groups,
        IN_RUN=run_of(_IN, in_layout),
        OUT_RUN=1 if transpose else run_of(_OUT, out_layout),
        TRANSPOSE=transpose,
        HALO=grid.halo,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
    )
    tree, tile_rows = tree_for(grid), grid.lanes * rows
    params = [groups, length, inclusive, *along.steps, grid.across, grid.lanes, grid.strips]
    params += [tile_rows if grid.tiles > 1 else length, *tree, *in_map.words, *out_map.words]
    shared = grid.across * (tile_rows + 1) * target.itemsize * transpose
    launch = Launch(kernel, grid.strips * grid.tiles, grid.across * grid.lanes, params, shared)
    return Plan(device, [launch], tree.slot_bytes)
