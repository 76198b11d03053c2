"""What the two sorts share: pairs in arrays of twice their count, and putting them back."""

from collections.abc import Sequence
from typing import Any

from .base import PrimitiveBenchmark
from .harness.case.benchmark import Peer
from .inputs import Array
from .peers import cub


class Sort(PrimitiveBenchmark):
    """Each value is its key's first position, so the answer shows whether the sort is stable."""

    def prepare(self, keys: Array, value_dtype: str | None, order: Array) -> None:
        xp = self.xp
        self.size, self.order = keys.size, order
        self.originals = [keys, xp.arange(keys.size, dtype=value_dtype)] if value_dtype else [keys]
        self.expected = self.gather(order)
        self.buffers = [xp.empty(2 * keys.size, array.dtype) for array in self.originals]
        self.keys, self.values = self.buffers[0], self.buffers[1] if value_dtype else None
        self.outputs = [buffer[: keys.size] for buffer in self.buffers]
        self.bytes = 2 * sum(array.nbytes for array in self.originals)

    def gather(self, order: Array) -> tuple[Array, ...]:
        return tuple(array[order] for array in self.originals)

    def restore(self, *params: Any) -> None:
        for output, original in zip(self.outputs, self.originals, strict=True):
            self.xp.copyto(output, original)

    def cub_peer(
        self, library: cub.Library, *extra: Array | int, expected: Sequence[Array] = ()
    ) -> Peer:
        """CUB may leave its answer in either half. It is not charged for moving it to the first."""
        half = cub.HostInt()

        def check(_: object) -> None:
            start = half.value * self.size
            answers = [buffer[start : start + self.size] for buffer in self.buffers]
            self.compare(answers, expected or self.expected)

        call = library.bind("sort", self.keys, self.values, self.size, half, *extra)
        return Peer(call, check, self.restore)
