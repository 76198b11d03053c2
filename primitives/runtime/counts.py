"""Plans that serve many sizes: those of one size class, or any count that lies on the device."""

import enum
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import NamedTuple

from .device import Device, Sizes
from .launch import Plan
from .tuning import Tuning

# Larger arrays get a plan for their exact size, so that their last wave of tiles is full.
LARGEST_CLASS = 2**20

#: The size whose class decides the plan, which of that class's plans it is, the launches' `Sizes`
#: and the results' shape. No array may be longer than that size.
Fitted = tuple[int, int, Sizes, tuple[int, ...]]
#: It is given the shape of each of a call's arrays, or None for one that is left out. It returns
#: None for shapes that have to be checked in full.
Fit = Callable[..., Fitted | None]


class CountIs(enum.IntEnum):
    """Where a kernel finds its count: the trait COUNT of include/core/count.cuh."""

    FIXED = 0  # in its `Params`
    AT_LAUNCH = 1  # in the place after its last array
    INT32 = 4  # in one more array
    INT64 = 8


class Count(NamedTuple):
    most: int
    where: CountIs = CountIs.FIXED

    @property
    def is_on_device(self) -> bool:
        return self.where in (CountIs.INT32, CountIs.INT64)


def size_class(size: int) -> int:
    """The size that is planned for: the least from `size` up with three significant bits.

    A large one keeps five, since its blocks that have nothing to do would show.
    """
    if size <= 8:
        return size
    low = (1 << size.bit_length() - (3 if size < LARGEST_CLASS else 5)) - 1
    return size + low & ~low


def plan_by_class(
    planner: Callable[..., Plan], device: Device, count: Count, *arguments: Hashable
) -> Plan:
    """`planner(device, count, *arguments)`, shared among the sizes of a class.

    Which plan a size gets depends on that size alone, so float results repeat.
    """
    if count.where == CountIs.AT_LAUNCH:
        return class_plan(planner, device, count.most, *arguments)
    if count.where or not count.most < (most := size_class(count.most)) <= LARGEST_CLASS:
        return planner(device, count, *arguments)
    return class_plan(planner, device, most, *arguments).counting(count.most)


def class_plan(
    planner: Callable[..., Plan], device: Device, most: int, *arguments: Hashable
) -> Plan:
    """For the sizes up to `most`, of which each call passes its own. It is planned once."""
    return _class_plan(planner, device, device.tuning, most, *arguments)


@lru_cache(maxsize=1024)
def _class_plan(
    planner: Callable[..., Plan], device: Device, tuning: Tuning, most: int, *arguments: Hashable
) -> Plan:
    return planner(device, Count(most, CountIs.AT_LAUNCH), *arguments)
