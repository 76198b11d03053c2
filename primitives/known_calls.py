"""Recognises a call that is like an earlier one from its arrays' attributes alone.

On small arrays, making views and checking them costs more than the work. A call with the same
options and layouts as an earlier one passes the same checks, unless its arrays overlap.
"""

import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy import may_share_memory, ndarray

from .runtime.counts import Fit, size_class
from .runtime.cuda import devices
from .runtime.device import Device, Launcher
from .runtime.faults import alarms
from .runtime.host import Routine, allocator
from .runtime.launch import Plan, host_result, wait_for_result
from .runtime.layout import VECTOR_BYTES, Layout
from .runtime.torch_tensors import stream_finder, write_noter

_MOST_KEPT = 1024

Pairs = list[tuple[int, int]]
# A key for the call, the arrays' addresses, their GPU and the length of a flat first array. The key
# leaves that length out, wherever it occurs. It grows by nesting, which is quicker than joining.
# For a call that is `fitted`, it leaves out all the shapes, which take the place of the length.
Description = tuple[Hashable, list[int], int, Any]
Describe = Callable[[Any, Sequence[Any], bool], Description]
_NO_DESCRIPTION: Description = None, [], 0, 0


def _describe_cupy(key: Any, arrays: Sequence[Any], fitted: bool) -> Description:
    a, b = arrays[0], arrays[-1]
    kind, first = type(a), a.shape
    n = first[0] if len(first) == 1 else 0
    # The commonest call. A loop costs a tenth more.
    if len(arrays) == 2 and type(b) is kind and not fitted:
        in_a, in_b, shape = a.data, b.data, b.shape
        at_a, at_b, gpu = in_a.ptr, in_b.ptr, in_b.device_id
        return (
            key, a.dtype, not n and first, a.strides, at_a % VECTOR_BYTES,
            b.dtype, shape == first or shape, b.strides, at_b % VECTOR_BYTES,
            at_a == at_b, in_a.device_id, gpu,
        ), [at_a, at_b], gpu, n  # fmt: skip
    addresses, shapes = [], []
    for array in arrays:
        if type(array) is kind:
            data, shape = array.data, array.shape
            addresses.append(address := data.ptr)
            phase, gpu = address % VECTOR_BYTES, data.device_id
            key = key, array.dtype, fitted or shape == first or shape, array.strides, phase, gpu
        else:
            addresses.append(0)
            key, shape = (key, type(array)), None
        shapes.append(shape)
    if fitted:
        return (key, addresses[0] == address), addresses, gpu, tuple(shapes)
    return (key, not n and first, addresses[0] == address), addresses, gpu, n


def _describe_torch(key: Any, arrays: Sequence[Any], fitted: bool) -> Description:
    a, b = arrays[0], arrays[-1]
    try:
        kind, first = type(a), a.shape
        n = first[0] if len(first) == 1 else 0
        if len(arrays) == 2 and type(b) is kind and not fitted:
            at_a, at_b, gpu, shape = a.data_ptr(), b.data_ptr(), b.get_device(), b.shape
            together = at_a and at_b and a.is_cuda and b.is_cuda and a.get_device() == gpu
            if not together or a.is_neg() or b.is_neg():
                return _NO_DESCRIPTION
            return (
                key, a.dtype, not n and first, a.stride(), at_a % VECTOR_BYTES,
                b.dtype, shape == first or shape, b.stride(), at_b % VECTOR_BYTES,
                at_a == at_b, gpu,
            ), [at_a, at_b], gpu, n  # fmt: skip
        addresses, shapes = [], []
        for array in arrays:
            if array is None:
                addresses.append(0)
                key, shape = (key, None), None
            elif type(array) is kind and array.is_cuda and not array.is_neg():
                addresses.append(address := array.data_ptr())
                shape, gpu = array.shape, array.get_device()
                key = key, array.dtype, fitted or shape == first or shape, array.stride(), gpu
                key = key, address % VECTOR_BYTES, not address
            else:
                return _NO_DESCRIPTION
            shapes.append(shape)
    except RuntimeError:  # it has no address or no strides, which its view will explain
        return _NO_DESCRIPTION
    if fitted:
        return (key, addresses[0] == address), addresses, gpu, tuple(shapes)
    return (key, not n and first, addresses[0] == address), addresses, gpu, n


def _describe_numpy(key: Any, arrays: Sequence[Any]) -> Hashable:
    for array in arrays:
        if type(array) is ndarray:
            key = key, array.dtype, array.shape, array.strides, array.flags.writeable
        else:
            key = key, type(array)
    return key


def _describer(kind: type) -> Describe | None:
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if cupy and kind is cupy.ndarray:
        return _describe_cupy
    return _describe_torch if torch and kind is torch.Tensor else None


_describers: dict[type, Describe] = {}  # for the kinds of array that have been remembered


class Result(NamedTuple):
    """A last array that the caller has left out."""

    layout: Layout
    as_number: bool
    resized: bool = False  # it has the shape that the call gives

    def make(self, plan: Plan, stream: int, addresses: list[int], place: int, shape: Any) -> Any:
        """Runs the plan into it, on a stream that is CuPy's current one and is not captured."""
        layout, device = self.layout, plan.device
        if self.as_number:
            buffer, addresses[place] = host_result(device, layout)
            plan.queue(stream, addresses)
            wait_for_result(device, stream)
            return buffer.copy()[0]
        shape = shape if self.resized else layout.shape
        array, addresses[place] = device.empty(shape, layout.strides, layout.dtype, stream)
        plan.queue(stream, addresses)
        return array


class Results(NamedTuple):
    """Those that the caller has left out, where a call has several."""

    layouts: list[tuple[int, Layout]]  # each with its place among the arrays
    resized: bool = False

    @classmethod
    def left_out(cls, results: Sequence[Layout], arrays: Sequence[Any]) -> "Results | None":
        places = enumerate(results, len(arrays) - len(results))
        layouts = [(place, layout) for place, layout in places if arrays[place] is None]
        return cls(layouts) if layouts else None

    def make(self, plan: Plan, stream: int, addresses: list[int], place: int, shape: Any) -> Any:
        """As `Result.make`, but returns a list."""
        made, empty = [], plan.device.empty
        for at, layout in self.layouts:
            shape = shape if self.resized else layout.shape
            array, addresses[at] = empty(shape, layout.strides, layout.dtype, stream)
            made.append(array)
        plan.queue(stream, addresses)
        return made


# Every call reads the classes below, and slots are quicker to read than a named tuple's fields.


@dataclass(slots=True)
class _Apart:
    """Two of a call's arrays, by their places, that must not overlap."""

    first: int
    second: int
    # They can overlap only if the second starts more than `low` and less than `high` bytes later.
    low: int
    high: int
    overlaps: Callable[[int, Any], bool]  # the exact test, given that gap and the length or shapes

    @classmethod
    def of(cls, i: int, j: int, at: dict[int, Layout], resized: list[int], most: int) -> "_Apart":
        """The arrays at the places `resized` are dense, and may have any length up to `most`."""
        a, b = at[i], at[j]
        # An array ends at its length times the first of these, plus the second.
        (a_step, a_end), (b_step, b_end) = (
            (at[x].nbytes // at[x].shape[0], 0) if x in resized else (0, at[x].high) for x in (i, j)
        )
        low, high = a.low - b_end, a_end - b.low

        def overlaps(gap: int, n: Any) -> bool:
            of_a, of_b = (n, n) if type(n) is int else (a_step and n[i][0], b_step and n[j][0])
            return low - of_b * b_step < gap < high + of_a * a_step

        return cls(i, j, low - most * b_step, high + most * a_step, overlaps)


@dataclass(slots=True)
class _HostCall:
    routine: Routine
    apart: Pairs
    returns: bool  # the routine gives the call's result


def _allocating(routine: Routine, result: Result | Results) -> Routine:
    """It makes the results that are left out, and returns them."""
    if isinstance(result, Result):
        empty = allocator(result.layout)

        def with_result(*arrays: Any) -> Any:
            routine(*arrays[:-1], made := empty())
            return made

        return with_result
    allocators = [(place, allocator(layout)) for place, layout in result.layouts]

    def with_results(*arrays: Any) -> Any:
        given, made = list(arrays), []
        for place, empty in allocators:
            given[place] = array = empty()
            made.append(array)
        routine(*given)
        return made

    return with_results


@dataclass(slots=True)
class _GpuCall:
    plan: Plan
    device: Device
    apart: list[_Apart]
    launcher: Launcher | None  # if one launch is all that the call does
    result: Result | Results | None
    find_stream: Callable[[], int]
    planned: int  # if it serves a size class, that is for the sizes below this
    written_tensors: Sequence[int] = ()  # their places, if the arrays are PyTorch's
    note_written: Any = None


@dataclass(slots=True)
class _GpuCalls:
    """Those that differ only in their size, which is their count, length or shapes."""

    by_size: dict[Any, _GpuCall] = field(default_factory=dict)
    by_size_class: dict[Hashable, _GpuCall] = field(default_factory=dict)
    fit: Fit | None = None


class KnownCalls:
    def __init__(
        self,
        written: Sequence[int],
        in_full: Callable[..., Any],
        counted: bool = False,
        fitted: bool = False,
    ) -> None:
        """`in_full` does any other call, given its options and its arrays.

        If `counted`, the first option of every call is an integer count. If `fitted`, a `Fit` tells
        the size of a call with new shapes.
        """
        self._written, self._in_full = written, in_full
        self._counted, self._fitted = counted, fitted
        self._on_host: dict[Hashable, _HostCall] = {}
        self._on_gpu: dict[Hashable, _GpuCalls] = {}
        self._kept = 0

    def run(self, options: tuple[Any, ...], *arrays: Any) -> Any:
        """Returns the last array, or the result that stands for it."""
        for alarm in alarms:
            if alarm[0]:
                return self._in_full(options, arrays)
        kind = type(arrays[0])
        if kind is ndarray:
            if (on_host := self._on_host.get(_describe_numpy(options, arrays))) is None:
                return self._in_full(options, arrays)
            for i, j in on_host.apart:
                if may_share_memory(arrays[i], arrays[j]):
                    return self._in_full(options, arrays)
            result = on_host.routine(*arrays)
            return result if on_host.returns else arrays[-1]

        if not (describe := _describers.get(kind)):
            return self._in_full(options, arrays)
        if self._counted:
            key, addresses, gpu, n = describe(options[1:], arrays, False)
            key, size = (key, n), options[0]
        else:
            key, addresses, gpu, n = describe(options, arrays, self._fitted)
            size = n
        if (alike := self._on_gpu.get(key)) is None:
            return self._in_full(options, arrays)
        shape = None
        if (call := alike.by_size.get(size)) is None:
            if not self._fitted:
                passed, call = size, alike.by_size_class.get(size_class(size))
            elif (fit := alike.fit) and (fitted := fit(*n)):
                size, variant, passed, shape = fitted
                call = alike.by_size_class.get((size_class(size), variant))
            if call is None or size >= call.planned:
                return self._in_full(options, arrays)
            addresses.append(passed)
        for pair in call.apart:
            gap = addresses[pair.second] - addresses[pair.first]
            if pair.low < gap < pair.high and pair.overlaps(gap, n):
                return self._in_full(options, arrays)
        device = call.device
        if not device.is_current() or devices.get(gpu) is not device:
            return self._in_full(options, arrays)
        # Python takes longer to call a field directly, since it looks for a method first.
        find_stream, note_written = call.find_stream, call.note_written
        for index in call.written_tensors:
            if arrays[index].requires_grad:  # whether autograd allows a write may change
                return self._in_full(options, arrays)
            note_written(arrays[index])
        stream = find_stream()
        if launcher := call.launcher:
            launcher(stream, addresses, 0, 0, 0)
        elif not call.result:
            call.plan.queue(stream, addresses)
        elif stream != device.current_stream() or device.is_capturing(stream):
            return self._in_full(options, arrays)
        else:
            return call.result.make(call.plan, stream, addresses, len(arrays) - 1, shape or (n,))
        return arrays[-1]

    def remember(
        self,
        work: Plan | Routine,
        options: tuple[Any, ...],
        arrays: Sequence[Any],
        layouts: Sequence[Layout | None],
        apart: Pairs,
        planned: int,
        result: Result | Results | None,
        fit: Fit | None,
    ) -> None:
        """For a call that has passed its checks. The pairs `apart` must not overlap.

        Unless `planned` is 0, the work would do for any lesser size of the call's class.
        """
        kind, at = type(arrays[0]), {i: layout for i, layout in enumerate(layouts) if layout}
        describe = _describer(kind)
        if not (describe or kind is ndarray) or any(type(arrays[i]) is not kind for i in at):
            return
        pairs = [(i, j) for i, j in apart if i in at and j in at]
        if not isinstance(work, Plan):
            if kind is ndarray:
                if result and not (isinstance(result, Result) and result.as_number):
                    work = _allocating(work, result)
                on_host = _HostCall(work, pairs, bool(result) or arrays[-1] is None)
                self._make_room()
                self._keep(self._on_host, _describe_numpy(options, arrays), on_host)
            return
        if not (describe and all(x.size for x in at.values())):  # an empty array has no address
            return
        key, _, gpu, length = describe(options[self._counted :], arrays, self._fitted)
        if key is None:
            return
        if isinstance(work.count, tuple):  # a program whose sizes never change is spared resizing
            self.remember(work.resized(), options, arrays, layouts, apart, 0, result, None)
            if not planned:
                return
        key, size = ((key, length), options[0]) if self._counted else (key, length)
        resized = []
        if shared := planned and size:
            work = work.counting(None)
        if shared and not self._counted:
            resized = [i for i in at if fit or at[i].shape == (length,)]
            result = result and result._replace(resized=True)
        checks = [_Apart.of(i, j, at, resized, planned) for i, j in pairs]
        device, launcher = work.device, None if result else work.only_launcher
        call = _GpuCall(work, device, checks, launcher, result, device.current_stream, planned)
        if describe is _describe_torch:
            call.find_stream, call.note_written = stream_finder(gpu), write_noter()
            call.written_tensors = [i for i in self._written if i in at]
        _describers[kind] = describe
        self._make_room()
        alike = self._on_gpu.get(key) or self._on_gpu.setdefault(key, _GpuCalls())
        if shared:
            alike.fit, of_size = fit, size_class(planned - 1)
            fitted = fit and fit(*length)
            self._keep(alike.by_size_class, (of_size, fitted[1]) if fitted else of_size, call)
        else:
            self._keep(alike.by_size, size, call)

    def _make_room(self) -> None:
        if self._kept >= _MOST_KEPT:
            self.forget()

    def _keep(self, calls: dict[Any, Any], key: Hashable, call: _HostCall | _GpuCall) -> None:
        self._kept += key not in calls
        calls[key] = call

    def forget(self) -> None:
        self._on_host.clear()
        self._on_gpu.clear()
        self._kept = 0
