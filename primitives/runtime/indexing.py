"""Reduces views to their fewest axes, and packs those for include/core/index.cuh."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .layout import VECTOR_BYTES, Layout


class Axis(NamedTuple):
    """An axis that several arrays share, with each one's stride in elements."""

    size: int
    steps: tuple[int, ...]


def axes_of(*layouts: Layout) -> list[Axis]:
    """The axes of arrays of one rank, with the first one's sizes."""
    steps = zip(*(layout.steps for layout in layouts), strict=True)
    return [Axis(size, step) for size, step in zip(layouts[0].shape, steps, strict=True)]


def size_of(axes: Iterable[Axis]) -> int:
    return math.prod(axis.size for axis in axes)


def only(axes: Iterable[Axis], array: int) -> list[Axis]:
    return [Axis(axis.size, (axis.steps[array],)) for axis in axes]


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """The same walk, slowest axis first, with neighbours joined where every array allows it."""
    result: list[Axis] = []
    for axis in axes:
        if axis.size == 1:
            continue
        if result and result[-1].steps == tuple(step * axis.size for step in axis.steps):
            axis = Axis(result.pop().size * axis.size, axis.steps)
        result.append(axis)
    return result


def in_memory_order(axes: Iterable[Axis], array: int = 0) -> list[Axis]:
    """For walks whose order is free. Broadcast axes go first, as they lead nowhere."""
    return merged(sorted(axes, key=lambda axis: -(abs(axis.steps[array]) or math.inf)))


def vector_width(most: int, fastest: Axis, others: Sequence[Axis], *layouts: Layout) -> int:
    """The widest aligned access, up to `most`, along `fastest` in these (the leading) arrays."""
    width = math.gcd(most, fastest.size)
    for array, layout in enumerate(layouts):
        if fastest.steps[array] != 1:
            return 1
        steps = (axis.steps[array] for axis in others if axis.size > 1)
        width = math.gcd(width, layout.skew, *steps)
    return width


def in_vectors(axes: Sequence[Axis], width: int) -> list[Axis]:
    """With `width` elements of the last axis as one."""
    if width == 1:
        return list(axes)
    *others, last = axes
    return [*others, Axis(last.size // width, tuple(step * width for step in last.steps))]


def vector_elements(*itemsizes: int) -> int:
    return VECTOR_BYTES // max(itemsizes)


def divisor(value: int) -> list[int]:
    return [value, (2**64 - 1) // max(value, 1)]


def small_divisor(value: int) -> int:
    return 2**32 // value + 1


class IndexMap(NamedTuple):
    rank: int
    words: list[int]


def index_map(axes: Iterable[Axis], array: int = 0, *, dense_step: int | None = 1) -> IndexMap:
    """Rank 0 where the array moves by `dense_step` all the way; None always spells it out."""
    walk = merged(only(axes, array)) or [Axis(1, (dense_step or 0,))]
    words = [word for axis in reversed(walk) for word in (*divisor(axis.size), axis.steps[0])]
    dense = len(walk) == 1 and walk[0].steps[0] == dense_step
    return IndexMap(0 if dense else len(walk), words)
