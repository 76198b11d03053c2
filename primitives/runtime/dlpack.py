"""Reads a DLPack capsule. NumPy's and CuPy's own readers lack bfloat16 or the read-only flag."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

import numpy as np

from ..errors import ArgumentTypeError

HOST_KINDS = (1, 3)  # CPU, pinned
CUDA_KINDS = (2, 13)  # device, managed
_TYPE_NAMES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL_CODE = 6


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("owner", c_void_p * 2),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Exported(NamedTuple):
    capsule: Any  # left unconsumed, so it keeps the memory alive and then frees itself
    ptr: int
    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    readonly: bool


def export(array: Any, name: str, stream: int | None) -> Exported:
    """The producer orders `stream` after its own work."""
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = array.__dlpack__(stream=stream)
    kind = _capsule_name(capsule)
    address = _capsule_pointer(capsule, kind)
    if kind == b"dltensor_versioned":
        versioned = _Versioned.from_address(address)
        tensor, readonly = versioned.tensor, bool(versioned.flags & 1)
    else:
        tensor, readonly = _Tensor.from_address(address), False

    spelling = f"{_TYPE_NAMES.get(tensor.code, f'type {tensor.code} of ')}{tensor.bits}"
    try:
        dtype = np.dtype(
            ("bool" if tensor.code == _BOOL_CODE else spelling) + "x" * (tensor.lanes != 1)
        )
    except TypeError:
        raise ArgumentTypeError(
            f"{name} has DLPack dtype {spelling} x {tensor.lanes}, but must be numeric or bool"
        ) from None
    steps = tensor.strides[: tensor.rank] if tensor.strides else None
    return Exported(
        capsule,
        (tensor.data or 0) + tensor.byte_offset,
        dtype,
        tuple(tensor.shape[: tensor.rank]) if tensor.rank else (),
        None if steps is None else tuple(step * dtype.itemsize for step in steps),
        readonly,
    )
