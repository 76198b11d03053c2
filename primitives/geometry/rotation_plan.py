"""Shapes rotation.cu."""

import numpy as np

from ..runtime.device import Device, Kernel, Launch, Params
from ..runtime.indexing import Axis, divisor, merged
from ..runtime.launch import Plan
from ..runtime.layout import Layout
from ..runtime.shapes import ceil_div

_THREADS = 128

# An array of vectors, or the bytes of one vector's three float64, which travel with the launch.
Operand = Layout | bytes


def plan_rotation(device: Device, a: Operand, b: Operand, out: Layout) -> Plan:
    batch, count = out.shape[:-1], out.size // 4
    if count == 0:
        return Plan(device, [])

    def steps_of(operand: Operand) -> list[int]:
        if isinstance(operand, bytes):
            return [0] * len(batch)
        own = zip(operand.shape[:-1], operand.steps, strict=False)
        steps = [step * (size > 1) for size, step in own]
        return [0] * (len(batch) - len(steps)) + steps

    steps = zip(steps_of(a), steps_of(b), strict=True)
    walk = merged(map(Axis, batch, steps)) or [Axis(1, (0, 0))]

    def words_of(index: int, operand: Operand) -> list[int]:
        words = [word for axis in walk[::-1] for word in (*divisor(axis.size), axis.steps[index])]
        if isinstance(operand, bytes):
            return [*words, 0, True, *np.frombuffer(operand, np.uint64).tolist()]
        return [*words, operand.steps[-1], False, 0, 0, 0]

    params: Params = {"count": count, "a": words_of(0, a), "b": words_of(1, b)}
    in_a, in_b = (out.dtype if isinstance(each, bytes) else each.dtype for each in (a, b))
    kernel = Kernel.of("rotation", A=in_a, B=in_b, Out=out.dtype, THREADS=_THREADS, RANK=len(walk))
    return Plan(device, [Launch(kernel, ceil_div(count, _THREADS), _THREADS, params)])
