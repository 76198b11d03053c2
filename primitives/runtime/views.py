"""One description for the arrays of every library. Nothing is copied."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..dtypes import BFLOAT16, as_dtype
from ..errors import ArgumentTypeError, ArgumentValueError
from . import cuda, dlpack, torch_tensors
from .layout import VECTOR_BYTES, Layout, layout_of

_LEGACY_STREAM = 1  # what the two protocols call stream 0
_OVERLAP_EFFORT = 100_000


class View:
    __slots__ = ("array", "layout", "ptr", "library", "stream", "tensor")

    def __init__(
        self, array: Any, layout: Layout, ptr: int = 0, library: str = "", stream: int | None = None
    ) -> None:
        self.array = array  # keeps the memory alive; on the host, a NumPy array
        self.layout = layout
        self.ptr = ptr  # on a GPU only
        self.library = library  # empty unless its current stream is ours to use
        self.stream = stream  # where the array's producer works, if that is known
        self.tensor: Any = None  # PyTorch's, if it is one

    def overlaps(self, other: "View") -> bool:
        """Exact, but for views so intricate that NumPy gives up, which count as overlapping."""
        mine, theirs = self.layout, other.layout
        if mine.device is not theirs.device:
            return False
        if mine.device is None:
            pair = self.array, other.array
        elif (
            self.ptr + mine.high <= other.ptr + theirs.low
            or other.ptr + theirs.high <= self.ptr + mine.low
            or not (mine.size and theirs.size)
        ):
            return False
        else:
            pair = _as_numpy(self.ptr, mine, None), _as_numpy(other.ptr, theirs, None)
        return _share_memory(*pair)

    def same_elements(self, other: "View") -> bool:
        """Whether the two visit the same memory in the same order, as in-place work needs."""
        mine, theirs = self.layout, other.layout
        return self._address() == other._address() and (mine is theirs or mine.walk == theirs.walk)

    def _address(self) -> int:
        return self.ptr if self.layout.device else self.array.__array_interface__["data"][0]


def _share_memory(first: np.ndarray, second: np.ndarray) -> bool:
    try:
        return np.shares_memory(first, second, _OVERLAP_EFFORT)  # type: ignore[arg-type,unused-ignore]
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(layout: Layout) -> bool:
    """Whether two of its elements share memory, as in a broadcast view or a sliding window."""
    if layout.is_contiguous():
        return False
    # Two such elements first differ along some axis. Shifted, they are at 0 and beyond 0 there.
    rest = _as_numpy(VECTOR_BYTES - layout.low, layout, None)
    for _ in layout.shape:
        if _share_memory(rest[:1], rest[1:]):
            return True
        rest = rest[0] if rest.ndim > 1 else rest
    return False


def _as_numpy(ptr: int, layout: Layout, owner: Any) -> np.ndarray:
    if layout.size == 0:
        return np.empty(layout.shape, layout.dtype)
    interface = {
        "version": 3,
        "data": (ptr, layout.readonly),
        "typestr": f"|V{layout.dtype.itemsize}",
        "shape": layout.shape,
        "strides": layout.strides,
    }
    holder = SimpleNamespace(__array_interface__=interface, owner=owner)
    return np.asarray(holder).view(layout.dtype)


def _from_numpy(array: np.ndarray, name: str) -> View:
    readonly = not array.flags.writeable
    return View(array, layout_of(None, array.dtype, array.shape, array.strides, 0, readonly))


def _from_cupy(array: Any, name: str) -> View:
    data = array.data
    ptr = data.ptr
    device = cuda.devices[data.device_id] if ptr else cuda.device_holding(0)
    layout = layout_of(device, array.dtype, array.shape, array.strides, ptr % VECTOR_BYTES)
    return View(array, layout, ptr, "cupy", device.current_stream())


_torch_dtype = cache(as_dtype)


def _from_torch(tensor: Any, name: str) -> View:
    ptr = torch_tensors.address_of(tensor, name)
    dtype = _torch_dtype(tensor.dtype, f"{name}'s dtype")
    shape, size = tuple(tensor.shape), dtype.itemsize
    strides = None if tensor.is_contiguous() else tuple(step * size for step in tensor.stride())
    if tensor.is_cuda:
        index = tensor.get_device()
        layout = layout_of(cuda.devices[index], dtype, shape, strides, ptr % VECTOR_BYTES)
        view = View(tensor, layout, ptr, "torch", torch_tensors.stream_finder(index)())
    else:
        layout = layout_of(None, dtype, shape, strides)
        view = View(_as_numpy(ptr, layout, tensor), layout)
    view.tensor = tensor
    return view


def _from_warp(array: Any, name: str) -> View:
    on_gpu = array.device is not None and array.device.is_cuda
    interface = getattr(
        array, "__cuda_array_interface__" if on_gpu else "__array_interface__", None
    )
    if interface is None:
        raise _not_an_array(array, name)
    if isinstance(array.dtype, type):
        dtype = as_dtype(getattr(array.dtype, "_wp_scalar_type_", array.dtype), f"{name}'s dtype")
    else:  # a struct, whose bytes only a sort can take
        dtype = np.dtype(interface["typestr"])
    ptr, shape, strides = interface["data"][0], interface["shape"], interface["strides"]
    device = cuda.devices[array.device.ordinal] if on_gpu else None
    rank = len(shape) - array.ndim
    layout = layout_of(device, dtype, shape, strides, ptr % VECTOR_BYTES, False, rank)
    if on_gpu:
        return View(array, layout, ptr, "warp", array.device.stream.cuda_stream or 0)
    return View(_as_numpy(ptr, layout, array), layout)


def _from_cuda_interface(array: Any, interface: dict[str, Any], name: str) -> View:
    if interface.get("mask") is not None:
        raise _masked(name)
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and str(getattr(array, "dtype", "")) == "bfloat16":
        dtype = BFLOAT16  # the protocol has no name for it
    ptr, readonly = interface["data"]
    ptr, strides, stream = ptr or 0, interface.get("strides"), interface.get("stream")
    layout = layout_of(
        cuda.device_holding(ptr),
        dtype,
        tuple(interface["shape"]),
        None if strides is None else tuple(strides),
        ptr % VECTOR_BYTES,
        readonly,
    )
    return View(array, layout, ptr, "", 0 if stream == _LEGACY_STREAM else stream)


def _from_dlpack(array: Any, name: str) -> View:
    kind, index = array.__dlpack_device__()
    if kind not in dlpack.HOST_KINDS + dlpack.CUDA_KINDS:
        raise ArgumentValueError(
            f"{name} is on DLPack device {kind}, but must be on the CPU or CUDA"
        )
    device = cuda.devices[index] if kind in dlpack.CUDA_KINDS else None
    got = dlpack.export(
        array, name, (device.current_stream() or _LEGACY_STREAM) if device else None
    )
    # JAX's arrays never change, though its capsules do not say so.
    readonly = got.readonly or _library_of(type(array)) in ("jax", "jaxlib")
    layout = layout_of(device, got.dtype, got.shape, got.strides, got.ptr % VECTOR_BYTES, readonly)
    if device:
        return View(got.capsule, layout, got.ptr)
    return View(_as_numpy(got.ptr, layout, got.capsule), layout)


def _from_protocols(array: Any, name: str) -> View:
    if isinstance(array, np.ma.MaskedArray):
        raise _masked(name)
    # JAX's array interface waits on the host and lacks bfloat16; its DLPack does neither.
    if _library_of(type(array)) not in ("jax", "jaxlib"):
        if (interface := getattr(array, "__cuda_array_interface__", None)) is not None:
            return _from_cuda_interface(array, interface, name)
        if hasattr(array, "__array_interface__") and not isinstance(array, np.generic):
            return _from_numpy(np.asarray(array), name)
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array, name)
    raise _not_an_array(array, name)


def _masked(name: str) -> Exception:
    return ArgumentTypeError(f"{name} is a masked array, but must be a plain one")


def _not_an_array(array: Any, name: str) -> Exception:
    return ArgumentTypeError(
        f"{name} is a {type(array).__name__}, but must be an array with __cuda_array_interface__, "
        "__array_interface__ or __dlpack__"
    )


def _library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


_Reader = Callable[[Any, str], View]


class _Readers(dict[type, _Reader]):
    def __missing__(self, kind: type) -> _Reader:
        known = {
            ("cupy", "ndarray"): _from_cupy,
            ("torch", "Tensor"): _from_torch,
            ("warp", "array"): _from_warp,
        }
        bases = ((_library_of(base), base.__name__) for base in kind.__mro__)
        self[kind] = next((known[base] for base in bases if base in known), _from_protocols)
        return self[kind]


_readers = _Readers({np.ndarray: _from_numpy, View: lambda view, name: view})


def is_array(value: Any) -> bool:
    protocols = ("__dlpack__", "__cuda_array_interface__", "__array_interface__")
    is_known = _readers[type(value)] is not _from_protocols
    return not isinstance(value, np.generic) and (
        is_known or any(hasattr(value, each) for each in protocols)
    )


def view_of(array: Any, name: str) -> View:
    view = _readers[type(array)](array, name)
    layout = view.layout
    if not view.ptr and layout.device and layout.size:
        raise ArgumentTypeError(f"{name} has a null address, but must have memory of its own")
    if not layout.aligned and layout.device:
        raise ArgumentValueError(
            f"{name} has address {view.ptr:#x} and strides {layout.strides}, but on a GPU both "
            f"must be multiples of its item size, {layout.dtype.itemsize}"
        )
    return view
