"""The places where one set of tests runs, and arrays in any view with guard bytes round them."""

import shutil
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest

from primitives import synchronize
from primitives.runtime import cuda
from primitives.runtime.layout import Layout, dense_strides
from primitives.runtime.tuning import HOPPER
from primitives.runtime.views import view_of
from tests.emulator.device import EmulatedArray, EmulatedDevice, Memory

# Small arrays then take the paths of large ones.
AS_IF_LARGE = {
    f"{name}_bytes": 0 for name in ("reduce_shifted", "ring_least", "slab_least", "slab_scan_least")
}
AS_IF_LARGE |= {"column_short_bytes": 0, "strip_least_bytes": 0}
AS_IF_LARGE |= {"patch_least_bytes": 0, "patch_large_bytes": 0}
# Only settings that are not compiled in, so that the builds are shared. Small arrays then reach
# deep look-back trees and several levels of partial sums.
CRAMPED = HOPPER.changed(
    scan_tree_bits=1,
    scan_tile_bytes=1,
    column_tree_bits=1,
    patch_tile_bytes=9000,
    run_tree_bits=1,
    ring_tree_bits=1,
    reduce_fan_in=0,
    reduce_small_bytes=0,
    sort_tie_group=1000,
    sort_third_count=0,
    **AS_IF_LARGE,
)

OUTPUT_VIEWS = ("plain", "offset", "strided", "padded", "transposed", "reversed")
GUARD = 256


@cache
def emulated_device(cramped):
    return EmulatedDevice(CRAMPED, 8) if cramped else EmulatedDevice(HOPPER, 1)


@cache
def gpu_device(target):
    device = cuda.CudaDevice(0, target)
    if target:
        device.tuning = device.tuning.changed(**AS_IF_LARGE)
    return device


@cache
def why_no_gpu():
    try:
        import cupy

        return None if cupy.cuda.runtime.getDeviceCount() else "no GPU"
    except Exception as error:
        return f"no usable GPU ({type(error).__name__})"


def open_backend(name, monkeypatch):
    if name == "host":
        return Host()
    if name.startswith("emulator"):
        if not shutil.which("g++"):
            pytest.skip("the emulator needs g++")
        return Emulator(emulated_device(name == "emulator-cramped"), monkeypatch)
    if why_no_gpu():
        pytest.skip(why_no_gpu())
    return Gpu(gpu_device("compute_75" if name == "gpu-sm75" else None), monkeypatch)


@contextmanager
def refused(match, kind=ValueError):
    """The call within is refused: at once on the host, and on a GPU once its work has run."""
    with pytest.raises(kind, match=match) as caught:
        yield
        synchronize()
    assert isinstance(caught.value, RuntimeError)
    synchronize()  # and only once


def vectors(array):
    """A view whose last axis holds the components, as that of Warp's vectors does."""
    view = view_of(array, "vectors")
    old = view.layout
    view.layout = Layout(old.device, old.dtype, old.shape, old.strides, old.phase, False, 1)
    return view


class Host:
    device = None

    def upload(self, data):
        memory = Memory(data.size)
        memory.bytes[:] = data
        return memory.bytes

    def view(self, memory, dtype, shape, offset, strides):
        return np.ndarray(shape, dtype, memory, offset, strides)

    def get(self, array):
        return np.array(array)

    def place(self, values, view="plain"):
        return Placed(self, np.asarray(values), view)

    def put(self, values, view="plain"):
        return self.place(values, view).array

    def blank(self, shape, dtype, view="plain"):
        """An output full of a pattern that no test expects."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        return self.place(np.full(size, 0x5B, np.uint8).view(dtype).reshape(shape), view)


class Emulator(Host):
    def __init__(self, device, monkeypatch):
        self.device = device
        device.reset()
        monkeypatch.setattr(cuda, "device_holding", lambda ptr: device)

    def view(self, *where):
        return EmulatedArray(super().view(*where))

    def get(self, array):
        return np.array(getattr(array, "host", array))


class Gpu(Host):
    def __init__(self, device, monkeypatch):
        import cupy

        self.cupy, self.device = cupy, device
        monkeypatch.setitem(cuda.devices, 0, device)

    def upload(self, data):
        return self.cupy.asarray(data)

    def view(self, memory, dtype, shape, offset, strides):
        return self.cupy.ndarray(shape, dtype, memory.data + offset, strides)

    def get(self, array):
        return self.cupy.asnumpy(array)


class Placed:
    """`array` holds `values`, laid out as `view` says. A broadcast view repeats the first row."""

    def __init__(self, backend, values, view):
        shape, size = values.shape, values.itemsize
        strides = dense_strides(shape, size)
        if view == "strided":
            strides = dense_strides(shape, 2 * size)
        elif view == "padded" and shape:
            strides = dense_strides((*shape[:-1], shape[-1] + 4), size)
        elif view == "transposed":
            strides = dense_strides(shape[::-1], size)[::-1]
        elif view == "reversed":
            strides = tuple(-stride for stride in strides)
        elif view == "broadcast" and shape:
            strides = (0, *strides[1:])
        span = sum(max(n - 1, 0) * abs(stride) for n, stride in zip(shape, strides, strict=True))
        offset = GUARD + size * (view == "offset") + span * (view == "reversed")

        self._backend, self._where = backend, (values.dtype, shape, offset, strides)
        self._bytes = np.full(span + 2 * size + 2 * GUARD, 0xC3, np.uint8)
        self.values = Host().view(self._bytes, *self._where)
        self.values[...] = values
        self._memory = backend.upload(self._bytes)
        self.array = backend.view(self._memory, *self._where)

    def read(self):
        """The array's contents, once it is clear that no byte outside it changed."""
        now = self._backend.get(self._memory)
        view = Host().view(now, *self._where)
        contents = view.copy()
        view[...] = self.values
        assert np.array_equal(now, self._bytes), "memory outside the array was written"
        return contents
