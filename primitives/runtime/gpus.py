"""Which GPUs there are, and which one an argument means."""

import re
from ctypes import byref, c_int, c_uint
from typing import Any

import numpy as np

from ..errors import ArgumentTypeError, ArgumentValueError
from ..jit.modules import require_cupy
from . import driver


def require_gpu() -> Any:
    """CuPy, once it is clear that it has a GPU to use."""
    cupy = require_cupy()
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise RuntimeError(f"this needs a GPU, but CUDA finds none: {error}") from None
    return cupy


def device_index(device: Any, name: str = "device") -> int:
    """For an index, "cuda:1", or a device of CuPy, PyTorch or Warp. None is the current GPU."""
    allowed = 'an index, "cuda:INDEX" or a CuPy device'
    library, index = type(device).__module__.partition(".")[0], None
    if isinstance(device, (int, np.integer)) and not isinstance(device, bool):
        index = int(device)
    elif library == "cupy" and hasattr(device, "id"):
        index = device.id
    elif isinstance(device, str) or type(device).__name__.lower() == "device":
        if not (match := re.fullmatch(r"cuda(?::([0-9]+))?", str(device))):
            raise ArgumentValueError(f"{name} is {device!r}, but must be a GPU: {allowed}")
        index = int(match[1]) if match[1] else None
    elif device is not None:
        raise ArgumentTypeError(f"{name} is {device!r}, but must be {allowed}")

    runtime = require_gpu().cuda.runtime
    if index is None:
        return runtime.getDevice()
    count = runtime.getDeviceCount()
    if not 0 <= index < count:
        raise ArgumentValueError(f"{name} is {device!r}, but must be from 0 to {count - 1}")
    return index


def started_gpus() -> list[int]:
    """Those on which this process has a context. Asking starts none."""

    def is_started(index: int) -> bool:
        active = c_int()
        driver.call("cuDevicePrimaryCtxGetState", index, byref(c_uint()), byref(active))
        return bool(active.value)

    try:
        return list(filter(is_started, range(driver.ask("cuDeviceGetCount"))))
    except (OSError, RuntimeError):  # no driver, or nobody has initialised it
        return []


def present_architectures() -> set[int]:
    """Of this machine's GPUs, such as 90 for sm_90. Needs no CuPy."""
    try:
        driver.call("cuInit", 0)
        from cuda.bindings.driver import CUdevice_attribute as Attribute

        major = int(Attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        minor = int(Attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        return {
            10 * driver.ask("cuDeviceGetAttribute", major, index)
            + driver.ask("cuDeviceGetAttribute", minor, index)
            for index in range(driver.ask("cuDeviceGetCount"))
        }
    except (ImportError, OSError, RuntimeError):
        return set()


def max_threads_per_block(device: Any = None) -> int:
    """The hardware's limit. A kernel that uses many registers has a lower one."""
    index, runtime = device_index(device), require_cupy().cuda.runtime
    return runtime.deviceGetAttribute(runtime.cudaDevAttrMaxThreadsPerBlock, index)
