"""Turns a dict of Python values into CUDA source."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..dtypes import as_dtype
from ..errors import ArgumentTypeError, ArgumentValueError

_CUDA_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
}


def cuda_type(dtype: Any) -> str:
    """The C++ name of a dtype. The 16-bit floats need cuda_fp16.h or cuda_bf16.h."""
    known = as_dtype(dtype)
    if dtype is None or known.name not in _CUDA_TYPES or not known.isnative:
        raise ArgumentTypeError(f"dtype is {dtype!r}, but must be one of {', '.join(_CUDA_TYPES)}")
    return _CUDA_TYPES[known.name]


def traits_header(
    traits: Mapping[str, Any],
    join: bool = False,
    size_of_shape: bool = False,
    log2_size: bool = False,
    integral_max: bool = False,
) -> list[str] | str:
    """Source lines that declare each trait, or with `join` one string. See docs/jit.md."""
    lines: list[str] = []
    for key, value in traits.items():
        if not (isinstance(key, str) and re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII)):
            raise ArgumentValueError(f"trait name {key!r} must be a C identifier")
        try:
            lines += _declare(key, value, integral_max)
            if size_of_shape and key.startswith("shape_") and not key.endswith("macro"):
                lines += _sizes(key.removeprefix("shape_"), value, log2_size, traits)
        except (TypeError, ValueError, OverflowError) as error:
            raise ArgumentValueError(f"trait {key} is {value!r}: {error}") from None
    return "".join(f"{line}\n" for line in lines) if join else lines


def _is_dtype(value: Any) -> bool:
    return isinstance(value, (np.dtype, type)) or type(value).__name__ == "dtype"


def _declare(key: str, value: Any, integral_max: bool) -> Iterator[str]:
    if key.endswith("macro"):
        text = str(int(value) if isinstance(value, (bool, np.bool_)) else value)
        yield f"#define {key} " + text.replace("\n", "\\\n")
    elif isinstance(value, (bool, np.bool_)):
        yield _constant(key, value, np.dtype(bool))
    elif isinstance(value, (int, np.integer)):
        yield _constant(key, value, _integer_dtype(int(value), int(value)))
    elif _is_dtype(value):
        dtype = as_dtype(value)
        yield f"typedef {cuda_type(dtype)} {key};"
        yield f"#define {key}_macro {cuda_type(dtype)}"
        if integral_max and dtype.kind in "iu":
            yield _constant(f"{key}_Max", np.iinfo(dtype).max, dtype)
    elif isinstance(value, tuple) and len(value) == 2 and _is_dtype(value[1]):
        yield _constant(key, value[0], as_dtype(value[1]))
    elif isinstance(value, (list, tuple, range, np.ndarray)):
        yield _array(key, value)
    else:
        raise ValueError("it must be an integer, bool, dtype, (value, dtype) or array of integers")


def _integer_dtype(least: int, most: int) -> np.dtype:
    for dtype in map(np.dtype, ("int32", "int64", "uint64")):
        if np.iinfo(dtype).min <= least and most <= np.iinfo(dtype).max:
            return dtype
    raise ValueError("it does not fit 64 bits")


def _integer_literal(value: int) -> str:
    if value == -(2**63):
        return f"({value + 1}LL - 1)"
    return f"{value}ULL" if value >= 2**63 else str(value)


def _constant(key: str, value: Any, dtype: np.dtype) -> str:
    name = cuda_type(dtype)
    if not isinstance(value, (int, float, np.generic)) or isinstance(value, np.character):
        raise ValueError("its value must be a number")
    if dtype.kind == "b":
        return f"constexpr bool {key} = {str(bool(value)).lower()};"
    if dtype.kind in "iu":
        whole = int(value)
        if whole != value or not np.iinfo(dtype).min <= whole <= np.iinfo(dtype).max:
            raise ValueError(f"{dtype} cannot hold it")
        return f"constexpr {name} {key} = {_integer_literal(whole)};"
    with np.errstate(over="ignore"):
        rounded = np.array(value, dtype)
    bits = hex(int(rounded.view(f"u{dtype.itemsize}"))) + ("ULL" if dtype.itemsize == 8 else "U")
    if dtype.itemsize == 2:
        return f"__device__ constexpr {name} {key} = {name}_raw{{{bits}}};"
    number = float(rounded)
    text = repr(number) if math.isfinite(number) else f"__builtin_bit_cast({name}, {bits})"
    return f"constexpr {name} {key} = {text};"


def _array(key: str, value: Any) -> str:
    items = np.array(value, dtype=object)
    if not all(isinstance(item, (int, np.integer)) for item in items.flat):
        raise ValueError("an array must be rectangular and hold only integers")
    numbers = [int(item) for item in items.flat]
    dtype = _integer_dtype(min(numbers, default=0), max(numbers, default=0))

    def braces(part: Any) -> str:
        if isinstance(part, list):
            return "{" + ", ".join(map(braces, part)) + "}"
        return _integer_literal(int(part))

    # C++ has no empty arrays, so an empty axis gets one zero.
    extents = "".join(f"[{max(size, 1)}]" for size in items.shape)
    body = braces(items.tolist()) if numbers else "{}"
    return f"__device__ constexpr {cuda_type(dtype)} {key}{extents} = {body};"


def _sizes(name: str, shape: Any, log2_size: bool, given: Mapping[str, Any]) -> Iterator[str]:
    size = math.prod(int(extent) for extent in np.array(shape, dtype=object).flat)
    derived = {f"size_{name}": size}
    if log2_size:
        derived[f"log2_size_{name}"] = max(size - 1, 0).bit_length()
    for key, value in derived.items():
        if key not in given:
            yield from _declare(key, value, False)
