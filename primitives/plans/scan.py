"""Shapes kernels/scan_rows.cu, or hands columns that are too wide for it to scan_columns.py."""

import math
from typing import NamedTuple

from ..dtypes import accumulator_bytes, kernel_dtypes
from ..runtime.device import Device, Kernel, Launch
from ..runtime.indexing import (
    Axis,
    axes_of,
    divisor,
    in_memory_order,
    index_map,
    merged,
    only,
    size_of,
    vector_elements,
)
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES, Layout
from .scan_columns import plan_columns
from .shapes import Tree, ceil_div, slot_allowance

_IN, _OUT = 0, 1
_SECTOR_BYTES = 32
_MOST_STEP = 124  # elements that the rows kernel unrolls


class _Job(NamedTuple):
    device: Device
    source: Layout
    target: Layout
    inclusive: bool
    in_place: bool


def plan_scan(
    device: Device,
    source: Layout,
    target: Layout,
    inclusive: bool,
    axis: int | None,
    in_place: bool,
) -> Plan:
    if source.size == 0:
        return Plan(device, [])
    job = _Job(device, source, target, inclusive, in_place)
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

    tuning, itemsize = job.device.tuning, job.target.dtype.itemsize
    most = tuning.scan_byte_columns if itemsize == 1 else tuning.scan_columns
    in_size = job.source.dtype.itemsize
    if in_size < itemsize and job.source.size * in_size >= tuning.ring_least_bytes:
        most = tuning.scan_widened_bytes // accumulator_bytes(job.target.dtype)
    for array in (_OUT, _IN):
        width = size_of(faster(array))
        # Narrow rows would waste the columns kernel's sectors, unless they fill at least two.
        whole_sectors = width * itemsize % (2 * _SECTOR_BYTES) == 0
        too_wide = width > most or width * itemsize > 3 * _SECTOR_BYTES
        if whole_sectors or too_wide:
            return plan_columns(*job, along, in_memory_order(lines, array))
    inner = faster(_OUT)
    if inner and _tiling(job, size_of(inner)).shared_bytes > tuning.shared_bytes - 4096:
        return plan_columns(*job, along, in_memory_order(lines, _OUT))
    walk = [line for line in in_memory_order(lines, _OUT) if line not in inner] + [along] + inner
    return _plan_rows(job, only(walk, _IN), only(walk, _OUT), along.size, size_of(inner))


class _Tiling(NamedTuple):
    """Of the rows kernel. A thread takes `steps` steps, each of whole vectors and whole rows."""

    threads: int
    vector: int
    step: int
    steps: int
    one_tile: bool
    shared_bytes: int
    tree: Tree


def _tiling(job: _Job, width: int) -> _Tiling:
    tuning, size = job.device.tuning, job.source.size
    in_size, out_size = job.source.dtype.itemsize, job.target.dtype.itemsize
    threads = tuning.scan_threads if width <= 2 else tuning.scan_wide_threads
    vector = vector_elements(out_size)
    while math.lcm(vector, width) > _MOST_STEP:
        vector //= 2
    step = math.lcm(vector, width)
    # A thread can save one vector from its neighbour's output, so the input may lag by no more.
    one_tile = in_size == out_size and job.source.phase < vector * in_size
    step_bytes = threads * step * (out_size + in_size * (not one_tile))

    def tree_for(steps: int) -> Tree:
        bits = max(tuning.tree_bits - (width > 4), 1)
        row_bytes = width * accumulator_bytes(job.target.dtype)
        return Tree.for_blocks(
            ceil_div(size, threads * step * steps), bits, row_bytes, threads // width
        )

    # The largest tile that fits, unless that would leave multiprocessors idle.
    tile_bytes = tuning.scan_tile_bytes if width <= 8 else tuning.scan_wide_tile_bytes
    most = max(tile_bytes // step_bytes, 1)
    wanted = ceil_div(size, threads * step * job.device.multiprocessors * tuning.scan_small_tiles)
    steps = min((most - 1) | 1, max(wanted, 3) | 1)
    # One block is done sooner than several that wait for each other, unless it has much to do.
    alone = ceil_div(size, threads * step) | 1
    if alone * step_bytes <= tuning.scan_lone_bytes:
        steps = max(steps, alone)
    # Widening leaves little input in a tile, which must then grow to keep the scratch small.
    while tree_for(steps).slot_bytes > slot_allowance(size * in_size):
        steps += 2
    shared = steps * step_bytes + 2 * VECTOR_BYTES
    return _Tiling(threads, vector, step, steps, one_tile, shared, tree_for(steps))


def _plan_rows(
    job: _Job, in_walk: list[Axis], out_walk: list[Axis], length: int, width: int
) -> Plan:
    tuning, size = job.device.tuning, job.source.size
    source, target = kernel_dtypes(job.source.dtype, job.target.dtype)
    threads, vector, step, steps, one_tile, shared, tree = _tiling(job, width)
    tile = threads * steps * step
    in_map, out_map = index_map(in_walk), index_map(out_walk)
    # Only the simplest builds fit the registers that a multiprocessor full of tiles leaves them.
    simple = width == 1 and one_tile and in_map.rank == out_map.rank == 0
    kernel = Kernel.of(
        "scan_rows",
        In=source,
        Out=target,
        THREADS=threads,
        BLOCKS=tuning.scan_blocks if simple else 2 if width > 4 else 3,
        WIDTH=width,
        V=vector,
        STEP=step,
        PHASE=0 if in_map.rank else job.source.phase // source.itemsize,
        ONE_TILE=one_tile,
        MANY_LINES=length * width < size,
        IN_RANK=in_map.rank,
        OUT_RANK=out_map.rank,
    )
    # Tiles of short lines hardly wait for each other, and gain nothing by a prefetch.
    waits = in_map.rank == 0 and length * width > 32 * tile
    ahead = ceil_div(tuning.scan_prefetch_bytes, tile * target.itemsize) * tile * waits
    step_rows = step // width
    starts = sum(1 << row for row in range(0, step_rows, length))
    params = [size, job.inclusive, steps, ahead, starts, step_rows % length]
    params += [*divisor(length), *divisor(tile // width), *tree, *in_map.words, *out_map.words]
    launch = Launch(kernel, ceil_div(size, tile), threads, params, shared)
    return Plan(job.device, [launch], tree.slot_bytes)
