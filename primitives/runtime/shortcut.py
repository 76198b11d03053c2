"""Repeats a call on two CuPy arrays without describing or checking them again.

On small arrays that work costs more than the launch itself. A call with the same layouts and
options as an earlier one passes the same checks, unless its arrays overlap.
"""

from collections.abc import Hashable
from typing import Any

from .cuda import devices
from .launch import Plan
from .layout import VECTOR_BYTES
from .views import View

_MOST_KEPT = 1024


class Shortcuts:
    def __init__(self) -> None:
        self._kind: Any = None
        self._known: dict[Hashable, tuple[Plan, int, int]] = {}

    def run(self, options: Hashable, plan: Plan, first: View, second: View) -> None:
        """Runs a call that has passed its checks, and remembers it."""
        plan.run(first, second)
        a, b = first.layout, second.layout
        same = first.ptr == second.ptr
        if first.library == second.library == "cupy" and a.size and b.size:
            if len(self._known) >= _MOST_KEPT:
                self._known.clear()
            self._kind = type(first.array)
            parts = (part for x in (a, b) for part in (x.dtype, x.shape, x.strides, x.phase))
            key = (options, *parts, same, a.device)
            # The distances between the two addresses at which their spans meet.
            self._known[key] = (plan, 0, 0) if same else (plan, a.low - b.high, a.high - b.low)

    def repeat(self, options: Hashable, a: Any, b: Any) -> bool:
        """Runs the call if it is a known one, and says whether it was."""
        if not type(a) is type(b) is self._kind:
            return False
        in_a, in_b = a.data, b.data
        at_a, at_b, index = in_a.ptr, in_b.ptr, in_a.device_id
        device = devices.get(index)
        known = self._known.get((
            options, a.dtype, a.shape, a.strides, at_a % VECTOR_BYTES,
            b.dtype, b.shape, b.strides, at_b % VECTOR_BYTES, at_a == at_b, device,
        ))  # fmt: skip
        if known is None or index != in_b.device_id:
            return False
        plan, low, high = known
        if low < at_b - at_a < high or not plan.device.is_current():
            return False
        plan.queue(plan.device.current_stream(), [at_a, at_b, 0, 0, 0])
        return True
