"""The names of a pytest test and its cases, which must be the same in every run."""

import enum
import hashlib
import re
from collections.abc import Mapping
from typing import Any

_PLAIN = (type(None), bool, int, float, str)
_LONGEST = 80  # characters; a longer value is data, and pytest's id names it better


def name_of_test(node_id: str) -> str:
    """`tests.test_ops.TestSum.test_rows`, from pytest's id of one of that function's cases."""
    path, _, inside = node_id.partition("::")
    parts = [*path.removesuffix(".py").split("/"), *inside.partition("[")[0].split("::")]
    return ".".join(filter(None, parts))


class Named:
    """Stands for a value of which only a name, or only its size, is known."""

    def __init__(self, name: str = "", shape: tuple[int, ...] = ()) -> None:
        self.name, self.shape = name, shape

    def __repr__(self) -> str:
        return self.name


def axes_of(params: Mapping[str, Any], case_id: str) -> dict[str, str]:
    """Each parameter's label. If any has no short one that lasts, the id stands for them all."""
    labels = {name: _label(value, case_id.split("-")) for name, value in params.items()}
    if all(0 < len(label) <= _LONGEST for label in labels.values()) and (labels or not case_id):
        return labels
    # Where pytest has no name for a value it gives its position, which another value may take.
    for name, label in labels.items():
        size = "" if 0 < len(label) <= _LONGEST else _size(params[name])
        for place in re.findall(rf"(?<![^-]){re.escape(name)}\d+(?![^-])", case_id):
            better = f"{place} of {size}" if size else _shortened(label) or place
            case_id = "-".join(better if part == place else part for part in case_id.split("-"))
    return {"id": repr(_shortened(case_id, 3 * _LONGEST))}


def _label(value: Any, ids: list[str]) -> str:
    try:
        return repr(_plain(value))
    except ValueError:
        pass
    # The dtypes of NumPy, PyTorch and Triton, and PyTorch's devices.
    is_dtype = any(base.__name__ in ("dtype", "device") for base in type(value).__mro__)
    if is_dtype or isinstance(value, enum.Enum):
        return str(value)
    # Closures share their names, and a compiled function has its original's.
    name = getattr(value, "__name__", None)
    is_shared = hasattr(value, "__wrapped__") or "<" in str(getattr(value, "__qualname__", ""))
    return name if isinstance(name, str) and name in ids and not is_shared else ""


def _plain(value: Any) -> Any:
    """With NumPy's scalars as Python's. Raises ValueError if any part has no lasting repr."""
    kind = type(value)
    if kind in _PLAIN or (kind is Named and value.name):
        return value
    if kind.__module__ == "numpy" and any(base.__name__ == "generic" for base in kind.__mro__):
        # By way of its text, or a float32 of 0.1 would be 0.10000000149.
        return float(str(value)) if value.dtype.kind == "f" else _plain(value.item())
    if kind is dict:
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = list(map(_plain, value))
        return kind(items) if kind in (tuple, list) else value
    raise ValueError


def _size(value: Any) -> str:
    """Of data, whose contents may be drawn anew in each run."""
    if isinstance(value, tuple | list):
        inner = [*filter(None, map(_size, value))] if len(value) < 8 else []
        return " and ".join(inner) or str(len(value))
    has_shape = isinstance(value, Named) or hasattr(type(value), "shape")
    return "x".join(map(str, value.shape)) if has_shape and isinstance(value.shape, tuple) else ""


def _shortened(text: str, longest: int = _LONGEST) -> str:
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]
    return text if len(text) <= longest else f"{text[: _LONGEST // 2]}...{digest}"
