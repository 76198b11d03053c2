"""mesh.cu in NumPy."""

from typing import Any

import numpy as np

from ..runtime.layout import Layout


class MeshStepsOnHost:
    def __init__(self, indices: np.ndarray, faces: int) -> None:
        self._corners = indices.reshape(-1, 3)[:faces]

    def new(self, layout: Layout) -> Any:
        return np.zeros(layout.shape, layout.dtype, "F")

    counter = new

    def keys(self, keys: Any, order: Any, leads: Any, refused: Any) -> None:
        starts = self._corners.astype(np.uint64, order="C")
        ends = np.roll(starts, -1, axis=1)
        keys[:] = (np.minimum(starts, ends) << 32 | np.maximum(starts, ends)).reshape(-1)
        order[:] = np.arange(order.size)
        refused += np.count_nonzero(starts >> 31)

    def pairs(
        self, edges: int, order: Any, ends: Any, twins: Any, leads: Any, crowded: Any
    ) -> None:
        faces = np.diff(ends[:edges], prepend=0)
        starts = ends[:edges] - faces
        leading = order[starts]
        twins[leading] = np.where(faces > 1, order[starts + (faces > 1)], -1)
        leads[leading] = 1
        crowded += np.count_nonzero(faces > 2)

    def table(self, edges: int, twins: Any, seen: Any, table: Any) -> None:
        halves = np.flatnonzero(np.diff(seen, prepend=0))
        twin = twins[halves]
        for column, (half, turn) in enumerate([(halves, 0), (halves, 1), (halves, 2), (twin, 2)]):
            table[:, column] = self._corners[half // 3, (half + turn) % 3]
        table[twin < 0, 3] = -1
        table[:, 4], table[:, 5] = halves // 3, twin // 3
