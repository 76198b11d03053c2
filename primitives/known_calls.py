"""Recognises a call that is like an earlier one from its arrays' attributes alone.

On small arrays, making views and checking them costs more than the work. A call with the same
options and layouts as an earlier one passes the same checks, unless its arrays overlap.
"""

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from numpy import may_share_memory, ndarray

from .runtime.counts import size_class
from .runtime.cuda import devices
from .runtime.host import Routine
from .runtime.launch import Plan, host_result
from .runtime.layout import VECTOR_BYTES, Layout
from .runtime.torch_tensors import current_stream, note_written

_MOST_KEPT = 1024

Pairs = list[tuple[int, int]]
# Gives a key for the call, the arrays' addresses and their GPU. Keys grow by nesting, which is
# quicker than joining tuples. The shape `length`, which is the first array's, is left out.
Describe = Callable[[Any, Sequence[Any], Any], tuple[Hashable, list[int], int]]


def _describe_cupy(key: Any, arrays: Sequence[Any], length: Any) -> tuple[Any, list[int], int]:
    if len(arrays) == 2:  # the commonest call, for which a loop costs a tenth more
        a, b = arrays
        if type(a) is type(b):
            in_a, in_b = a.data, b.data
            at_a, at_b, gpu = in_a.ptr, in_b.ptr, in_b.device_id
            shape = b.shape
            return (
                key, a.dtype, not length and a.shape, a.strides, at_a % VECTOR_BYTES,
                b.dtype, shape == length or shape, b.strides, at_b % VECTOR_BYTES,
                at_a == at_b, in_a.device_id, devices.get(gpu),
            ), [at_a, at_b], gpu  # fmt: skip
    kind, addresses = type(arrays[0]), []
    for array in arrays:
        if type(array) is kind:
            data, shape = array.data, array.shape
            addresses.append(address := data.ptr)
            phase, gpu = address % VECTOR_BYTES, data.device_id
            key = key, array.dtype, length and shape == length or shape, array.strides, phase, gpu
        else:
            addresses.append(0)
            key = key, type(array)
    return (key, addresses[0] == address, devices.get(gpu)), addresses, gpu


def _describe_torch(key: Any, arrays: Sequence[Any], length: Any) -> tuple[Any, list[int], int]:
    kind, addresses = type(arrays[0]), []
    try:
        if len(arrays) == 2 and type(arrays[1]) is kind:
            a, b = arrays
            at_a, at_b, gpu = a.data_ptr(), b.data_ptr(), b.get_device()
            shape = b.shape
            return (
                key, a.dtype, not length and a.shape, a.stride(), at_a % VECTOR_BYTES, not at_a,
                b.dtype, shape == length or shape, b.stride(), at_b % VECTOR_BYTES, not at_b,
                at_a == at_b, a.is_cuda and b.is_cuda and a.get_device() == gpu, devices.get(gpu),
                a.is_neg(), b.is_neg(), a.requires_grad, b.requires_grad,
            ), [at_a, at_b], gpu  # fmt: skip
        for array in arrays:
            if type(array) is kind and array.is_cuda:
                addresses.append(address := array.data_ptr())
                shape, gpu = array.shape, array.get_device()
                key = key, array.dtype, length and shape == length or shape, array.stride(), gpu
                key = key, address % VECTOR_BYTES, not address, array.requires_grad, array.is_neg()
            elif array is None:
                addresses.append(0)
                key = key, None
            else:
                return None, addresses, 0
    except RuntimeError:  # it has no address or no strides, which its view will explain
        return None, addresses, 0
    return (key, addresses[0] == address, devices.get(gpu)), addresses, gpu


def _describe_numpy(key: Any, arrays: Sequence[Any]) -> Hashable:
    for array in arrays:
        if type(array) is ndarray:
            key = key, array.dtype, array.shape, array.strides, array.flags.writeable
        else:
            key = key, type(array)
    return key


class _Describers(dict[type, Describe | None]):
    def __missing__(self, kind: type) -> Describe | None:
        cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
        if cupy and kind is cupy.ndarray:
            return self.setdefault(kind, _describe_cupy)
        return self.setdefault(kind, _describe_torch if torch and kind is torch.Tensor else None)


_describers = _Describers()


class Result(NamedTuple):
    """A last array that the caller has left out."""

    layout: Layout
    as_number: bool
    resized: bool = False  # it has the call's length

    def make(self, plan: Plan, stream: int, addresses: list[int], place: int, length: int) -> Any:
        """Runs the plan into it, on a stream that is CuPy's current one and is not captured."""
        layout, device = self.layout, plan.device
        if self.as_number:
            buffer, addresses[place] = host_result(device, layout)
            plan.queue(stream, addresses)
            device.synchronize(stream)
            return buffer.copy()[0]
        shape = (length,) if self.resized else layout.shape
        array, addresses[place] = device.empty(shape, layout.strides, layout.dtype, stream)
        plan.queue(stream, addresses)
        return array


class KnownCalls:
    def __init__(self, written: Sequence[int], in_full: Callable[..., Any]) -> None:
        """`in_full` does any other call, given its options and its arrays."""
        self._written, self._in_full = written, in_full
        self._known: dict[Hashable, Any] = {}
        self._classes: dict[Hashable, Any] = {}  # the same, for any length in a size class

    def run(self, options: tuple[Hashable, ...], *arrays: Any) -> Any:
        """Returns the last array, or the result that stands for it."""
        kind = type(arrays[0])
        if kind is ndarray:
            if not (known := self._known.get(_describe_numpy(options, arrays))):
                return self._in_full(options, arrays)
            routine, pairs = known
            for i, j in pairs:
                if may_share_memory(arrays[i], arrays[j]):
                    return self._in_full(options, arrays)
            number = routine(*arrays)
            return number if arrays[-1] is None else arrays[-1]

        if not (describe := _describers[kind]):
            return self._in_full(options, arrays)
        known, n = None, 0
        if self._classes and len(shape := arrays[0].shape) == 1:
            most = size_class(n := shape[0])
            if most != n:
                key, addresses, gpu = describe((options, most), arrays, shape)
                if known := self._classes.get(key):
                    addresses.append(n)
        if not known:
            key, addresses, gpu = describe(options, arrays, None)
            if not (known := self._known.get(key)):
                return self._in_full(options, arrays)
        plan, device, meetings, launcher, result = known
        for i, j, low, low_step, high, high_step in meetings:
            if low + n * low_step < addresses[j] - addresses[i] < high + n * high_step:
                return self._in_full(options, arrays)
        if not device.is_current():
            return self._in_full(options, arrays)
        if describe is _describe_cupy:
            stream = device.current_stream()
        else:
            stream = current_stream(gpu)
            for index in self._written:
                if arrays[index] is not None:
                    note_written(arrays[index])
        if launcher:
            launcher(stream, addresses, 0, 0, 0)
        elif not result:
            plan.queue(stream, addresses)
        elif stream != device.current_stream() or device.is_capturing(stream):
            return self._in_full(options, arrays)
        else:
            return result.make(plan, stream, addresses, len(arrays) - 1, n)
        return arrays[-1]

    def remember(
        self,
        work: Plan | Routine,
        options: Hashable,
        arrays: Sequence[Any],
        layouts: Sequence[Layout | None],
        apart: Pairs,
        resizable: bool,
        result: Result | None,
    ) -> None:
        """For a call that has passed its checks. The pairs `apart` must not overlap."""
        kind, at = type(arrays[0]), {i: layout for i, layout in enumerate(layouts) if layout}
        if (kind is not ndarray and not _describers[kind]) or any(
            type(arrays[i]) is not kind for i in at
        ):
            return
        pairs = [(i, j) for i, j in apart if i in at and j in at]
        if kind is ndarray:
            _keep(self._known, _describe_numpy(options, arrays), (work, pairs))
        # An empty array has no address, and whether autograd allows a write may change.
        if not isinstance(work, Plan) or not all(layout.size for layout in at.values()):
            return
        describe = _describers[kind]
        if not describe or any(getattr(arrays[i], "requires_grad", False) for i in self._written):
            return
        shape: Any = at[0].shape
        table = self._known
        if resizable and work.count and len(shape) == 1:
            options, work, table = (
                (options, size_class(shape[0])),
                work.counting(None),
                self._classes,
            )
            result = result and result._replace(resized=not result.as_number)
        else:
            shape = None
        # An array ends this far past its address, plus that far for each element of a new length.
        ends = {
            i: (0, x.dtype.itemsize) if x.shape == shape else (x.high, 0) for i, x in at.items()
        }
        # The distances between two addresses at which their spans meet.
        meetings = [
            (i, j, at[i].low - ends[j][0], -ends[j][1], ends[i][0] - at[j].low, ends[i][1])
            for i, j in pairs
        ]
        entry = work, work.device, meetings, not result and work.only_launcher, result
        _keep(table, describe(options, arrays, shape)[0], entry)

    def forget(self) -> None:
        self._known.clear()
        self._classes.clear()


def _keep(table: dict[Hashable, Any], key: Hashable, entry: Any) -> None:
    if len(table) >= _MOST_KEPT:
        table.clear()
    table[key] = entry
