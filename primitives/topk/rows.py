"""A call's rows as the kernels see them, and the launches that more than one plan has."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..runtime.device import Device, Kernel, Launch, Params
from ..runtime.indexing import axes_of, divisor, index_map
from ..runtime.layout import VECTOR_BYTES, Layout
from ..runtime.shapes import WARP, ceil_div
from ..sort.key_order import KeyOrder

ALIGNMENT = 128  # bytes, of each part of the scratch or of shared memory


def aligned(size: int) -> int:
    return ceil_div(size, ALIGNMENT) * ALIGNMENT


class Level(NamedTuple):
    """Of maxima."""

    group: int  # keys of the level below for each
    length: int


class Rows:
    def __init__(
        self,
        device: Device,
        values: Layout,
        out_values: Layout,
        out_indices: Layout,
        largest: bool,
        resizable: bool = False,
    ) -> None:
        """If `resizable`, each call passes its own count and length, which may be less."""
        self.device, self.table, self.resizable = device, device.tuning["top"], resizable
        self.length, self.k = values.shape[-1], out_values.shape[-1]
        self.count, self.key_bytes = values.size // self.length, values.dtype.itemsize
        self.vector = VECTOR_BYTES // self.key_bytes
        self.span = WARP * self.table.unroll * self.vector  # keys, and the most in a group
        self.best_first, order = (
            KeyOrder.of(values.dtype, descending, 0, 8 * self.key_bytes)
            for descending in (largest, not largest)
        )

        *across, along = axes_of(values, out_values, out_indices)
        self.dense = along.steps[0] == 1
        starts = [values.skew, *(axis.steps[0] for axis in across if axis.size > 1)]
        self.skewed = any(start % self.vector for start in starts)
        maps = [index_map(across, array, dense_step=None) for array in range(3)]
        self._traits = {
            "Key": np.dtype(f"u{self.key_bytes}"),
            "FLOAT_KEYS": bool(order.infinity),
            "FLIP": order.flip,
            "INFINITE": order.infinity,
            "IN_RANK": maps[0].rank,
            "VALUES_RANK": maps[1].rank,
            "INDICES_RANK": maps[2].rank,
        }
        sizes = self.count, self.length, self.k, out_indices.dtype.itemsize == 8
        self._words = [*sizes, *along.steps, *(word for each in maps for word in each.words)]

    def launch(
        self, file: str, each: int, threads: int, params: Params, shared: int = 0, **traits: Any
    ) -> Launch:
        """With `each` threads a row, and the traits and the `Rows` of entries.cuh."""

        def resize(count: int, length: int) -> tuple[int, ...]:
            return -(-count * each // threads), count, length

        kernel = Kernel.of(file, **self._traits, THREADS=threads, **traits)
        blocks, params = resize(self.count, self.length)[0], {"rows": self._words, **params}
        return Launch(
            kernel, blocks, threads, params, shared, resize=resize if self.resizable else None
        )

    def pyramid(self, levels: Sequence[Level], offsets: Sequence[int], pitch: int) -> list[int]:
        """`Pyramid` in levels.cuh."""
        words = [len(levels), 0, 0, 0, 0, pitch]
        for nth, level in enumerate(levels):
            group_bits = (level.group // self.vector).bit_length() - 1
            words[1 + 2 * nth : 3 + 2 * nth] = group_bits, offsets[nth]
        return words

    def maxima(self, pyramid: list[int], nth: int, below: int, dense: bool, tally: bool) -> Launch:
        """Writes level `nth` from one of `below` keys, and may clear each row's `Tally`."""
        threads, spans = self.table.maxima_threads, ceil_div(below, self.span)
        params: Params = {"pyramid": pyramid, "nth": nth, "spans": divisor(spans), "tally": tally}
        shape = spans * WARP, threads
        return self.launch("top_k_maxima", *shape, params, UNROLL=self.table.unroll, DENSE=dense)
