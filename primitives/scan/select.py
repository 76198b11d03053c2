"""Chooses among the scan's kernels. docs/kernels.md describes each."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..runtime.counts import Count
from ..runtime.device import Device
from ..runtime.launch import Plan
from ..runtime.layout import layout_of
from . import columns, rings, rows, slabs, strips
from .lines import Scan

# Each planner gives None for a scan that its kernel cannot do.
PLANNERS = {
    "scan_rows": rows.plan,
    "scan_slabs": slabs.plan,
    "scan_rings": rings.plan,
    "scan_strips": strips.plan,
    "scan_columns": columns.plan,
}
_WIDE_LOAD = 8  # bytes, from which scan_columns reads efficiently
_FAIR = 0.4  # of copy bandwidth: the other kernels reach this on rows that suit no ring


def plan_scan(scan: Scan) -> Plan:
    if scan.size == 0:
        return Plan(scan.device, [])
    planners = {kernel: partial(plan, scan) for kernel, plan in PLANNERS.items()}
    return scan.device.tuning.choose(planners, select(scan))


def plan_dense(
    device: Device,
    count: Count,
    dtypes: tuple[np.dtype, np.dtype],
    phase: int,
    inclusive: bool,
) -> Plan:
    """A flat scan of dense scalars. Only the input's alignment matters to it."""
    source, target = (layout_of(device, dtype, (count.most,), None, phase) for dtype in dtypes)
    return plan_scan(Scan(device, source, target, inclusive, False).over(None, count))


def select(scan: Scan) -> Iterator[str]:
    """The kernels that suit a scan, best first. The first that can do it is taken."""
    if rows.reads_in_order(scan):
        yield "scan_rows"
    # The rest are column scans. scan_columns can do them all, and the others where it is slow.
    usual = columns.shape(scan)
    narrow = scan.alike and usual.load_bytes < _WIDE_LOAD
    if narrow and _are_short_and_many(scan):
        yield "scan_slabs"
    if _are_tall(scan, usual) and not _flow_freely(scan, usual) and rings.merit(scan) >= _FAIR:
        yield "scan_rings"
    if narrow and scan.along.size >= scan.device.tuning["strip"].length and not _cope(scan, usual):
        yield "scan_strips"
    yield "scan_columns"


def _are_short_and_many(scan: Scan) -> bool:
    table = scan.device.tuning["slab_scan"]
    return scan.along.size <= table.length and scan.source.nbytes >= table.least_bytes


def _are_tall(scan: Scan, usual: columns.Shape) -> bool:
    """Not those of a small array that has wide loads, or of a squat one, whose tiles never wait."""
    ring, length = scan.device.tuning["ring"], scan.along.size
    itemsize = scan.source.dtype.itemsize
    poor_loads = itemsize < 4 and usual.load_bytes < _WIDE_LOAD
    if scan.source.nbytes < ring.least_bytes and not poor_loads:
        return False
    if scan.alike and poor_loads and length < ring.narrow_most:
        return bool(length >= ring.narrow_least)
    squat = (
        scan.alike and itemsize > 1 and length < ring.length and scan.lines[-1].size > ring.width
    )
    return length >= scan.device.tuning["strip"].length and not squat


def _flow_freely(scan: Scan, usual: columns.Shape) -> bool:
    """In scan_columns, each block would walk down a strip of its own in wide, aligned accesses."""
    return scan.alike and usual.load_bytes >= _WIDE_LOAD and usual.walks and not usual.ragged


def _cope(scan: Scan, usual: columns.Shape) -> bool:
    """Loads of four bytes do well on wide rows, if the strips write whole sectors."""
    row_bytes = scan.lines[-1].size * scan.source.dtype.itemsize
    wide = row_bytes > scan.device.tuning["strip"].bytes
    return usual.load_bytes == 4 and wide and usual.writes_sectors
