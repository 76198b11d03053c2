"""The sorts in NumPy."""

import numpy as np

from ..errors import ArgumentValueError
from ..key_order import KeyOrder


def _ordered(keys: np.ndarray, order: KeyOrder) -> np.ndarray:
    """Unsigned integers that sort as the keys should."""
    bits = keys.view(f"u{keys.itemsize}")
    unsigned, top = bits.dtype.type, 2 ** (8 * keys.itemsize) - 1
    if order.infinity:
        middle = unsigned(top // 2 + 1)
        is_nan = bits & unsigned(top // 2) > order.infinity
        bits = np.where(bits > middle, ~bits, bits | middle)
        bits[is_nan] = top
    if order.flip:
        bits = bits ^ unsigned(order.flip)
    return bits if order.range == top else bits & unsigned(order.range)


def _rows(
    keys: np.ndarray, values: np.ndarray | None, count: int, value_bytes: int
) -> list[np.ndarray]:
    """Both as flat unsigned integers, which move without their bits being looked at."""
    rows = [keys.reshape(-1).view(f"u{keys.itemsize}")[:count]]
    if values is not None:
        rows.append(values.reshape(-1).view(f"u{value_bytes}")[:count])
    return rows


def sort_on_host(
    keys: np.ndarray, values: np.ndarray | None, pairs: tuple[int, int], order: KeyOrder
) -> None:
    """`pairs` is their number and the size of a value."""
    rows = _rows(keys, values, *pairs)
    source = np.argsort(_ordered(rows[0], order), kind="stable")
    for row in rows:
        row[:] = row[source]


def sort_segments_on_host(
    keys: np.ndarray,
    values: np.ndarray | None,
    pairs: tuple[int, int],
    order: KeyOrder,
    starts: np.ndarray,
    ends: np.ndarray,
) -> None:
    count = pairs[0]
    if (bad := np.flatnonzero((starts < 0) | (starts > ends) | (ends > count))).size:
        raise ArgumentValueError(
            f"segment {bad[0]} runs from {starts[bad[0]]} to {ends[bad[0]]}, but "
            f"segment_start_indices and segment_end_indices must have 0 <= start <= end <= {count}"
        )
    # Cut at every bound. Overlapping segments thus fall into pieces, and no pair is lost.
    used = starts < ends
    starts, ends = starts[used], ends[used]
    opened, closed = (np.bincount(bounds, minlength=count + 1)[:count] for bounds in (starts, ends))
    members = np.flatnonzero(np.cumsum(opened - closed))
    pieces = np.cumsum(opened + closed > 0, dtype=np.uint64)[members]

    rows = _rows(keys, values, *pairs)
    ordered = _ordered(rows[0][members], order)
    if ordered.itemsize < 8:
        source = members[np.argsort(pieces << np.uint64(32) | ordered, kind="stable")]
    else:
        source = members[np.lexsort((ordered, pieces))]
    for row in rows:
        row[members] = row[source]
