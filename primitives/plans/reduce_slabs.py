"""Shapes kernels/reduce_slabs.cu."""

from ..dtypes import kernel_dtypes
from ..runtime.device import Device, Kernel, Launch
from ..runtime.indexing import Axis, index_map, size_of, small_divisor, vector_elements
from ..runtime.launch import Plan
from ..runtime.layout import Layout
from ..runtime.tuning import Tuning
from .shapes import LINE_BYTES, ceil_div, power_below

_A, _B, _OUT = 0, 1, 2


def _are_slabs(tuning: Tuning, a: Layout, lines: list[Axis], along: Axis) -> bool:
    itemsize, width = a.dtype.itemsize, along.steps[_A]
    if along.size == 0 or (width == 1 and itemsize >= 4):
        return False
    inner = [line for line in lines if line.steps[_A] < width]
    walk = [line for line in lines if line not in inner] + [along] + inner
    if any(index_map(walk, array).rank for array in (_A, _B)):
        return False
    # A block takes whole slabs, so large ones fill the GPU only in a large array.
    large = width > 1 and itemsize < 4 and a.size * itemsize >= tuning.slab_least_bytes
    most = tuning.slab_narrow_bytes if large else tuning.slab_bytes
    return along.size * width * itemsize <= most


def plan_slabs(
    device: Device,
    arrays: tuple[Layout, Layout, Layout],
    lines: list[Axis],
    along: list[Axis],
    product: bool,
) -> Plan | None:
    """None unless both inputs are dense, and a slab of them is small."""
    tuning, (a, b, out) = device.tuning, arrays
    if len(along) != 1 or not lines or not _are_slabs(tuning, a, lines, along[0]):
        return None
    source, target = kernel_dtypes(a.dtype, out.dtype)
    length, width = along[0].size, along[0].steps[_A]
    threads, slab_bytes = tuning.slab_threads, length * width * source.itemsize * (1 + product)
    tile_slabs = max(tuning.slab_tile_bytes // slab_bytes, 1)
    if tile_slabs > (word := vector_elements(source.itemsize)):
        tile_slabs -= tile_slabs % word  # tiles then start as the array does

    # Short lines of narrow elements are unrolled, and longer rows read in 4-byte words. Columns
    # have no such way, and are unrolled to twice the length.
    line_bytes = length * source.itemsize
    unrolled = source.itemsize < 4 and line_bytes <= tuning.slab_unrolled_bytes * min(width, 2)
    in_words = width == 1 and not unrolled
    steps, stride = (line_bytes // 4 - 2, round(line_bytes / 4)) if in_words else (length, length)
    lanes = min(power_below(threads // (tile_slabs * width)), power_below(steps), 32)

    slabs, out_map = size_of(lines) // width, index_map(lines, _OUT)
    kernel = Kernel.of(
        "reduce_slabs",
        In=source,
        Out=target,
        THREADS=threads,
        PRODUCT=product,
        LANES=1 if unrolled else lanes,
        ONE_LINE=width == 1,
        LENGTH=length * unrolled,
        IN_WORDS=in_words,
        IN_STEP=not in_words or (a.phase - b.phase) % 4 == 0,
        OUT_RANK=out_map.rank,
    )
    params = [slabs, length, width, tile_slabs, (lanes - stride) % (2 * lanes)]
    params += [steps, small_divisor(steps), small_divisor(width), *out_map.words]
    shared = tile_slabs * slab_bytes + 2 * LINE_BYTES + 16  # words reach past a tile's ends
    return Plan(device, [Launch(kernel, ceil_div(slabs, tile_slabs), threads, params, shared)])
