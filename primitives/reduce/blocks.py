"""Shapes reduce.cu so that, whatever the view, a warp reads neighbouring memory."""

import math
from types import SimpleNamespace
from typing import NamedTuple

from ..dtypes import accumulator_bytes, kernel_dtypes
from ..runtime.device import Kernel, Launch, Params
from ..runtime.indexing import (
    Axis,
    divisor,
    in_vectors,
    index_map,
    size_of,
    small_divisor,
    vector_elements,
    vector_width,
)
from ..runtime.launch import Plan
from ..runtime.layout import Layout
from ..runtime.shapes import (
    SLOT_BYTES,
    ceil_div,
    even_share,
    power_above,
    power_below,
    slot_allowance,
)
from .lines import OUT, A, B, Reduction

_RAGGED_BYTES = 1024  # lines from this size on repay handling their unaligned ends apart
_MOST_GROUPS = 4
_SHIFTED_LANES = 4  # at least
_FOLD_ROWS = 8  # as in the kernel


class Access(NamedTuple):
    width: int  # elements a load
    along: bool  # they lie along one line, not across lines
    ragged: bool
    beside: int  # loads from different lines that neighbour in memory
    period: int = 0  # if rows start anywhere within a load: after how many that repeats
    outer: int = 0  # and the rows at either end whose loads could reach outside the array


class _Block(NamedTuple):
    across: int
    lanes: int
    stack: int
    unroll: int
    groups: int


def plan(job: Reduction) -> Plan:
    fold, tail = fold_width(job), job.length % _FOLD_ROWS
    if fold:
        (a, b, out), length, joined = job.arrays, job.length // _FOLD_ROWS, fold * _FOLD_ROWS
        lines, along = [Axis(joined, (1, 1, 1))], [Axis(length, (joined, joined, 0))]
        # The output is then written an element at a time, and may lie anywhere.
        out = Layout(job.device, out.dtype, (joined,))
        job = job._replace(arrays=(a, b, out), lines=lines, along=along, length=length)

    device, arrays, lines, along, length, product, count_is = job
    table, access = device.tuning["reduce"], choose_access(job)
    source, target = kernel_dtypes(arrays[A].dtype, arrays[OUT].dtype)
    row_lines = lines[-1].size if lines else 1
    if access.along:
        along = along if access.ragged else in_vectors(along, access.width)
    else:
        covered = access.beside * access.width if access.period else row_lines
        lines = in_vectors([*lines[:-1], lines[-1]._replace(size=covered)], access.width)
    groups, loads = size_of(lines), length // (access.width if access.along else 1)
    if access.period:
        block = _shifted_block(table, access, access.width * source.itemsize, groups)
        strips = ceil_div(groups - 1, block.across - 1)
    else:
        few = groups * loads * access.width * source.itemsize <= table.few_bytes
        block = _choose_block(table, access, access.width * source.itemsize, groups, loads, few)
        strips = ceil_div(groups, block.across * block.stack * block.groups)

    row_bytes = (1 if access.along else access.width) * accumulator_bytes(target)
    split_bytes = strips * block.across * block.stack * row_bytes // 4 * SLOT_BYTES
    fan_in = max(block.lanes * table.fan_in, 2)
    input_bytes = size_of(lines) * loads * access.width * source.itemsize
    wanted = input_bytes // table.block_bytes // device.multiprocessors
    wanted = min(max(wanted, table.blocks), table.fill) * device.multiprocessors
    splits = min(
        ceil_div(wanted, strips),
        loads // (block.lanes * block.unroll),
        slot_allowance(input_bytes) // (2 * split_bytes),
    )
    splits = max(splits, 1) if block.lanes * block.across > table.threads // 2 else 1
    slot_bytes, count = 0, splits
    while count > 1:
        slot_bytes, count = slot_bytes + count * split_bytes, ceil_div(count, fan_in)

    line_maps = [index_map(lines, array, dense_step=None) for array in (A, B, OUT)]
    dense_step = (1 if access.ragged else access.width) if access.along else None
    along_maps = [index_map(along, array, dense_step=dense_step) for array in (A, B)]
    ranks = ("A_RANK", "B_RANK", "OUT_RANK", "A_ALONG_RANK", "B_ALONG_RANK")
    kernel = Kernel.of(
        "reduce",
        In=source,
        Out=target,
        THREADS=table.threads,
        # Unpacking narrow elements takes more registers.
        BLOCKS=max(table.blocks - (source.itemsize < 4), 1),
        PRODUCT=product,
        V=access.width,
        ALONG=access.along,
        RAGGED=access.ragged,
        SHIFTED=bool(access.period),
        FOLD=fold,
        GROUPS=block.groups,
        UNROLL=block.unroll,
        COUNT=count_is,
        COUNT_UNIT=math.prod(arrays[A].element_shape) if count_is and product else 1,
        ROW_LANES=block.lanes if block.across == 1 else 0,
        **{name: map_.rank for name, map_ in zip(ranks, line_maps + along_maps, strict=True)},
    )
    params: Params = {
        "groups": groups,
        "length": length if access.ragged else loads,
        "across": block.across,
        "lanes": block.lanes,
        "stack": block.stack,
        "by_across": small_divisor(block.across),
        "by_lanes": small_divisor(block.lanes),
        "strips": strips,
        "splits": splits,
        "fan_in": fan_in,
        "width": row_lines,
        "row_groups": divisor(access.beside),
        "outer": access.outer,
        "tail": tail,
    }
    names = ("a_line", "b_line", "out_line", "a_along", "b_along")
    params |= {name: map_.words for name, map_ in zip(names, line_maps + along_maps, strict=True)}
    threads = block.across * block.lanes * block.stack
    return Plan(device, [Launch(kernel, strips * splits, threads, params)], slot_bytes)


def fold_width(job: Reduction) -> int:
    """The width of a tall dense matrix whose rows are too short for wide loads, or else 0."""
    table, a, lines, along = job.device.tuning["reduce"], job.arrays[A], job.lines, job.along
    if job.count_is or len(lines) != 1 or len(along) != 1 or a.dtype.itemsize >= 4:
        return 0
    (width, steps), (length, row_steps) = lines[0], along[0]
    dense = steps == (1, 1, 1) and row_steps[:OUT] == (width, width)
    large = length * width * a.dtype.itemsize >= max(table.shifted_bytes, 2**12)
    return width if dense and large and width < _FOLD_ROWS else 0


def choose_access(job: Reduction) -> Access:
    device, (a, b, out), lines, along, length, _, count_is = job
    table, itemsize = device.tuning["reduce"], a.dtype.itemsize
    pace = abs(along[-1].steps[A]) if along else 0
    faster = [line for line in lines if 0 < abs(line.steps[A]) < (pace or 2**63)]
    if faster:
        most = vector_elements(accumulator_bytes(out.dtype))
        if itemsize == 1 and length >= table.long_length:
            most *= 1 + (lines[-1].size >= table.long_width)
        width = vector_width(most, lines[-1], lines[:-1] + along, a, b, out)
        in_step = (a.phase - b.phase) // itemsize % most == 0 and all(
            (axis.steps[A] - axis.steps[B]) % most == 0 for axis in lines + along
        )
        nearest = min(abs(step) for step in along[0].steps[:OUT]) if along else 0
        if (
            width < most
            and not count_is
            and in_step
            and len(along) == 1
            and lines[-1].steps == (1, 1, 1)
            and lines[-1].size >= table.shifted_width
            and nearest >= lines[-1].size
            and length >= table.shifted_length
            and a.nbytes >= table.shifted_bytes
        ):
            period = most // math.gcd(most, pace)
            beside = ceil_div(lines[-1].size - 1, most) + 1
            return Access(most, False, False, beside, period, ceil_div(2 * most, nearest))
        return Access(width, False, False, size_of(faster) // width)
    if not along:
        return Access(1, True, False, 1)

    most = vector_elements(itemsize)
    in_step = a.phase == b.phase and all((ln.steps[A] - ln.steps[B]) % most == 0 for ln in lines)
    dense = len(along) == 1 and along[0].steps[:2] == (1, 1)
    if count_is:  # it may end anywhere
        return Access(most, True, True, 1) if dense and in_step else Access(1, True, False, 1)
    width = vector_width(min(most, length & -length or 1), along[-1], along[:-1] + lines, a, b)
    # One build serves all long lines, unless the call is so short that its code's length counts.
    brief = width == most and size_of(lines) * length * itemsize <= table.few_bytes
    if dense and in_step and length * itemsize >= _RAGGED_BYTES and not brief:
        return Access(most, True, True, 1)
    return Access(width, True, False, 1)


def _in_flight(table: SimpleNamespace, load_bytes: int) -> int:
    return min(max(table.bytes // load_bytes, 1), table.loads)


def _shifted_block(table: SimpleNamespace, access: Access, load_bytes: int, groups: int) -> _Block:
    """Strips overlap by one load, and a lane's rows are whole periods apart."""
    threads = table.threads
    across = even_share(groups - 1, threads // max(_SHIFTED_LANES, access.period) - 1) + 1
    lanes = threads // across // access.period * access.period
    return _Block(across, lanes, 1, _in_flight(table, load_bytes), 1)


def _choose_block(
    table: SimpleNamespace, access: Access, load_bytes: int, groups: int, loads: int, few: bool
) -> _Block:
    """With `few`, all loads can be in flight at once, and a second round would only add a wait."""
    threads, in_flight = table.threads, _in_flight(table, load_bytes)
    widest = min(max(table.strip_bytes // load_bytes, 2), threads // 2)
    across = access.beside if access.beside <= widest else even_share(groups, widest)

    # Lanes enough to read whole cache lines, and no more than have work: adding them up costs too.
    piece = across * load_bytes
    fewest = power_below(min(ceil_div(table.piece_bytes, piece), loads * piece // 16))
    rounds = (1 if few else table.rounds) * (1 if access.along else 4)
    lanes = min(max(power_above(ceil_div(loads, in_flight * rounds)), fewest), threads // across)

    needed = power_above(ceil_div(loads, lanes))
    unroll = in_flight if access.ragged or groups == 1 else min(in_flight, needed)
    thread_groups = min(in_flight // unroll, _MOST_GROUPS)
    return _Block(across, lanes, threads // (across * lanes), unroll, thread_groups)
