"""Device memory: the most that one call takes, and what each further call keeps."""

import contextlib
import gc
import sys
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

from .host import Action
from .jax_work import jax_memory

#: Growth is a leak once it has gone on for this long, or has taken this share of what was free.
LEAK_SECONDS, LEAK_SHARE = 0.5, 1 / 8
FEWEST_ROUNDS = 2
DRIVER_PAGE = 2 << 20
SLOWING = 0.9  # of the round before; a cache that filled up during a round grew less in it


def peak_memory(cupy: Any, call: Action) -> int:
    """In bytes, over what was held before it. CuPy's and PyTorch's peaks are added."""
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

    if torch := _torch():
        torch.cuda.reset_peak_memory_stats()
    before = _torch_bytes(_torch_stats(), "current")
    with Counter():
        call()
    return peak + _torch_bytes(_torch_stats(), "peak") - before


@contextlib.contextmanager
def keeping_torch_peak() -> Iterator[None]:
    """PyTorch's count can only be reset, and raised by taking that much memory for a moment."""
    peak = _torch_stats().get("allocated_bytes.all.peak", 0)
    try:
        yield
    finally:
        if torch := _torch():
            torch.cuda.reset_peak_memory_stats()
            if (missing := peak - torch.cuda.memory_allocated()) > 0:
                with contextlib.suppress(torch.cuda.OutOfMemoryError):
                    torch.empty(missing, dtype=torch.uint8, device="cuda")


class Held(NamedTuple):
    pooled: int  # handed out by CuPy's, PyTorch's and JAX's allocators
    other: int  # taken from the driver by anything else, in any process
    free: int


def held_memory(cupy: Any) -> Held:
    pool, torch, (jax_used, jax_pool) = cupy.get_default_memory_pool(), _torch_stats(), jax_memory()
    free, total = cupy.cuda.Device().mem_info
    pools = pool.total_bytes() + torch.get("reserved_bytes.all.current", 0) + jax_pool
    used = pool.used_bytes() + _torch_bytes(torch, "current") + jax_used
    return Held(used, total - free - pools, free)


def retained_memory(
    held: Callable[[], Held], calls: Callable[[int], object], since: Held, number: int
) -> int:
    """The bytes by which each further call grows what is held. It was `since` after the first.

    `calls` makes so many and waits. Rounds start at `number` calls and double, so a cache that
    fills once has its chance to, and memory that is taken in lumps is met in each round.
    """
    now = held()
    # A fall is no proof either: older garbage that was freed meanwhile can outweigh a leak.
    if (now.pooled, now.other) == (since.pooled, since.other):
        return 0
    gc.collect()  # what only cycles hold is no leak
    start = before = held()
    deadline, rates = perf_counter() + LEAK_SECONDS, list[float]()
    while True:
        calls(number)
        gc.collect()
        after = held()
        if not (growth := _growth(before, after)):
            return 0
        rates.append(growth / number)
        is_steady = len(rates) >= FEWEST_ROUNDS and rates[-1] > SLOWING * rates[-2]
        if (is_steady and perf_counter() > deadline) or (
            _growth(start, after) > LEAK_SHARE * start.free
        ):
            return round(rates[-1])
        before, number = after, 2 * number


def _growth(before: Held, after: Held) -> int:
    pooled, other = max(after.pooled - before.pooled, 0), max(after.other - before.other, 0)
    # The driver rounds a growing pool up to whole pages, and the rest of one is no further leak.
    return pooled if pooled and other <= DRIVER_PAGE else pooled + other


def _torch() -> Any:
    torch = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() else None


def _torch_stats() -> dict[str, int]:
    return torch.cuda.memory_stats() if (torch := _torch()) else {}


def _torch_bytes(stats: dict[str, int], which: str) -> int:
    """As requested, since what is allocated depends on the blocks that earlier cases left."""
    # The back end cudaMallocAsync counts only the second.
    return stats.get(f"requested_bytes.all.{which}") or stats.get(f"allocated_bytes.all.{which}", 0)
