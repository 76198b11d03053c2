"""Quaternions, as (x, y, z, w), and transforms."""

import ctypes
from typing import Any

import numpy as np

from ..call_path import CallPath, Prepared, Role
from ..dtypes import is_float, require_numeric
from ..errors import ArgumentTypeError, ArgumentValueError
from ..jit.modules import require_cupy
from ..runtime.layout import Layout, layout_of
from ..runtime.views import View, view_of
from ..verify import verified
from .rotation_host import rotations_on_host
from .rotation_plan import plan_rotation

_SEQUENCES = (list, tuple, range, ctypes.Array)  # the last are Warp's vec3 and transform


def _view_of_rows(rows: Any, name: str, width: int) -> View:
    if isinstance(rows, _SEQUENCES):
        try:
            rows = np.array(rows, np.float64)
        except (TypeError, ValueError):
            raise ArgumentTypeError(f"{name} must hold only numbers, in rows of {width}") from None
    view = view_of(rows, name)
    require_numeric(view.layout.dtype, name)
    if view.layout.shape[-1:] != (width,):
        raise ArgumentValueError(
            f"{name} has shape {view.layout.shape}, but its last axis must have length {width}"
        )
    return view


@verified
def quat_between_vectors(a: Any, b: Any) -> Any:
    """The unit quaternions that turn the directions of `a` to those of `b` by the shortest arc.

    Leading axes broadcast. Opposite vectors give a half turn, and a zero vector gives no turn.
    """
    first, second = _view_of_rows(a, "a", 3), _view_of_rows(b, "b", 3)
    # One vector written out in the call has no place or dtype, like a Python scalar in NumPy.
    loose_a = isinstance(a, _SEQUENCES) and first.layout.size == 3
    loose_b = isinstance(b, _SEQUENCES) and second.layout.size == 3 and not loose_a
    # It is passed as an option, and not as an array.
    a, b = None if loose_a else first, None if loose_b else second
    numbers = (first if loose_a else second).array.tobytes() if loose_a or loose_b else None
    return _path.run((numbers, first.layout.shape, second.layout.shape), a, b, None)


def prepare(
    a: Layout | None,
    b: Layout | None,
    out: None,
    loose: bytes,
    a_shape: tuple[int, ...],
    b_shape: tuple[int, ...],
) -> Prepared:
    try:
        batch = np.broadcast_shapes(a_shape[:-1], b_shape[:-1])
    except ValueError:
        raise ArgumentValueError(
            f"b has shape {b_shape}, but must broadcast with a's {a_shape}"
        ) from None
    arrays = [array for array in (a, b) if array]
    narrow = all(is_float(array.dtype) and array.dtype.itemsize <= 4 for array in arrays)
    device = arrays[0].device
    result = layout_of(device, np.dtype(np.float32 if narrow else np.float64), (*batch, 4))
    if device:
        return Prepared(plan_rotation(device, a or loose, b or loose, result), result)

    def on_host(a: np.ndarray | None, b: np.ndarray | None, out: np.ndarray) -> None:
        first, second = (np.frombuffer(loose) if each is None else each for each in (a, b))
        rotations_on_host(first, second, out)

    return Prepared(on_host, result)


_path = CallPath(prepare, a=Role.OPTIONAL, b=Role.OPTIONAL, out=Role.WRITTEN | Role.OPTIONAL)


def transform_expand(t: Any) -> tuple[Any, Any]:
    """The position and the quaternion in 7 numbers, or in each row of 7. They are views of `t`."""
    view = _view_of_rows(t, "t", 7)
    rows = view.array
    if view.layout.device and view.library not in ("cupy", "torch"):
        cupy = require_cupy()
        rows = cupy.from_dlpack(t) if hasattr(t, "__dlpack__") else cupy.asarray(t)
    return rows[..., :3], rows[..., 3:]
