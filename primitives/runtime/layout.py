"""All that a plan may depend on: everything about an array but its address."""

import math
from functools import cached_property, lru_cache

import numpy as np

from .device import Device

VECTOR_BYTES = 16


class Layout:
    """Made by `layout_of`, so that equal layouts are mostly one object and hash by identity."""

    def __init__(
        self,
        device: Device | None,
        dtype: np.dtype,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None = None,
        phase: int = 0,
        readonly: bool = False,
        element_rank: int = 0,
    ) -> None:
        self.device = device  # None on the host
        self.dtype = dtype
        self.shape = tuple(shape)
        self.strides = dense_strides(shape, dtype.itemsize) if strides is None else strides  # bytes
        self.phase = phase  # the address modulo VECTOR_BYTES
        self.readonly = readonly
        self.size = math.prod(shape)
        self.nbytes = self.size * dtype.itemsize

        # A Warp array of vectors or matrices has its components as trailing axes.
        split = len(shape) - element_rank
        self.outer_shape, self.element_shape = self.shape[:split], self.shape[split:]
        self.elements = math.prod(self.outer_shape)

        # The bytes it spans, from its address.
        reach = [(n - 1) * stride for n, stride in zip(shape, self.strides, strict=True)]
        self.low = sum(r for r in reach if r < 0)
        self.high = sum(r for r in reach if r > 0) + dtype.itemsize
        self.aligned = self.size == 0 or not any(
            offset % (dtype.itemsize or 1) for offset in (phase, *self.moving_strides())
        )

    def moving_strides(self) -> list[int]:
        """The strides of the axes that have more than one element."""
        return [stride for n, stride in zip(self.shape, self.strides, strict=True) if n > 1]

    @property
    def skew(self) -> int:
        """The phase in elements."""
        return self.phase // self.dtype.itemsize

    @property
    def steps(self) -> tuple[int, ...]:
        """Strides in elements."""
        return tuple(stride // self.dtype.itemsize for stride in self.strides)

    @cached_property
    def walk(self) -> list[tuple[int, int]]:
        """Its item size, then its bytes in C order as the fewest (size, stride) axes."""
        axes = [(self.dtype.itemsize, 1)]
        for size, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if stride == math.prod(axes[-1]):
                axes[-1] = (axes[-1][0] * size, axes[-1][1])
            elif size != 1:
                axes.append((size, stride))
        return [(self.dtype.itemsize, 1), *axes]

    @property
    def fastest_axis(self) -> int:
        """The axis along which neighbours are nearest in memory. It needs at least one axis."""
        return min(range(len(self.shape)), key=lambda i: (self.shape[i] == 1, abs(self.strides[i])))

    def is_contiguous(self) -> bool:
        return self.size == 0 or len(self.walk) == 2


layout_of = lru_cache(maxsize=4096)(Layout)


def dense_strides(
    shape: tuple[int, ...], itemsize: int, slowest_first: list[int] | None = None
) -> tuple[int, ...]:
    strides = [0] * len(shape)
    for axis in reversed(range(len(shape)) if slowest_first is None else slowest_first):
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return tuple(strides)


def layout_like(like: Layout, dtype: np.dtype, shape: tuple[int, ...]) -> Layout:
    """For a new array. At the same rank it follows `like`'s order in memory, as NumPy's do."""
    axes = list(range(len(shape)))
    if len(shape) == len(like.shape) and 0 not in like.moving_strides():
        axes.sort(key=lambda axis: -abs(like.strides[axis]))
    strides = dense_strides(shape, dtype.itemsize, axes)
    return layout_of(like.device, dtype, shape, strides, 0, False, len(like.element_shape))
