"""Cuts scan_columns.cu's strips where the two arrays are dense along different lines."""

from typing import NamedTuple

from ..runtime.indexing import Axis, in_memory_order, size_of
from ..runtime.shapes import SECTOR_BYTES, ceil_div, even_share, power_below
from .lines import IN, OUT, Scan

NONE = [1] * 6  # `Patches` in a build that ignores them
_FEWEST_LINES = 32  # of a patch


class Patches(NamedTuple):
    lines: list[Axis]  # with the input's fastest last
    across: int
    lanes: int
    halo: int
    strips: int
    words: list[int]  # `Patches` in the kernel


def _sides(scan: Scan) -> tuple[list[Axis], list[Axis]] | None:
    """The lines that lie together in the input, and the others, which do in the output."""
    along, lines = scan.along, in_memory_order(scan.lines, IN)
    inner = len(scan._replace(lines=lines).beside(IN))
    if along.steps[OUT] == 1:  # short lines are worth joining end to end
        inner = min(inner, along.size < scan.device.tuning["column"].joined_length)
    if not 0 < inner < len(lines):
        return None
    ins, outs = lines[-inner:], in_memory_order(lines[:-inner], OUT)
    next_line = along.size if along.steps[OUT] == 1 else 1
    return (ins, outs) if (ins[-1].steps[IN], outs[-1].steps[OUT]) == (1, next_line) else None


def cut(scan: Scan, threads: int, rows: int) -> Patches | None:
    """None too where the lines are so few that blocks could not each walk down their own."""
    if not (sides := _sides(scan)):
        return None
    table, along, (ins, outs) = scan.device.tuning["column"], scan.along, sides
    in_lines, out_lines, joined = size_of(ins), size_of(outs), along.steps[OUT] == 1
    lanes = ceil_div(along.size, rows)
    most = power_below(in_lines * out_lines // (2 * scan.device.multiprocessors))
    most = min(most, threads // lanes if joined else threads)
    if most < _FEWEST_LINES:
        return None
    out_most = most // min(table.joined_side if joined else table.patch_side, in_lines)
    sector = SECTOR_BYTES // scan.target.dtype.itemsize
    ragged = scan.target.phase or any(axis.steps[OUT] % sector for axis in (along, *ins))
    halo = sector - 1 if ragged and not joined and out_lines > out_most >= 4 * sector else 0
    share = out_most - halo if out_lines > 4 * out_most else even_share(out_lines, out_most - halo)
    in_side = even_share(in_lines, most // (share + halo))
    across = in_side * (share + halo)
    # Neighbours share sectors, so they should run at about the same time.
    in_count, out_count = ceil_div(in_lines, in_side), ceil_div(out_lines, share)
    order = min(in_count, out_count), in_count < out_count
    words = [in_lines, out_lines, in_side, share + halo, *order]
    lanes = even_share(lanes, threads // across)
    return Patches(outs + ins, across, lanes, halo, in_count * out_count, words)
