"""What the profiler asks the driver about the GPUs, whichever library uses them."""

from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_void_p
from functools import cache, lru_cache
from typing import NamedTuple

from ..runtime import driver
from ..runtime.gpus import started_gpus

_WARP, _REGISTER_UNIT, _SCHEDULERS = 32, 256, 4
# The fields of a Multiprocessor, by their names in CUdevice_attribute.
_LIMITS = (
    "MAX_THREADS_PER_MULTIPROCESSOR",
    "MAX_BLOCKS_PER_MULTIPROCESSOR",
    "MAX_REGISTERS_PER_MULTIPROCESSOR",
    "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR",
    "RESERVED_SHARED_MEMORY_PER_BLOCK",
)


class Multiprocessor(NamedTuple):
    threads: int
    blocks: int
    registers: int
    shared_bytes: int
    reserved_shared_bytes: int  # for each block
    shared_unit: int

    def occupancy(self, threads: int, registers: int, shared_bytes: int) -> float:
        """The share of its warps that blocks with these needs can fill."""
        warps, most_warps = -(-threads // _WARP), self.threads // _WARP
        warp_registers = _round_up(max(registers, 1) * _WARP, _REGISTER_UNIT)
        shared = _round_up(max(shared_bytes + self.reserved_shared_bytes, 1), self.shared_unit)
        blocks = min(
            self.blocks,
            most_warps // warps,
            self.registers // _SCHEDULERS // warp_registers * _SCHEDULERS // warps,
            self.shared_bytes // shared,
        )
        return blocks * warps / most_warps


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


@cache
def _number(enum: str, member: str) -> int:
    from cuda.bindings import driver as names  # absent where there is no GPU

    return int(getattr(getattr(names, enum), member))


def _device_attribute(device: int, name: str) -> int:
    which = _number("CUdevice_attribute", f"CU_DEVICE_ATTRIBUTE_{name}")
    return driver.ask("cuDeviceGetAttribute", which, device)


@cache
def multiprocessors() -> tuple[Multiprocessor, ...]:
    """One for each GPU, and so none without a driver. Starts the driver, but makes no context."""
    try:
        driver.call("cuInit", 0)
    except (OSError, RuntimeError):
        return ()
    return tuple(
        Multiprocessor._make([
            *(_device_attribute(index, name) for name in _LIMITS),
            128 if _device_attribute(index, "COMPUTE_CAPABILITY_MAJOR") >= 8 else 256,
        ])
        for index in range(driver.ask("cuDeviceGetCount"))
    )  # fmt: skip


@lru_cache(maxsize=4096)
def occupancy(device: int, threads: int, registers: int, shared_bytes: int) -> float:
    return multiprocessors()[device].occupancy(threads, registers, shared_bytes)


def current_device() -> int:
    return driver.ask("cuCtxGetDevice") if driver.find_context() else 0


def function_attribute(function: c_void_p, name: str) -> int:
    which = _number("CUfunction_attribute", f"CU_FUNC_ATTRIBUTE_{name}")
    return driver.ask("cuFuncGetAttribute", which, function)


def local_bytes(kernel: c_void_p) -> int:
    """Of a CUfunction, or of the CUkernel that CUDA's runtime launches in its place."""
    try:
        return function_attribute(kernel, "LOCAL_SIZE_BYTES")
    except RuntimeError:
        which = _number("CUfunction_attribute", "CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES")
        return driver.ask("cuKernelGetAttribute", which, kernel, current_device())


@contextmanager
def primary_context(device: int, keep: bool = False) -> Iterator[int]:
    """Makes it current. With `keep` it outlives the scope, even if nobody else uses it yet."""
    context = c_void_p()
    driver.call("cuDevicePrimaryCtxRetain", byref(context), device)
    driver.call("cuCtxPushCurrent_v2", context)
    try:
        yield context.value or 0
    finally:
        driver.call("cuCtxPopCurrent_v2", byref(c_void_p()))
        if not keep:
            driver.call("cuDevicePrimaryCtxRelease_v2", device)


def synchronize() -> None:
    """Waits for every GPU that the process uses. Starts neither the driver nor a context."""
    for device in started_gpus():
        with primary_context(device):
            driver.call("cuCtxSynchronize")
