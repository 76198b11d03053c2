"""A test's parameters as those of a sweep, whose names must be the same in every run."""

import enum
from typing import Any

import pytest

_PLAIN = (type(None), bool, int, float, str)
_LONGEST = 80  # characters; a longer value is data, and pytest's id names it better


def axes_of(item: pytest.Item) -> dict[str, str]:
    """By name. If any value has no lasting name of its own, pytest's id stands for them all."""
    spec = getattr(item, "callspec", None)
    if spec is None:
        return {}
    labels = {name: _label(value, spec.id.split("-")) for name, value in spec.params.items()}
    axes = {name: label for name, label in labels.items() if label and len(label) <= _LONGEST}
    return axes if len(axes) == len(labels) else {"id": repr(spec.id)}


def _label(value: Any, ids: list[str]) -> str | None:
    kind = type(value)
    if kind in _PLAIN or (isinstance(value, tuple | list) and all(map(_is_plain, value))):
        return repr(value)
    # The dtypes of NumPy, PyTorch and Triton, and PyTorch's devices.
    is_dtype = any(base.__name__ in ("dtype", "device") for base in kind.__mro__)
    if is_dtype or isinstance(value, enum.Enum):
        return str(value)
    # Closures share their names, and a compiled function has its original's.
    name = getattr(value, "__name__", None)
    is_shared = hasattr(value, "__wrapped__") or "<" in str(getattr(value, "__qualname__", ""))
    return name if isinstance(name, str) and name in ids and not is_shared else None


def _is_plain(value: Any) -> bool:
    return type(value) in _PLAIN or (type(value) is tuple and all(map(_is_plain, value)))
