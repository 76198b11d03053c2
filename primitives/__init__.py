"""Parallel primitives: our own CUDA kernels for arrays on a GPU, NumPy for those on the host."""

from . import jit
from .cast import array_cast
from .radix_sort import radix_sort_pairs
from .reduce import array_inner, array_sum
from .run_length import runlength_encode
from .runtime.scratch import release_scratch, scratch_bytes
from .scan import array_scan
from .segmented_sort import segmented_sort_pairs

__all__ = [
    "array_cast",
    "array_inner",
    "array_scan",
    "array_sum",
    "jit",
    "radix_sort_pairs",
    "release_scratch",
    "runlength_encode",
    "scratch_bytes",
    "segmented_sort_pairs",
]
