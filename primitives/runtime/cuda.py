"""A real GPU behind the seam. CuPy owns its modules, memory and current stream."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..jit.flavour import FLAVOUR
from ..jit.modules import OLDEST_ARCHITECTURE, kernel_source, load_module, require_cupy
from . import driver
from .device import Device, Event, Kernel, Launch, Launcher, Marker, Memory
from .targets import choose_target
from .tuning import tuning_for


class ForeignStream:
    def __init__(self, handle: int) -> None:
        self.handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


def order_streams(first: int, then: int) -> None:
    """Later work on `then` waits for what is on `first` now."""
    event = require_cupy().cuda.Event(disable_timing=True)
    driver.call("cuEventRecord", c_void_p(event.ptr), c_void_p(first))
    driver.call("cuStreamWaitEvent", c_void_p(then), c_void_p(event.ptr), 0)


class _CudaEvent:
    def __init__(self) -> None:
        self._event = require_cupy().cuda.Event(disable_timing=True)
        self._handle = c_void_p(self._event.ptr)

    def record(self, stream: int) -> None:
        driver.call("cuEventRecord", self._handle, c_void_p(stream))

    def is_reached(self) -> bool:
        with driver.outside_capture():
            return driver.has_happened(self._handle)


class CudaDevice(Device):
    def __init__(self, index: int, target: str | None = None) -> None:
        """`target`, such as "compute_75", builds for another architecture than the GPU's own."""
        self.index = index
        self._cupy = require_cupy()
        self._get_device = self._cupy.cuda.runtime.getDevice
        self._is_alone = self._cupy.cuda.runtime.getDeviceCount() == 1
        self._get_stream = self._cupy.cuda.get_current_stream
        architecture = int(self._cupy.cuda.Device(index).compute_capability)
        if architecture < OLDEST_ARCHITECTURE:
            raise RuntimeError(
                f"{self} is sm_{architecture}, but kernels need sm_{OLDEST_ARCHITECTURE} or newer"
            )
        if target:
            self._target, self.tuning = target, tuning_for(int(target.partition("_")[2]))
        else:
            driver_version = self._cupy.cuda.runtime.driverGetVersion()
            self._target, self.tuning = choose_target(architecture, driver_version)
        # CuPy's names for these, since a first call has no time to import cuda.bindings.
        self.multiprocessors = self._attribute("MultiProcessorCount")
        self._context = c_void_p()
        with driver.outside_capture():
            driver.call("cuDevicePrimaryCtxRetain", byref(self._context), index)
        self._functions: dict[Kernel, Any] = {}

    def __str__(self) -> str:
        return f"cuda:{self.index}"

    def _attribute(self, name: str) -> int:
        runtime = self._cupy.cuda.runtime
        return int(runtime.deviceGetAttribute(getattr(runtime, f"cudaDevAttr{name}"), self.index))

    def is_current(self) -> bool:
        return (self._is_alone or self._get_device() == self.index) and (
            driver.thread.has_context or driver.find_context()
        )

    @contextmanager
    def activated(self) -> Iterator[None]:
        with self._cupy.cuda.Device(self.index):
            driver.call("cuCtxSetCurrent", self._context)
            yield

    def prepare(self, launch: Launch) -> Launcher:
        return driver.launcher(self._function(launch.kernel), launch)

    def prepare_resizing(self, launch: Launch) -> Launcher:
        return driver.resizing_launcher(self._function(launch.kernel), launch)

    def _function(self, kernel: Kernel) -> int:
        function = self._functions.get(kernel)
        if function is None:
            # Of two threads that race here, both must use the module that stays referenced.
            function = self._functions.setdefault(kernel, self._load(kernel))
        return function.kernel.ptr

    def _load(self, kernel: Kernel) -> Any:
        source = kernel_source(kernel.file, dict(kernel.traits))
        with self.activated(), driver.outside_capture():
            function = load_module(source, FLAVOUR.options, self._target).get_function(kernel.entry)
            most = self._attribute("MaxSharedMemoryPerBlockOptin")
            function.max_dynamic_shared_size_bytes = most - function.shared_size_bytes
        return function

    def current_stream(self) -> int:
        return self._get_stream(self.index).ptr

    order = staticmethod(order_streams)

    def synchronize(self, stream: int) -> None:
        self._cupy.cuda.runtime.streamSynchronize(stream)

    def synchronize_all(self) -> None:
        with self.activated():
            self._cupy.cuda.runtime.deviceSynchronize()

    is_capturing = staticmethod(driver.is_capturing)

    stream_id = staticmethod(driver.stream_id)

    def event(self) -> Event:
        return _CudaEvent()

    def graph_end(self, stream: int) -> Marker:
        flag = driver.flag_graphs_end(stream)
        return SimpleNamespace(is_reached=lambda: bool(flag.value))

    @contextmanager
    def beside_captures(self) -> Iterator[None]:
        with driver.outside_capture(), self.activated():
            yield

    def _made_current(self, stream: int) -> AbstractContextManager[Any]:
        if stream == self.current_stream():
            return nullcontext()
        if stream == 0:
            return self._cupy.cuda.Stream.null
        return self._cupy.cuda.Stream.from_external(ForeignStream(stream))

    def allocate(self, size: int, stream: int) -> Memory:
        if self.is_current() and stream == self.current_stream() and not self.is_capturing(stream):
            return self._cupy.cuda.alloc(size)
        # CuPy's pool reuses a block only on the stream that was current when it was taken.
        with self.activated(), self._made_current(stream), driver.outside_capture():
            return self._cupy.cuda.alloc(size)

    @contextmanager
    def graph_memory(self, size: int, stream: int) -> Iterator[int]:
        ptr = c_uint64()
        driver.call("cuMemAllocAsync", byref(ptr), c_size_t(size), c_void_p(stream))
        try:
            yield ptr.value
        finally:
            driver.call("cuMemFreeAsync", ptr, c_void_p(stream))

    def zero(self, ptr: int, size: int, stream: int) -> None:
        self._cupy.cuda.runtime.memsetAsync(ptr, 0, size, stream)

    def empty(
        self, shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype, stream: int
    ) -> tuple[Any, int]:
        memory = self.allocate(math.prod(shape) * dtype.itemsize, stream)
        return self._cupy.ndarray(shape, dtype, memory, strides), memory.ptr

    def host_buffer(self, size: int) -> np.ndarray:
        with self.activated():
            return np.frombuffer(self._cupy.cuda.alloc_pinned_memory(size), np.uint8, size)


class _Devices(dict[int, Device]):
    def __missing__(self, index: int) -> Device:
        return self.setdefault(index, CudaDevice(index))


devices = _Devices()


def device_holding(ptr: int) -> Device:
    """The GPU that owns an address, or the current one for an empty array that has none."""
    index = c_int(require_cupy().cuda.runtime.getDevice())
    if ptr:
        driver.call("cuPointerGetAttribute", byref(index), driver.POINTER_DEVICE, c_uint64(ptr))
    return devices[index.value]
