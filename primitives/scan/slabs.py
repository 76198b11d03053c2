"""Shapes scan_slabs.cu."""

from ..runtime.device import Kernel, Launch, Params
from ..runtime.indexing import index_map, size_of, small_divisor
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES
from ..runtime.shapes import LINE_BYTES, ceil_div
from .lines import IN, MOST_UNROLLED, OUT, Scan


def plan(scan: Scan) -> Plan | None:
    """For dense arrays of one narrow dtype, whose slabs fit in shared memory."""
    table, itemsize = scan.device.tuning["slab_scan"], scan.source.dtype.itemsize
    if not (scan.lines and scan.alike and itemsize < 4):
        return None
    *outer, row = scan.lines
    length, slab_bytes = scan.along.size, scan.along.size * row.size * itemsize
    dense = not any(index_map([*outer, scan.along, row], array).rank for array in (IN, OUT))
    if not dense or slab_bytes > table.bytes:
        return None
    dtype, _ = scan.dtypes
    slabs, tile_slabs = size_of(outer), max(table.tile_bytes // slab_bytes, 1)
    unrolled = length * (length <= MOST_UNROLLED)
    kernel = Kernel.of("scan_slabs", T=dtype, OP=scan.op, THREADS=table.threads, LENGTH=unrolled)
    params: Params = {
        "slabs": slabs,
        "length": length,
        "width": row.size,
        "inclusive": scan.inclusive,
        "tile_slabs": tile_slabs,
        "by_width": small_divisor(row.size),
    }
    shared = tile_slabs * slab_bytes + LINE_BYTES + VECTOR_BYTES
    launch = Launch(kernel, ceil_div(slabs, tile_slabs), table.threads, params, shared)
    return Plan(scan.device, [launch])
