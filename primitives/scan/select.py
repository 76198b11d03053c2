"""Chooses among the scan's kernels, by the limits in tuning.toml. See docs/kernels.md."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..operators import Operator
from ..runtime.counts import Count
from ..runtime.device import Device
from ..runtime.launch import Plan
from ..runtime.layout import layout_of
from . import columns, patches, rings, rows, slabs, strips
from .lines import IN, OUT, Scan

# Each planner gives None for a scan that its kernel cannot do.
PLANNERS = {
    "scan_rows": rows.plan,
    "scan_slabs": slabs.plan,
    "scan_rings": rings.plan,
    "scan_strips": strips.plan,
    "scan_columns": columns.plan,
}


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
    op: Operator,
) -> Plan:
    """A flat scan of dense scalars. Only the input's alignment matters to it."""
    source, target = (layout_of(device, dtype, (count.most,), None, phase) for dtype in dtypes)
    return plan_scan(Scan(device, source, target, inclusive, False, op=op).over(None, count))


def select(scan: Scan) -> Iterator[str]:
    """The kernels that suit a scan, best first. The first that can do it is taken."""
    if rows.reads_in_order(scan) and not (_gathers_poorly(scan) and patches.suit(scan)):
        if rows.has_rare_width(scan):
            tiny = scan.along.size <= scan.device.tuning["scan"].tiny_rows
            yield "scan_columns" if tiny else "scan_strips"
        yield "scan_rows"
    # The rest are column scans. scan_columns can do them all, and the others where it is slow.
    usual = columns.shape(scan)
    if scan.alike and not _has_wide_loads(scan, usual) and _are_short_and_many(scan):
        yield "scan_slabs"
    if _suit_short_strips(scan, usual):
        yield "scan_strips"
    if _are_tall(scan, usual) and not _walks_wide_strips(scan, usual) and _fill_rings(scan):
        yield "scan_rings"
    if scan.alike and _fill_strips(scan) and not _columns_match_strips(scan, usual):
        yield "scan_strips"
    yield "scan_columns"


def _gathers_poorly(scan: Scan) -> bool:
    """scan_rows reads the columns of a transposed input an element at a time."""
    along = scan.along
    return along.steps[OUT] != 1 and (scan.source.dtype.itemsize < 4 or along.steps[IN] != 1)


def _has_wide_loads(scan: Scan, usual: columns.Shape) -> bool:
    return bool(usual.load_bytes >= scan.device.tuning["column"].wide_load_bytes)


def _are_short_and_many(scan: Scan) -> bool:
    table = scan.device.tuning["slab_scan"]
    return scan.along.size <= table.length and scan.source.nbytes >= table.least_bytes


def _suit_short_strips(scan: Scan, usual: columns.Shape) -> bool:
    tuning = scan.device.tuning
    poor_loads = usual.load_bytes < tuning["column"].fair_load_bytes
    large = scan.source.nbytes >= tuning["strip"].least_bytes
    return bool(poor_loads and large and strips.are_short(scan))


def _are_tall(scan: Scan, usual: columns.Shape) -> bool:
    """Not those of a small array that has wide loads, or of a squat one, whose tiles never wait."""
    ring, length = scan.device.tuning["ring"], scan.along.size
    itemsize = scan.source.dtype.itemsize
    poor_loads = itemsize < 4 and not _has_wide_loads(scan, usual)
    broad = scan.alike and itemsize == 4 and scan.lines[-1].size >= ring.broad_width
    least_bytes = ring.least_bytes * (ring.broad_factor if broad else 1)
    if scan.source.nbytes < least_bytes and not poor_loads:
        return False
    if scan.alike and poor_loads and length < ring.narrow_most:
        return bool(length >= (ring.narrow_least if usual.load_bytes == 1 else ring.pair_least))
    wide = scan.lines[-1].size > ring.width and not _walks_thin_strips(scan, usual)
    squat = scan.alike and itemsize > 1 and length < ring.length and wide
    return length >= scan.device.tuning["strip"].length and not squat


def _walks_wide_strips(scan: Scan, usual: columns.Shape) -> bool:
    """In scan_columns, each block would walk down a strip of its own in wide, aligned accesses."""
    wide = scan.alike and _has_wide_loads(scan, usual)
    return wide and usual.walks and not usual.ragged and not _walks_thin_strips(scan, usual)


def _walks_thin_strips(scan: Scan, usual: columns.Shape) -> bool:
    """In scan_columns, each block would walk down a strip so thin that memory serves it slowly."""
    thin = usual.grid.across * usual.load_bytes <= scan.device.tuning["column"].thin_bytes
    return usual.walks and not usual.ragged and thin


def _fill_rings(scan: Scan) -> bool:
    return bool(rings.merit(scan) >= scan.device.tuning["ring"].least_percent / 100)


def _fill_strips(scan: Scan) -> bool:
    """A block of scan_strips keeps to one matrix, so small or narrow ones would leave it idle."""
    table, length = scan.device.tuning["strip"], scan.along.size
    width, itemsize = scan.lines[-1].size, scan.source.dtype.itemsize
    broad = width * itemsize > (table.row_bytes if itemsize >= 4 else table.narrow_row_bytes)
    gapless = scan.along.steps == (width, width)
    ample = length * width * itemsize >= table.matrix_bytes and (broad or gapless)
    return length >= table.length and (len(scan.lines) == 1 or ample)


def _columns_match_strips(scan: Scan, usual: columns.Shape) -> bool:
    """Whether scan_columns does as well as scan_strips."""
    itemsize, tuning = scan.source.dtype.itemsize, scan.device.tuning
    large = scan.source.nbytes >= tuning["ring"].least_bytes
    fair_loads = usual.load_bytes >= tuning["column"].fair_load_bytes
    if not usual.ragged or scan.source.nbytes < tuning["strip"].least_bytes:
        return fair_loads
    if itemsize == 8:
        return not large
    wide = abs(scan.along.steps[OUT]) * itemsize > tuning["strip"].bytes
    fair_will_do = wide and (usual.writes_sectors or (itemsize == 4 and not large))
    return fair_loads if fair_will_do else _has_wide_loads(scan, usual)
