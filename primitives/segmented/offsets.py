"""What can be wrong with offsets, on a GPU or on the host."""

import numpy as np

from ..runtime.faults import Cause, Faults

_OUT_OF_RANGE, _FALLING = range(2)  # as in offsets.cuh
_CAUSES = (
    Cause("offsets[{0}] is {1}, but must be from 0 to {2}, the size of values"),
    Cause("offsets[{0}] is {1}, but must not be less than the {2} before it"),
)
REDUCE_FAULTS, SCAN_FAULTS = Faults("segmented_reduce", _CAUSES), Faults("segmented_scan", _CAUSES)


def check_offsets(offsets: np.ndarray, size: int, faults: Faults) -> np.ndarray:
    """Returns the numbers of the empty segments."""
    starts, ends = offsets[:-1], offsets[1:]
    (empty,) = (ends <= starts).nonzero()
    in_range = offsets.item(0) >= 0 and offsets.item(-1) <= size
    if in_range and not (empty.size and (ends < starts).any()):
        return empty
    outside = (offsets < 0) | (offsets > size)
    i = np.argmax(outside | np.append(False, ends < starts))
    if outside[i]:
        raise faults.error(_OUT_OF_RANGE, i, offsets[i], size)
    raise faults.error(_FALLING, i, offsets[i], offsets[i - 1])
