"""Shapes kernels/scan_slabs.cu."""

from ..dtypes import kernel_dtypes
from ..runtime.device import Device, Kernel, Launch
from ..runtime.indexing import Axis, index_map, size_of, small_divisor
from ..runtime.launch import Plan
from ..runtime.layout import VECTOR_BYTES, Layout
from .shapes import LINE_BYTES, ceil_div

_IN, _OUT = 0, 1
_MOST_UNROLLED = 7


def plan_slabs(
    device: Device, source: Layout, inclusive: bool, along: Axis, lines: list[Axis]
) -> Plan | None:
    """For arrays of one dtype. None unless both are dense, and their slabs many and small."""
    tuning, itemsize = device.tuning, source.dtype.itemsize
    *outer, (width, _) = lines
    slab_bytes = along.size * width * itemsize
    dense = not any(index_map([*outer, along, lines[-1]], array).rank for array in (_IN, _OUT))
    small = along.size <= tuning.slab_scan_length and slab_bytes <= tuning.slab_narrow_bytes
    if not (dense and small and itemsize < 4 and source.size * itemsize >= tuning.slab_least_bytes):
        return None
    dtype, _ = kernel_dtypes(source.dtype, source.dtype)
    slabs, tile_slabs = size_of(outer), max(tuning.slab_tile_bytes // slab_bytes, 1)
    threads, unrolled = tuning.slab_threads, along.size * (along.size <= _MOST_UNROLLED)
    kernel = Kernel.of("scan_slabs", T=dtype, THREADS=threads, LENGTH=unrolled)
    params = [slabs, along.size, width, inclusive, tile_slabs, small_divisor(width)]
    shared = tile_slabs * slab_bytes + LINE_BYTES + VECTOR_BYTES
    launch = Launch(kernel, ceil_div(slabs, tile_slabs), threads, params, shared)
    return Plan(device, [launch])
