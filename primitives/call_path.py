"""The one path that every call of a primitive takes, on a GPU or on the host.

A call's checks and its plan depend only on its options and the layouts of its arrays, so both are
cached. Only overlap depends on addresses, and it is checked every time.
"""

import enum
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from . import arguments as check
from .errors import ArgumentValueError
from .known_calls import KnownCalls, Result, Results
from .runtime.counts import Count, CountIs, Fit, size_class
from .runtime.device import Device
from .runtime.faults import Faults, is_alarmed
from .runtime.host import Routine
from .runtime.launch import Plan, new_array, raise_earlier_faults
from .runtime.layout import Layout
from .runtime.torch_tensors import require_no_gradient, write_noter
from .runtime.views import View, view_of

_paths: list["CallPath"] = []


class Role(enum.Flag):
    """What a primitive does with one of its arrays."""

    READ = 0
    WRITTEN = enum.auto()  # so it must be writable, and may overlap no other
    OPTIONAL = enum.auto()  # it may be None
    IN_PLACE = enum.auto()  # the last array may be the very same view as the first
    FITTED = enum.auto()  # the first array and the others may have any shapes that a `fit` allows


class Counted(NamedTuple):
    """A primitive's first option, if that is a count which may also be an array."""

    name: str
    # The greatest count that arrays of these layouts allow.
    most: Callable[..., int] = lambda first, *others: first.elements
    # Integer counts up to this share the plan of their size class. The work on a larger one takes
    # longer than planning it.
    largest_class: int = 2**26
    # Stands in for `most` where an integer counts along an axis, and is 0 if that is to have a plan
    # of its own. It takes the count, the axis (the next option) and the first layout.
    along: Callable[[int, int, Layout], int] | None = None


class Prepared(NamedTuple):
    """A call that has passed its checks. A routine takes NumPy arrays, or None, in their order."""

    work: Plan | Routine
    result: Layout | None = None  # of the last array, if it is to be allocated when left out
    as_number: bool = False  # that array's one element is returned instead, as the routine does
    # The checks would pass as well if the dense arrays of the first one's shape had another length.
    resizable: bool = False
    faults: Faults | None = None  # what the plan's kernels may report
    # In place of `result`, of the last few arrays. A call returns a list of any that it allocates.
    results: tuple[Layout, ...] = ()
    fit: Fit | None = None  # if the plan serves dense arrays of other lengths as well


class CallPath:
    def __init__(
        self, prepare: Callable[..., Prepared], counted: Counted | None = None, /, **roles: Role
    ) -> None:
        """`roles` names the arrays, in the order of the kernels' `Call::array`.

        `prepare` checks a call and plans it. It takes each array's layout or None, then the
        options, and last, if a role allows it, whether the call is in place.
        """
        self._prepare, self._counted, self._names = prepare, counted, list(roles)
        self._optional = [Role.OPTIONAL in role for role in roles.values()]
        self._written = [i for i, role in enumerate(roles.values()) if Role.WRITTEN in role]
        self._apart = [
            (i, j) for i, j in combinations(range(len(roles)), 2) if {i, j} & {*self._written}
        ]
        self._may_be_in_place = Role.IN_PLACE in roles[self._names[-1]]
        self._prepared = lru_cache(1024)(self._check_and_prepare)
        fitted = Role.FITTED in roles[self._names[0]]
        self._known = KnownCalls(self._written, self._run_plain, fitted=fitted)
        self._known_counts = KnownCalls(self._written, self._run_with_count, counted=True)
        #: Takes a tuple of options and the arrays. Returns the last array, or what stands for it.
        self.run = self._known.run
        _paths.append(self)

    def run_counted(
        self, count: Any, options: tuple[Hashable, ...], *arrays: Any, flat: bool = True
    ) -> Any:
        """With a count before the options: None, an integer, or an array of one.

        `prepare` is given a `Count` where the kernels are to find it themselves: in an array on a
        GPU, or at launch, so that one plan serves many integers. Only a `flat` call takes an
        array.
        """
        if type(count) is int:
            return self._known_counts.run((count,) + options, *arrays)
        if count is None:
            return self.run((count, *options), *arrays)
        if isinstance(count, np.integer):
            return self.run_counted(int(count), options, *arrays, flat=flat)
        assert self._counted
        name, views = self._counted.name, self._views(arrays)
        source = check.count_array(count, name, views[0].layout, self._names[0], flat)
        if source is None:
            return self.run_counted(check.integer(count, name), options, *arrays, flat=flat)
        for index in self._written:
            if views[index] and source.overlaps(views[index]):
                raise _overlap(name, self._names[index])
        most = self._most(views)
        if source.layout.device is None:
            return self.run((min(max(source.array.item(), 0), most), *options), *arrays)
        count = Count(most, CountIs(source.layout.dtype.itemsize))
        return self._run((count, *options), arrays, views, source)

    def _most(self, views: list[Any]) -> int:
        assert self._counted
        return self._counted.most(*[view and view.layout for view in views])

    def _run_plain(self, options: tuple[Any, ...], arrays: Sequence[Any]) -> Any:
        return self._run(options, arrays, self._views(arrays), known=self._known)

    def _run_with_count(self, options: tuple[Any, ...], arrays: Sequence[Any]) -> Any:
        """Which plan a count gets depends on it and the layouts alone, so float results repeat."""
        assert self._counted
        views, count, planned = self._views(arrays), options[0], 0
        if views[0].layout.device and count < self._counted.largest_class:
            if (along := self._counted.along) and options[1] is not None:
                most = along(count, options[1], views[0].layout)
            else:
                most = self._most(views)
            planned = min(size_class(count), most)
        planned *= count < planned  # one out of range is left for `prepare` to refuse
        return self._run(options, arrays, views, known=self._known_counts, planned=planned)

    def _views(self, arrays: Sequence[Any]) -> list[Any]:
        views = []
        for index, array in enumerate(arrays):
            absent = array is None and self._optional[index]
            views.append(None if absent else view_of(array, self._names[index]))
        return views

    def _run(
        self,
        options: tuple[Any, ...],
        arrays: Sequence[Any],
        views: list[Any],
        *count: View,
        known: KnownCalls | None = None,
        planned: int = 0,
    ) -> Any:
        """With `planned`, the plan is for that many, and the count is passed at launch."""
        if is_alarmed():
            raise_earlier_faults(views)
        layouts, apart, shared = [view and view.layout for view in views], self._apart, []
        for i, j in apart:
            if views[i] and views[j] and views[j].overlaps(views[i]):
                shared.append((i, j))
        ends = 0, len(views) - 1
        in_place = ends in shared and self._may_be_in_place and views[-1].same_elements(views[0])
        work: Any
        asked = (Count(planned, CountIs.AT_LAUNCH), *options[1:]) if planned else options
        prepared = self._prepared(asked, in_place, *layouts)
        work, layout, as_number, resizable, _, results, fit = prepared
        if planned:
            work = work.counting(options[0])
        elif resizable and known is self._known and work.count:
            planned = size_class(work.count)
        elif fit and (fitted := fit(*[each and each.shape for each in layouts])):
            planned = size_class(fitted[0]) + 1
        if in_place:
            shared.remove(ends)
            apart = [pair for pair in apart if pair != ends]
        for i, j in shared:
            raise _overlap(self._names[j], self._names[i], self._may_be_in_place and (i, j) == ends)
        tensors = [i for i in self._written if views[i] and views[i].tensor is not None]
        for index in tensors:
            require_no_gradient(views[index].tensor, self._names[index])
        for index in tensors:
            write_noter()(views[index].tensor)

        result, on_gpu = arrays[-1], isinstance(work, Plan)
        missing = Result(layout, as_number) if result is None and layout else None
        several = Results.left_out(results, arrays)
        if known and (on_gpu or not in_place):  # a known call on the host cannot tell in place
            known.remember(work, options, arrays, layouts, apart, planned, several or missing, fit)
        if several:
            result = []
            for index, each in several.layouts:
                array, views[index] = new_array(each, *views)
                result.append(array)
        elif missing and not as_number:
            result, views[-1] = new_array(missing.layout, *views, *count)
        elif missing and on_gpu:
            return work.run_for_host(layout, self._names[-1], *views[:-1], after=count)[0]
        if on_gpu:
            work.run(*views, *count)
            return result
        number = work(*[view and view.array for view in views])
        return number if result is None else result

    def _check_and_prepare(
        self, options: tuple[Any, ...], in_place: bool, *layouts: Layout | None
    ) -> Prepared:
        check.require_one_device(**dict(zip(self._names, layouts, strict=True)))
        for index in self._written:
            if layout := layouts[index]:
                check.require_writable(layout, self._names[index])
        prepared = self._prepare(*layouts, *options, *[in_place] * self._may_be_in_place)
        work, faults = prepared.work, prepared.faults
        if faults and isinstance(work, Plan):
            return prepared._replace(work=work.reporting(faults))
        return prepared

    def forget(self) -> None:
        self._prepared.cache_clear()
        self._known.forget()
        self._known_counts.forget()


def _overlap(name: str, other: str, may_be_same: bool = False) -> Exception:
    same_view = "be the very same view or " * may_be_same
    return ArgumentValueError(
        f"{name} overlaps {other}, but must {same_view}have memory of its own"
    )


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
