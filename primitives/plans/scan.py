"""Chooses between kernels/scan_rows.cu and kernels/scan_columns.cu, and shapes the launch."""

import math
from typing import NamedTuple

from ..dtypes import accumulator_bytes, kernel_dtypes
from ..runtime.device import Device, Kernel, Launch
from ..runtime.indexing import (
    Axis,
    axes_of,
    divisor,
    in_memory_order,
    in_vectors,
    index_map,
    merged,
    only,
    size_of,
    vector_elements,
    vector_width,
)
from ..runtime.launch import Plan
from ..runtime.layout import Layout
from .shapes import Tree, ceil_div, even_share, lead, power_above, power_below, slot_allowance

_IN, _OUT = 0, 1
# Columns that the rows kernel takes: narrower rows would waste the other one's sectors.
_MOST_COLUMNS, _MOST_ROW_BYTES = 16, 63
_MOST_STEP = 64  # elements that it unrolls


class _Job(NamedTuple):
    device: Device
    source: Layout
    target: Layout
    inclusive: bool


def plan_scan(
    device: Device, source: Layout, target: Layout, inclusive: bool, axis: int | None
) -> Plan:
    if source.size == 0:
        return Plan(device, [])
    job = _Job(device, source, target, inclusive)
    if axis is None:
        return _plan_flat(job)
    lines = axes_of(source, target)
    along = lines.pop(axis)
    if along.size == 1:
        along = Axis(1, (1, 1))
    return _plan_lines(job, along, lines)


def _plan_flat(job: _Job) -> Plan:
    # The two arrays may differ in shape, so each has a walk of its own.
    rank = len(job.source.element_shape)
    walks = [axes_of(job.source), axes_of(job.target)]
    along = [merged(walk[: len(walk) - rank]) or [Axis(1, (1,))] for walk in walks]
    parts = [walk[len(walk) - rank :] for walk in walks]
    length = job.source.elements
    if len(along[_IN]) == len(along[_OUT]) == 1:
        lines = [Axis(a.size, a.steps + b.steps) for a, b in zip(*parts, strict=True)]
        return _plan_lines(job, Axis(length, along[_IN][0].steps + along[_OUT][0].steps), lines)
    return _plan_rows(job, parts[_IN] + along[_IN], parts[_OUT] + along[_OUT], length, 1)


def _plan_lines(job: _Job, along: Axis, lines: list[Axis]) -> Plan:
    def faster(array: int) -> list[Axis]:
        ordered = in_memory_order(lines, array)
        return [line for line in ordered if 0 < abs(line.steps[array]) < abs(along.steps[array])]

    itemsize = job.target.dtype.itemsize
    for array in (_OUT, _IN):
        width = size_of(faster(array))
        if width > _MOST_COLUMNS or width * itemsize > _MOST_ROW_BYTES:
            return _plan_columns(job, along, in_memory_order(lines, array))
    inner = faster(_OUT)
    walk = [line for line in in_memory_order(lines, _OUT) if line not in inner] + [along] + inner
    return _plan_rows(job, only(walk, _IN), only(walk, _OUT), along.size, size_of(inner))


def _plan_rows(
    job: _Job, in_walk: list[Axis], out_walk: list[Axis], length: int, width: int
) -> Plan:
    tuning, size = job.device.tuning, job.source.size
    source, target = kernel_dtypes(job.source.dtype, job.target.dtype)
    threads = tuning.scan_threads
    vector = vector_elements(target.itemsize)
    while math.lcm(vector, width) > _MOST_STEP:
        vector //= 2
    step = math.lcm(vector, width)
    element_bytes = target.itemsize + source.itemsize * (source.itemsize != target.itemsize)

    # The largest tile that fits, unless that would leave multiprocessors idle.
    most = max(tuning.scan_tile_bytes // (threads * step * element_bytes), 1)
    wanted = ceil_div(size, threads * step * job.device.multiprocessors * tuning.scan_small_tiles)
    steps = min((most - 1) | 1, max(wanted, 3) | 1)
    tile = threads * steps * step
    tiles = ceil_div(size, tile)

    tree = Tree.for_blocks(tiles, tuning.tree_bits, width * accumulator_bytes(target), threads)
    in_map, out_map = index_map(in_walk), index_map(out_walk)
    kernel = Kernel.of(
        "scan_rows",
        In=source,
        Out=target,
        THREADS=threads,
        WIDTH=width,
        V=vector,
        STEP=step,
        MANY_LINES=length * width < size,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
    )
    ahead = 0 if in_map.rank else lead(tuning.scan_prefetch_bytes, source.itemsize, tile)
    params = [size, job.inclusive, steps, ahead, *divisor(length), *divisor(tile // width), *tree]
    params += in_map.words + out_map.words
    launch = Launch(kernel, tiles, threads, params, tile * element_bytes)
    return Plan(job.device, [launch], tree.slot_bytes)


def _plan_columns(job: _Job, along: Axis, lines: list[Axis]) -> Plan:
    tuning, length = job.device.tuning, along.size
    source, target = kernel_dtypes(job.source.dtype, job.target.dtype)
    sum_bytes = accumulator_bytes(target)
    width = vector_width(
        vector_elements(sum_bytes), lines[-1], [*lines[:-1], along], job.source, job.target
    )
    groups = size_of(lines) // width
    threads, blocks, thread_bytes = tuning.column_threads, tuning.column_blocks, tuning.column_bytes
    if width == 1:
        threads, blocks = tuning.column_scalar_threads, tuning.column_scalar_blocks
        thread_bytes = tuning.column_scalar_bytes

    # A thread's loads go to one group of lines, or to several if those are short.
    loads = min(thread_bytes // max(width * source.itemsize, 4), tuning.column_loads)
    rows = min(loads, max(power_above(length), 2))
    thread_groups = min(loads // rows, 8)

    def run_of(array: int, layout: Layout) -> int:
        alone = only([along, *lines], array)
        most = min(vector_elements(layout.dtype.itemsize), rows)
        return vector_width(most, alone[0], alone[1:], layout)

    def shape(across: int) -> tuple[int, int, int]:
        """Threads across a strip and down it, and the tiles of a strip."""
        lanes = even_share(ceil_div(length, rows), threads // across)
        return even_share(groups, threads // lanes), lanes, ceil_div(length, lanes * rows)

    def tree_for(across: int, tiles: int) -> Tree:
        value_bytes = ceil_div(groups, across) * across * width * sum_bytes
        return Tree.over(tiles, tuning.column_tree_bits, value_bytes)

    # Narrower strips have taller tiles, and so fewer sums to publish.
    widest = min(
        max(tuning.column_strip_bytes // (width * source.itemsize), 1), threads // 2, groups
    )
    across, lanes, tiles = shape(widest)
    resident = job.device.multiprocessors * blocks
    enough = resident * tuning.column_walk_waves
    if groups >= across * enough:
        # Wide strips have fewer edges, where two blocks write parts of one sector.
        (across, lanes, _), tiles = shape(min(power_below(groups // enough), threads)), 1
    allowance = slot_allowance(job.source.size * source.itemsize)
    while widest > 1 and tree_for(across, tiles).slot_bytes > allowance:
        widest = min(widest - 1, power_above(widest) // 2)
        across, lanes, tiles = shape(widest)

    strips = ceil_div(groups, across * thread_groups)
    tree = tree_for(across, tiles)
    in_map, out_map = (index_map(in_vectors(lines, width), i, dense_step=None) for i in (_IN, _OUT))
    transpose = along.steps[_OUT] == 1 and thread_groups == 1
    kernel = Kernel.of(
        "scan_columns",
        In=source,
        Out=target,
        THREADS=threads,
        # Unpacking narrow elements takes more registers.
        BLOCKS=max(blocks - (source.itemsize < 4), 1),
        V=width,
        ROWS=rows,
        GROUPS=thread_groups,
        IN_RUN=run_of(_IN, job.source),
        OUT_RUN=1 if transpose else run_of(_OUT, job.target),
        TRANSPOSE=transpose,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
    )
    params = [groups, length, job.inclusive, *along.steps, across, lanes, strips]
    ahead = 0
    if tiles > 1 and job.source.is_dense() and along.steps[_IN] == lines[-1].size:
        row_bytes = groups * width * source.itemsize
        if row_bytes * lanes * rows <= tuning.column_prefetch_bytes:
            ahead = lead(tuning.column_prefetch_bytes, row_bytes, lanes * rows)
    params += [lanes * rows if tiles > 1 else length, ahead, job.source.size]
    params += [*divisor(lines[-1].size // width), *tree, *in_map.words, *out_map.words]
    shared = across * (lanes * rows + 1) * target.itemsize * transpose
    return Plan(
        job.device,
        [Launch(kernel, strips * tiles, across * lanes, params, shared)],
        tree.slot_bytes,
    )
