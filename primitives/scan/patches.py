"""Cuts arrays that are dense along different axes into patches, for scan_columns.cu."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ..dtypes import accumulator_bytes
from ..runtime.indexing import (
    Axis,
    in_memory_order,
    merged,
    only,
    size_of,
    vector_width,
)
from ..runtime.layout import VECTOR_BYTES
from ..runtime.shapes import (
    BANK_BYTES,
    LINE_BYTES,
    SECTOR_BYTES,
    Tree,
    ceil_div,
    even_share,
    slot_allowance,
)
from .lines import IN, OUT, Scan

IN_LINES, DOWN, OUT_LINES = range(3)  # a patch's axes
_SIDES = [2**n for n in range(10)]
TABLE_BYTES = 16  # for each line of a side


class Box(NamedTuple):
    """The part of the arrays that a block holds at a time."""

    axes: tuple[list[Axis], list[Axis], list[Axis]]
    fastest: tuple[int, int]  # of those, in each array
    words: tuple[int, int]  # elements in an access to each array
    rows: int  # that a thread scans at a time
    threads: int
    sizes: tuple[int, int, int] = (1, 1, 1)
    halo: int = 0  # OUT_LINES by which patches overlap
    walks: bool = True

    @property
    def width(self) -> int:
        """The lines that a thread scans at a time."""
        return self.words[IN] if self.fastest[IN] == IN_LINES else 1

    @property
    def groups(self) -> int:
        return self.sizes[IN_LINES] * self.sizes[OUT_LINES] // self.width

    def count(self, axis: int) -> int:
        return ceil_div(
            size_of(self.axes[axis]), self.sizes[axis] - self.halo * (axis == OUT_LINES)
        )

    @property
    def strips(self) -> int:
        return self.count(IN_LINES) * self.count(OUT_LINES)


def _splits(scan: Scan) -> Iterator[Box]:
    """Each way to part the lines so that both arrays are dense along an axis of the patch."""
    lines, pack = in_memory_order(scan.lines, IN), max(BANK_BYTES // scan.source.dtype.itemsize, 1)
    threads = scan.device.tuning["patch"].threads
    for split in range(len(lines) + 1):
        axes = lines[split:], [scan.along], in_memory_order(lines[:split], OUT)
        fastest, words = [], []
        for array, layout, side in (IN, scan.source, IN_LINES), (OUT, scan.target, OUT_LINES):
            axis = DOWN if scan.along.steps[array] == 1 else side
            if axes[axis] and (first := axes[axis][-1]).steps[array] == 1:
                alone = [
                    Axis(a.size, (a.steps[array],)) for a in (*lines, scan.along) if a != first
                ]
                fastest.append(axis)
                words.append(vector_width(pack, Axis(first.size, (1,)), alone, layout))
        if len(fastest) == 2 and fastest != [DOWN, DOWN]:
            rows = 8 * words[IN] if fastest[IN] == DOWN else 8 if words[IN] < 4 else 4
            shared = axes, (fastest[IN], fastest[OUT]), (words[IN], words[OUT]), min(rows, 16)
            yield from (Box(*shared, each) for each in (threads, threads // 2))


def _run(scan: Scan, box: Box, array: int) -> tuple[int, bool]:
    """The bytes of a patch that lie in one piece, and whether such pieces start within sectors."""
    taken = []
    for axes, size in zip(box.axes, box.sizes, strict=True):
        for axis in reversed(axes):
            taken.append((axis.steps[array], min(size, axis.size), axis.size))
            size = max(size // axis.size, 1)
    run, starts = 1, [(scan.source, scan.target)[array].skew]
    for step, size, whole in sorted(taken):
        if step == run:
            run *= size
            step = run * (size < whole)
        starts.append(step)
    itemsize = scan.source.dtype.itemsize
    return run * itemsize, math.gcd(*starts) * itemsize % SECTOR_BYTES > 0


def _halo(scan: Scan, box: Box) -> int:
    """Patches that walk down long lines overlap, if their rows start anywhere in a sector."""
    ins, _, outs = box.axes
    sector, (_, rows, side) = SECTOR_BYTES // scan.target.dtype.itemsize, box.sizes
    least = scan.device.tuning["column"].halo_sectors * sector
    parted = box.fastest[OUT] == OUT_LINES and least <= side < size_of(outs)
    if not (parted and rows < scan.along.size and len(merged(only(outs, OUT))) == 1):
        return 0
    even = math.gcd(scan.target.skew, *(axis.steps[OUT] for axis in (*ins, scan.along)))
    return sector - box.words[OUT] if even % sector else 0


def tree_for(scan: Scan, box: Box) -> Tree:
    value_bytes = box.strips * box.groups * box.width * accumulator_bytes(scan.target.dtype)
    tiles = 1 if box.walks else box.count(DOWN)
    return Tree.over(tiles, scan.device.tuning["column"].tree_bits, value_bytes)


def _room(scan: Scan, box: Box) -> int:
    """The bytes of shared memory that its block may take."""
    table = scan.device.tuning["patch"]
    return int(table.tile_bytes * box.threads // table.threads)


def _boxes(scan: Scan, split: Box) -> Iterator[Box]:
    itemsize, length = scan.source.dtype.itemsize, scan.along.size
    sector, sum_bytes = SECTOR_BYTES // itemsize, accumulator_bytes(scan.target.dtype)

    def shares(axis: int) -> list[int]:
        lines = size_of(split.axes[axis])
        least = max(split.words[a] if split.fastest[a] == axis else 1 for a in (IN, OUT))
        even = {min(n, ceil_div(even_share(lines, n), sector) * sector, lines) for n in _SIDES}
        return sorted(n for n in even if n >= least)

    for ins, outs in product(shares(IN_LINES), shares(OUT_LINES)):
        if ins * outs == 1:  # its rows could be too many for a SmallDivisor
            continue
        room = _room(scan, split) - (ins + outs) * TABLE_BYTES
        rows = length
        if ins * outs * length * itemsize > room:
            most = (room // (ins * outs) - sum_bytes) // itemsize
            unit = max(sector, split.rows) if most >= 2 * sector or DOWN in split.fastest else 4
            if most < unit:
                continue
            rows = even_share(ceil_div(length, unit), most // unit) * unit
        box = split._replace(sizes=(ins, rows, outs), rows=4 if rows <= 4 else split.rows)
        yield from (box._replace(halo=halo) for halo in {0, _halo(scan, box)})
        box = box._replace(walks=False)
        fits = tree_for(scan, box).slot_bytes <= slot_allowance(scan.source.nbytes)
        if rows < length and box.groups <= box.threads and fits:
            yield box


def _cost(scan: Scan, box: Box) -> float:
    """Roughly the time, as a multiple of a copy's."""
    table, itemsize = scan.device.tuning["patch"], scan.source.dtype.itemsize
    (read, reads_ragged), (written, writes_ragged) = (_run(scan, box, a) for a in (IN, OUT))
    read_gap = table.read_gap * (2 if reads_ragged or read < LINE_BYTES else 1)
    write_gap = table.write_gap * (2 if written < LINE_BYTES else 1)
    if writes_ragged and not box.halo:
        write_gap = 4 * table.write_gap
    cost = 1 + read_gap / read + write_gap / written
    for array, side in enumerate(box.fastest):
        # A warp goes along one side, and so gathers or scatters where that has gaps.
        if (piece := merged(only(box.axes[side], array))[-1].size) < box.sizes[side]:
            cost *= 1 + BANK_BYTES / (piece * itemsize)
    cost *= 1 + box.halo / box.sizes[OUT_LINES] / 2
    tile_bytes = scan.size * itemsize / (box.strips * box.count(DOWN))
    cost *= 1 + 0.1 * _room(scan, box) / tile_bytes
    if not box.walks:
        return cost * (1 + table.wait_percent / 100)
    # The last blocks leave multiprocessors idle, though they run the quicker for it.
    # Few waves of long walks are slow even where they are full.
    waves = box.strips / (scan.device.multiprocessors * table.blocks * table.threads / box.threads)
    idle = max((1 + math.ceil(waves) / waves) / 2, 0.8 / waves)
    return cost * idle * (1 + 0.5 / max(waves, 1))


def suit(scan: Scan) -> bool:
    """Whether patches beat the tiles that scan_columns holds in registers."""
    table, along, source = scan.device.tuning["patch"], scan.along, scan.source
    if not scan.alike or source.nbytes < table.least_bytes:
        return False
    if any(axis.steps == (1, 1) for axis in (*scan.lines, along)) or not any(_splits(scan)):
        return False
    itemsize = source.dtype.itemsize
    large = source.nbytes >= table.large_bytes * min(itemsize, 4) // 4
    if along.steps[OUT] == 1:
        # Lines that take one store each are written well, if a warp's lie in few runs.
        runs = size_of(scan.lines) // max(line.size for line in scan.lines)
        if along.size * itemsize <= VECTOR_BYTES and runs <= table.store_runs:
            return False
        joined = len(scan.lines) > 1 and along.size < table.joined_length
        return bool(joined or (large and along.size < table.length))
    if along.steps[IN] != 1:
        return True
    # A thread reads its own line well if that is short and a warp's lines lie close together.
    if along.size <= scan.device.tuning["column"].loads:
        return large and size_of(in_memory_order(scan.lines, IN)[:-1]) > table.close_lines
    # So it does in an aligned matrix of 4-byte elements.
    aligned = len(scan.lines) == 1 and along.steps[OUT] * itemsize % SECTOR_BYTES == 0
    in_fours = itemsize == 4 and vector_width(4, along, scan.lines, source) == 4
    return large and not (aligned and in_fours)


def cut(scan: Scan) -> Box | None:
    if not suit(scan):
        return None
    boxes = (box for split in _splits(scan) for box in _boxes(scan, split))
    return min(boxes, key=lambda box: _cost(scan, box), default=None)
