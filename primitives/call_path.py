"""The one path that every call of a primitive takes, on a GPU or on the host.

A call's checks and its plan depend only on its options and the layouts of its arrays, so both are
cached. Only overlap depends on addresses, and it is checked every time.
"""

import enum
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

from numpy import may_share_memory, ndarray

from . import arguments as check
from .errors import ArgumentValueError
from .runtime.cuda import devices
from .runtime.device import Device
from .runtime.host import Routine
from .runtime.launch import Plan, new_array
from .runtime.layout import VECTOR_BYTES, Layout
from .runtime.views import view_of

_MOST_KEPT = 1024
_paths: list["CallPath"] = []


class Role(enum.Flag):
    """What a primitive does with one of its arrays."""

    READ = 0
    WRITTEN = enum.auto()  # so it must be writable, and may overlap no other
    OPTIONAL = enum.auto()  # it may be None
    IN_PLACE = enum.auto()  # the last array may be the very same view as the first


class Prepared(NamedTuple):
    """A call that has passed its checks. A routine takes NumPy arrays, or None, in their order."""

    work: Plan | Routine
    result: Layout | None = None  # of the last array, if it is to be allocated when left out
    as_number: bool = False  # that array's one element is returned instead, as the routine does


class CallPath:
    def __init__(self, prepare: Callable[..., Prepared], **roles: Role) -> None:
        """`roles` names the arrays, in the order of the kernels' `Call::array`.

        `prepare` checks a call and plans it. It takes each array's layout or None, then the
        options, and last, if a role allows it, whether the call is in place.
        """
        self._prepare, self._names, self._roles = prepare, list(roles), list(roles.values())
        self._may_be_in_place = Role.IN_PLACE in self._roles[-1]
        self._apart = [
            (i, j)
            for i, j in combinations(range(len(roles)), 2)
            if Role.WRITTEN in self._roles[i] | self._roles[j]
        ]
        self._optional = [Role.OPTIONAL in role for role in self._roles]
        self._prepared = lru_cache(_MOST_KEPT)(self._check_and_prepare)
        self._cupy_array: type | None = None
        self._known: dict[Hashable, tuple[Any, ...]] = {}
        _paths.append(self)

    def run(self, options: tuple[Hashable, ...], *arrays: Any) -> Any:
        """Returns the last array, or the result that stands for it.

        On small arrays, making views costs more than the work. So a call on plain CuPy or NumPy
        arrays that is like an earlier one is recognised from their attributes alone.
        """
        kind = type(arrays[0])
        key: Any = options  # grows by nesting, which is quicker than joining tuples
        if kind is self._cupy_array:
            addresses = []
            for array in arrays:
                if type(array) is kind:
                    data = array.data
                    addresses.append(address := data.ptr)
                    phase, gpu = address % VECTOR_BYTES, data.device_id
                    key = key, array.dtype, array.shape, array.strides, phase, gpu
                else:
                    addresses.append(0)
                    key = key, type(array)
            if known := self._known.get(key := (key, addresses[0] == address, devices.get(gpu))):
                plan, device, spans = known
                for i, j, low, high in spans:
                    if low < addresses[j] - addresses[i] < high:
                        break
                else:
                    if device.is_current():
                        plan.queue(device.current_stream(), addresses)
                        return array
        elif kind is ndarray:
            for array in arrays:
                if type(array) is ndarray:
                    key = key, array.dtype, array.shape, array.strides, array.flags.writeable
                else:
                    key = key, type(array)
            if known := self._known.get(key):
                routine, pairs = known
                for i, j in pairs:
                    if may_share_memory(arrays[i], arrays[j]):
                        break
                else:
                    number = routine(*arrays)
                    return number if array is None else array
        else:
            key = None
        return self._run_in_full(options, arrays, key)

    def _run_in_full(self, options: tuple[Any, ...], arrays: Sequence[Any], key: Hashable) -> Any:
        views: list[Any] = []
        layouts: list[Any] = []
        for index, array in enumerate(arrays):
            absent = array is None and self._optional[index]
            view = None if absent else view_of(array, self._names[index])
            views.append(view)
            layouts.append(view and view.layout)
        shared = []
        for i, j in self._apart:
            if views[i] and views[j] and views[j].overlaps(views[i]):
                shared.append((i, j))
        in_place = False
        if self._may_be_in_place:
            in_place = bool(shared) and views[-1].same_elements(views[0])
            options += (in_place,)
        work: Any
        work, layout, as_number = self._prepared(options, *layouts)
        if in_place:
            shared.remove((0, len(views) - 1))
        if shared:
            earlier, later = (self._names[index] for index in shared[0])
            same_view = "be the very same view or " * self._may_be_in_place
            raise ArgumentValueError(
                f"{later} overlaps {earlier}, but must {same_view}have memory of its own"
            )

        result, on_gpu = arrays[-1], isinstance(work, Plan)
        if result is None and layout and not as_number:
            result, views[-1] = new_array(layout, *views)
        elif result is None and layout and on_gpu:
            return work.run_for_host(layout, self._names[-1], *views[:-1])[0]
        elif key is not None:
            self._remember(key, work, arrays, layouts, in_place)
        elif self._cupy_array is None and views[0].library == "cupy":
            self._cupy_array = sys.modules["cupy"].ndarray
        if on_gpu:
            work.run(*views)
            return result
        number = work(*[view and view.array for view in views])
        return number if result is None else result

    def _check_and_prepare(self, options: tuple[Any, ...], *layouts: Layout | None) -> Prepared:
        check.require_one_device(**dict(zip(self._names, layouts, strict=True)))
        for name, role, layout in zip(self._names, self._roles, layouts, strict=True):
            if layout and Role.WRITTEN in role:
                check.require_writable(layout, name)
        return self._prepare(*layouts, *options)

    def _remember(
        self,
        key: Hashable,
        work: Plan | Routine,
        arrays: Sequence[Any],
        layouts: Sequence[Layout | None],
        in_place: bool,
    ) -> None:
        """Lets `run` recognise the call, if its arrays are all of the kind that `key` describes."""
        if any(array is not None and type(array) is not type(arrays[0]) for array in arrays):
            return
        if len(self._known) >= _MOST_KEPT:
            self._known.clear()
        at = {index: layout for index, layout in enumerate(layouts) if layout}
        pairs = [(i, j) for i, j in self._apart if i in at and j in at]
        if not isinstance(work, Plan):
            if not in_place:  # which the key does not tell
                self._known[key] = work, pairs
        elif all(layout.size for layout in at.values()):  # an empty array has no address
            if in_place:
                pairs.remove((0, len(arrays) - 1))
            # The distances between two addresses at which their spans meet.
            spans = [(i, j, at[i].low - at[j].high, at[i].high - at[j].low) for i, j in pairs]
            self._known[key] = work, work.device, spans

    def forget(self) -> None:
        self._prepared.cache_clear()
        self._known.clear()


@contextmanager
def retuned(device: Device, **changes: Any) -> Iterator[None]:
    """Within it, calls on `device` are planned with `Tuning.changed(**changes)`."""

    def use(tuning: Any) -> None:
        device.tuning = tuning
        for path in _paths:
            path.forget()

    usual = device.tuning
    use(usual.changed(**changes))
    try:
        yield
    finally:
        use(usual)
