"""Lays a patch's tile out in shared memory, and shares its loads and stores among the threads."""

import math
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

from ..dtypes import accumulator_bytes
from ..runtime.indexing import size_of, small_divisor
from ..runtime.shapes import BANK_BYTES, SECTOR_BYTES, WARP, bank_conflicts, ceil_div
from .lines import IN, OUT, Scan
from .patches import DOWN, IN_LINES, OUT_LINES, TABLE_BYTES, Box

_PLACE_COST = 12  # of finding a thread's place in a route, in accesses


def threads_of(box: Box) -> tuple[int, int, int]:
    """The threads over a patch's lines and down its rows, and the rows of each."""
    threads, chunks = box.threads, ceil_div(box.sizes[DOWN], box.rows)
    across = min(box.groups, threads)
    share = ceil_div(chunks, threads // across)
    return across, ceil_div(chunks, share), share * box.rows


class _Route(NamedTuple):
    axes: tuple[int, int, int]
    counts: tuple[int, int, int]  # of threads along each
    word: int
    ragged: bool


def _route(scan: Scan, box: Box, array: int) -> _Route:
    first, word = box.fastest[array], box.words[array]
    words, threads = box.sizes[first] // word, box.threads
    if ragged := array == OUT and box.halo > 0:
        words += -words % (SECTOR_BYTES // (word * scan.target.dtype.itemsize))
    others = (axis for axis in range(3) if axis != first)
    second, third = sorted(others, key=lambda a: box.axes[a][-1].steps[array] if box.axes[a] else 0)
    # A thread should have many accesses, but a short first axis needs the one that continues it.
    if box.sizes[third] < min(box.sizes[second], 8 if words < WARP else 32):
        second, third = third, second

    def time(turns: int) -> int:
        places = ceil_div(words * box.sizes[second] * turns, threads)
        return places * (ceil_div(box.sizes[third], turns) + _PLACE_COST)

    turns = min(range(1, min(box.sizes[third], threads) + 1), key=time)
    return _Route((first, second, third), (words, box.sizes[second], turns), word, ragged)


def arrange(scan: Scan, box: Box) -> tuple[list[int], int]:
    """`Patches` in the kernel, and the bytes of shared memory."""
    itemsize, sizes = scan.source.dtype.itemsize, box.sizes
    bank = max(BANK_BYTES // itemsize, 1)
    routes = [_route(scan, box, array) for array in (IN, OUT)]
    across, lanes, lane_rows = threads_of(box)
    pads = [bank * (axis == box.fastest[OUT] and box.words[OUT] > 1) for axis in range(3)]
    first, second = box.fastest[IN], IN_LINES + DOWN - box.fastest[IN]

    def layouts() -> Iterator[tuple[list[int], int, int]]:
        for gap, far_gap, outs_first in product(range(2), (0, 1, 2, 3, 4, 8, 16), range(2)):
            pitches, span = [1, 1, 1], sizes[first] + gap * bank
            for axis, after in (second, far_gap), (OUT_LINES, 0):
                pitches[axis] = span
                span = span * sizes[axis] + ceil_div(sizes[axis], WARP) * pads[axis] + after * bank
            yield pitches, span, outs_first

    def cost(layout: tuple[list[int], int, int]) -> float:
        pitches, span, outs_first = layout

        def conflicts(axes: Iterable[tuple[int, int, int]]) -> int:
            places = [0]
            for axis, count, step in axes:
                steps = range(0, min(count, ceil_div(WARP, len(places))) * step, step)
                places = [
                    p + n * pitches[axis] + n // 32 * pads[axis] for n in steps for p in places
                ]
            return bank_conflicts(places[:WARP], itemsize)

        lines = [(IN_LINES, sizes[IN_LINES] // box.width, box.width), (OUT_LINES, sizes[-1], 1)]
        scanning = conflicts([*lines[:: -1 if outs_first else 1], (DOWN, lanes, lane_rows)])
        load, store = (
            conflicts(zip(r.axes, r.counts, (r.word, 1, 1), strict=True)) for r in routes
        )
        excess = max(span / math.prod(sizes) - 1.07, 0)
        return load + 3 * scanning + store * box.words[IN] + 1000 * excess + span / 2**20

    pitches, span, outs_first = min(layouts(), key=cost)
    sides = list(zip(sizes, pitches, pads, strict=True))
    in_count, out_count = box.count(IN_LINES), box.count(OUT_LINES)
    # Neighbours share sectors, so they should run at about the same time.
    in_is_minor = in_count < out_count
    words = [size_of(box.axes[IN_LINES]), size_of(box.axes[OUT_LINES])]
    words += [in_count if in_is_minor else out_count, in_is_minor, lane_rows, outs_first]
    words += [small_divisor(sizes[OUT_LINES] if outs_first else sizes[IN_LINES] // box.width)]
    words += [word for side in sides for word in side]
    for axes, counts, _, ragged in routes:
        words += [*axes, *(word for axis in axes for word in sides[axis]), counts[0], counts[2]]
        words += [*map(small_divisor, counts), ragged]
    carries = box.walks and box.count(DOWN) > 1
    sums = box.groups * box.width * accumulator_bytes(scan.target.dtype) * carries
    return words, (sizes[IN_LINES] + sizes[OUT_LINES]) * TABLE_BYTES + sums + span * itemsize
