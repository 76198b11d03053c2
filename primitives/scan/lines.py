"""A scan as its kernels see it: lines that run along one axis."""

import math
from typing import NamedTuple

import numpy as np

from ..dtypes import accumulator_bytes
from ..operators import ADD, Operator
from ..runtime.counts import Count
from ..runtime.device import Device
from ..runtime.indexing import Axis, axes_of, in_memory_order, merged, size_of
from ..runtime.layout import Layout

IN, OUT = 0, 1  # each array's place in an axis's steps
MOST_UNROLLED = 7  # rows of the columns in shared memory that get a build for their length


class Scan(NamedTuple):
    device: Device
    source: Layout
    target: Layout
    inclusive: bool
    in_place: bool
    along: Axis = Axis(1, (1, 1))
    lines: list[Axis] = []  # the other axes, slowest first
    wide: bool = False  # so many lines lie side by side that they cannot be scanned interleaved
    # For a flat scan that no one axis describes: each array's own walk, in place of the above.
    walks: tuple[list[Axis], list[Axis]] | None = None
    limit: Count | None = None  # with one, the walks take an element's components in turn
    op: Operator = ADD

    def over(self, axis: int | None, count: Count | None = None) -> "Scan":
        """With its lines found. `count` limits a flat scan."""
        source, target = self.source, self.target
        if axis is not None:
            lines = axes_of(source, target)
            along = lines.pop(axis)
            return self._along(along if along.size > 1 else self.along, lines)

        # The two arrays may differ in shape. The components of Warp's vectors are lines.
        def split(layout: Layout) -> tuple[list[Axis], list[Axis]]:
            axes, rank = axes_of(layout), len(layout.shape) - len(source.element_shape)
            return merged(axes[:rank]) or [Axis(1, (1,))], axes[rank:]

        (in_walk, in_parts), (out_walk, out_parts) = split(source), split(target)
        if count:
            walks = in_walk + in_parts, out_walk + out_parts
            return self._replace(along=Axis(count.most, (1, 1)), walks=walks, limit=count)
        if len(in_walk) > 1 or len(out_walk) > 1:
            walks = in_parts + in_walk, out_parts + out_walk
            return self._replace(along=Axis(source.elements, (1, 1)), walks=walks)
        lines = [Axis(a.size, a.steps + b.steps) for a, b in zip(in_parts, out_parts, strict=True)]
        return self._along(Axis(source.elements, in_walk[0].steps + out_walk[0].steps), lines)

    def _along(self, along: Axis, lines: list[Axis]) -> "Scan":
        """Orders the lines by the array in which they are wide, or else by the output."""
        for array in (OUT, IN):
            scan = self._replace(along=along, lines=in_memory_order(lines, array))
            if scan._is_wide(size_of(scan.beside(array))):
                return scan._replace(wide=True)
        return self._replace(along=along, lines=in_memory_order(lines, OUT))

    def beside(self, array: int) -> list[Axis]:
        """The axes whose lines lie between one element of a line and the next."""
        pace = abs(self.along.steps[array])
        return [line for line in self.lines if 0 < abs(line.steps[array]) < pace]

    def _is_wide(self, width: int) -> bool:
        tuning, source, itemsize = self.device.tuning, self.source, self.target.dtype.itemsize
        table = tuning["scan"]
        most = table.byte_columns if itemsize == 1 else table.columns
        if source.dtype.itemsize < itemsize and source.nbytes >= tuning["ring"].least_bytes:
            most = table.widened_bytes // accumulator_bytes(self.target.dtype)
        # Narrow rows would waste the column kernels' sectors, unless they fill whole ones.
        whole_sectors = width * itemsize % table.even_row_bytes == 0
        return whole_sectors or width > most or width * itemsize > table.row_bytes

    @property
    def size(self) -> int:
        """The scalars to scan."""
        if self.limit is None:
            return self.source.size
        return self.limit.most * math.prod(self.source.element_shape)

    @property
    def dtypes(self) -> tuple[np.dtype, np.dtype]:
        """Those that a kernel is built for."""
        return self.op.kernel_dtypes(self.source.dtype, self.target.dtype)

    @property
    def alike(self) -> bool:
        """Whether the two arrays have one dtype."""
        return self.source.dtype == self.target.dtype
