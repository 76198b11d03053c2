"""The edges of a triangle mesh, and the faces on either side of each."""

import operator
import warnings
from contextlib import nullcontext
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .. import arguments as check
from ..dtypes import INT32, INTEGERS
from ..errors import ArgumentTypeError, ArgumentValueError
from ..jit.modules import require_cupy
from ..reduce import array_sum
from ..run_length import runlength_encode
from ..runtime.layout import layout_of
from ..runtime.views import View, view_of
from ..scan import array_scan
from ..sort import radix_sort_pairs
from .mesh_host import MeshStepsOnHost
from .mesh_plan import MeshStepsOnGpu


@dataclass(slots=True)
class MeshEdge:
    """Its vertices as the first face winds them, the opposite vertices, and the faces."""

    v0: int
    v1: int
    o0: int
    o1: int  # -1, like f1, where there is no second face
    f0: int
    f1: int


_FIELDS = [field.name for field in fields(MeshEdge)]


def _column(name: str) -> property:
    index = _FIELDS.index(name)
    return property(lambda self: self.table[:, index], doc=f"Each edge's {name}, contiguous.")


class MeshAdjacency:
    """The edges of the first `num_tris` triangles, in the order in which they first appear.

    `indices` has shape (n, 3) or (3 * n,). `table` is built where it lies, and `edges` on demand.
    """

    v0, v1, o0, o1, f0, f1 = (_column(name) for name in _FIELDS)

    def __init__(self, indices: Any, num_tris: int | None = None) -> None:
        self.indices = indices
        view = _checked_indices(indices)
        if num_tris is not None:
            num_tris = check.integer(num_tris, "num_tris")
        faces = check.checked_count(
            num_tris, "num_tris", view.layout.size // 3, "the triangles in indices"
        )
        check.checked_count(faces, "num_tris", check.MAX_INDEXED // 3, "what a sort can take")
        self._device = view.layout.device
        self._edges: dict[tuple[int, int], MeshEdge] | None = None
        with self._device.activated() if self._device else nullcontext():
            self._table, crowded = _build(view, faces)
        if crowded:
            _warn_of(f"{crowded} edges have" if crowded > 1 else "1 edge has")

    @property
    def table(self) -> Any:
        """An int32 array with a row for each edge, and a column for each field of MeshEdge."""
        if self._table is None:
            rows = list(map(operator.attrgetter(*_FIELDS), self.edges.values()))
            self._table = np.array(rows, INT32, order="F")
            if self._device:
                with self._device.activated():
                    self._table = require_cupy().asarray(self._table, order="F", blocking=True)
        return self._table

    @property
    def edges(self) -> dict[tuple[int, int], MeshEdge]:
        """Maps (lesser vertex, greater vertex) to the edge."""
        if self._edges is None:
            rows = (self._table.get(order="A") if self._device else self._table).tolist()
            self._edges = {(min(row[:2]), max(row[:2])): MeshEdge(*row) for row in rows}
        return self._edges

    def add_edge(self, i0: int, i1: int, o: int, f: int) -> None:
        """Adds the edge from `i0` to `i1` of face `f`, whose third vertex is `o`."""
        i0, i1, o, f = (
            check.checked_count(check.integer(value, name), name, check.MAX_INDEXED, "int32")
            for name, value in {"i0": i0, "i1": i1, "o": o, "f": f}.items()
        )
        key = min(i0, i1), max(i0, i1)
        if key not in self.edges:
            self.edges[key] = MeshEdge(i0, i1, o, -1, f, -1)
        elif self.edges[key].f1 == -1:
            self.edges[key].o1, self.edges[key].f1 = o, f
        else:
            return _warn_of("an edge has")
        self._table = None


def _warn_of(subject: str) -> None:
    warnings.warn(
        f"the mesh is non-manifold: {subject} more than two faces, of which the first two are kept",
        RuntimeWarning,
        stacklevel=3,
    )


def _checked_indices(indices: Any) -> View:
    if isinstance(indices, (list, tuple)):
        try:
            indices = np.array(indices, None if indices else INT32)
        except ValueError:
            raise ArgumentValueError("indices has uneven rows, but each must hold 3") from None
    view = view_of(indices, "indices")
    dtype, shape = view.layout.dtype, view.layout.shape
    if dtype not in INTEGERS:
        raise ArgumentTypeError(
            f"indices has dtype {dtype}, but must be an integer of 8 to 64 bits"
        )
    if shape[1:] != (3,) and (len(shape) != 1 or shape[0] % 3):
        raise ArgumentValueError(f"indices has shape {shape}, but must have (n, 3) or (3 * n,)")
    return view


def _build(indices: View, faces: int) -> tuple[Any, int]:
    """The table, and how many edges have more than two faces. mesh.cu has the steps."""
    device = indices.layout.device
    steps = (
        MeshStepsOnGpu(device, indices, faces) if device else MeshStepsOnHost(indices.array, faces)
    )
    wide, narrow = (layout_of(device, np.dtype(kind), (3 * faces,)) for kind in ("u8", "i4"))
    refused, crowded = (steps.counter(layout_of(device, INT32, (1,))) for _ in range(2))

    keys, order, leads, ends = map(steps.new, (wide, narrow, narrow, narrow))
    steps.keys(keys, order, leads, refused)
    if count := array_sum(refused):
        raise ArgumentValueError(
            f"indices has {count} out of range, but each must be from 0 to {check.MAX_INDEXED}"
        )
    radix_sort_pairs(keys, order)
    edges = runlength_encode(keys, steps.new(wide), ends)
    del keys
    array_scan(ends, ends)

    twins = steps.new(narrow)
    steps.pairs(edges, order, ends, twins, leads, crowded)
    array_scan(leads, leads)
    table = steps.new(layout_of(device, INT32, (edges, len(_FIELDS)), (4, 4 * edges)))
    steps.table(edges, twins, leads, table)
    # This waits, so the table is ready for any stream.
    return table, int(array_sum(crowded))
