"""Shapes non_finite.cu."""

from functools import lru_cache

import numpy as np

from ..runtime.device import Device, Kernel, Launch
from ..runtime.indexing import axes_of, index_map
from ..runtime.launch import Plan
from ..runtime.layout import Layout, layout_of
from ..runtime.shapes import ceil_div

_THREADS, _BLOCKS_EACH = 256, 8


@lru_cache(maxsize=1024)
def plan_non_finite(device: Device, values: Layout, count: int) -> tuple[Plan, Layout]:
    """With the layout of the findings: each block's count and first position."""
    blocks = min(ceil_div(count, _THREADS), _BLOCKS_EACH * device.multiprocessors)
    walk = index_map(axes_of(values))
    kernel = Kernel.of("non_finite", In=values.dtype, THREADS=_THREADS, RANK=walk.rank)
    plan = Plan(device, [Launch(kernel, blocks, _THREADS, {"count": count, "in": walk.words})])
    return plan, layout_of(device, np.dtype(np.int64), (blocks, 2))
