"""A scan in NumPy that starts afresh at each offset, at one speed for any lengths of segment.

`ufunc.accumulate` takes one element at a time and cannot restart. This works as a GPU does, on many
runs side by side. Each element has a *gate*, through which the result before it must pass. That of
a segment's first element is shut, and gives the operator's identity whatever came before.
"""

import numpy as np

from ..cast.host import convert_into
from ..dtypes import is_float
from ..operators import ADD, Operator

_BLOCK_BYTES = 1 << 19  # so that a block's few arrays stay in cache
_RUN = 8  # elements
_FEW = 6000  # elements, up to which calls cost more than passes


class RestartingScan:
    _open: float
    _passes: np.ufunc  # gives what a gate lets through, and joins two gates into one

    def __init__(self, dtype: np.dtype, op: Operator, inclusive: bool) -> None:
        """Not for sums of integers."""
        self._dtype = np.dtype(np.float32) if is_float(dtype) and dtype.itemsize < 4 else dtype
        self._combine, self._inclusive, self._nothing = op.ufunc, inclusive, op.of_nothing(dtype)
        self._gates, self._shut, self._passes = self._dtype, self._nothing, np.minimum
        self._compares_floats = op is not ADD and is_float(dtype)
        if op is ADD:  # its identity is -0.0, whose bits are the least integer
            self._gates = np.dtype(f"i{self._dtype.itemsize}")
            self._open, self._shut = np.iinfo(self._gates).max, np.iinfo(self._gates).min
        elif self._compares_floats:
            self._open, self._passes = np.nan, np.fmin if op is Operator.MAX else np.fmax
        else:
            opposite = Operator.MIN if op is Operator.MAX else Operator.MAX
            self._open, self._passes = opposite.of_nothing(dtype), opposite.ufunc

    def __call__(self, source: np.ndarray, offsets: np.ndarray, target: np.ndarray) -> None:
        """For flat arrays, which may be the same, and at least one segment."""
        first, last, step = offsets.item(0), offsets.item(-1), _BLOCK_BYTES // self._dtype.itemsize
        lengths, carry, begin = offsets[1:] - offsets[:-1], None, 0
        longest = lengths.item(lengths.argmax())
        # In one piece, or malloc would give the parts back to the system after every call.
        room = np.empty((4, min(step, last - first) + 1), self._gates)
        for start in range(first, last, step):
            size = min(step, last - start)
            end = offsets.searchsorted(offsets.dtype.type(start + size)) if size == step else -1
            heads, begin = offsets[begin:end], end
            heads = heads - start if start else heads
            sums, gates = room[0, : size + 1].view(self._dtype), room[1, : size + 1]
            sums[0], sums[1:] = self._nothing, source[start : start + size]
            if self._compares_floats:
                sums *= 1  # a signalling NaN would pass a shut gate
            gates.fill(self._open)
            gates[heads] = self._shut
            self._scan(sums[1:], gates[:-1], longest, room[2:])
            if carry is not None:
                sums[0], leading = carry, sums[1 : heads[0] + 1 if heads.size else None]
                self._combine(carry, leading, out=leading)
            carry = sums[-1]
            if not self._inclusive:
                sums[heads] = self._nothing
            results = sums[1:] if self._inclusive else sums[:-1]
            convert_into(results, target[start : start + size])

    def _scan(self, sums: np.ndarray, gates: np.ndarray, longest: int, room: np.ndarray) -> None:
        """In place. No segment has more than `longest` elements. `room` has two rows to work in."""
        if sums.size <= _FEW or longest <= 4:
            return self._by_doubling(sums, gates, longest)
        whole, passes, combine = sums.size // _RUN * _RUN, self._passes, self._combine
        runs = sums[:whole].reshape(-1, _RUN).T
        bits, gated = room[:, :whole].reshape(2, _RUN, -1)
        steps = bits.view(self._dtype)
        steps[...], gated[...] = runs, gates[:whole].reshape(-1, _RUN).T
        passed = np.empty_like(so_far := gated[0])
        terms = passed.view(self._dtype)
        for before, step, gate in zip(bits, steps[1:], gated[1:], strict=False):
            passes(before, gate, out=passed)
            combine(terms, step, out=step)
            so_far = passes(so_far, gate, out=gate)

        # Each gate is now shut if any from its run's start was.
        totals = steps[-1].copy()
        self._scan(totals, so_far, longest // _RUN + 2, np.empty_like(gated[:2]))
        passed[0], passed[1:] = self._shut, totals[:-1].view(self._gates)
        combine(passes(passed, gated, out=gated).view(self._dtype), steps, out=steps)
        runs[...] = steps
        if whole < sums.size:
            self._by_doubling(sums[whole - 1 :], gates[whole - 1 :], longest)

    def _by_doubling(self, sums: np.ndarray, gates: np.ndarray, longest: int) -> None:
        """Likewise, in a pass over everything for each doubling of the reach."""
        passes, combine, dtype = self._passes, self._combine, self._dtype
        bits, gates, reach, longest = sums.view(self._gates), gates[1:], 1, min(longest, sums.size)
        while reach < longest:
            later = sums[reach:]
            combine(passes(bits[:-reach], gates).view(dtype), later, out=later)
            if 2 * reach < longest:
                gates = passes(gates[:-reach], gates[reach:])
            reach *= 2
