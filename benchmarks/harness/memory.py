"""The most device memory that one call takes from CuPy's and PyTorch's allocators."""

import gc
import sys
from typing import Any

from .host import Action


def peak_memory(cupy: Any, call: Action) -> int:
    """In bytes, over what was held before it. The two allocators' peaks are added."""
    # Older garbage that was freed during the call would be taken off its peak.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _peak_during(cupy, call)
    finally:
        if collecting:
            gc.enable()


def _peak_during(cupy: Any, call: Action) -> int:
    held = peak = 0

    class Counter(cupy.cuda.MemoryHook):
        name = "lookback_peak_memory"

        def malloc_postprocess(self, *, mem_size: int, mem_ptr: int, **others: Any) -> None:
            nonlocal held, peak
            held += mem_size if mem_ptr else 0
            peak = max(peak, held)

        def free_postprocess(self, *, mem_size: int, **others: Any) -> None:
            nonlocal held
            held -= mem_size

    torch: Any = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        with Counter():
            call()
        return peak
    torch.cuda.reset_peak_memory_stats()
    before = _torch_bytes(torch, "current")
    with Counter():
        call()
    return peak + _torch_bytes(torch, "peak") - before


def _torch_bytes(torch: Any, which: str) -> int:
    """As requested, since what is allocated depends on the blocks that earlier cases left."""
    stats = torch.cuda.memory_stats()
    # The back end cudaMallocAsync counts only the second.
    return stats.get(f"requested_bytes.all.{which}") or stats.get(f"allocated_bytes.all.{which}", 0)
