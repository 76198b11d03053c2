"""top_k in NumPy."""

import numpy as np

from ..sort.host import ordered_bits
from ..sort.key_order import KeyOrder

# Leaving out the worst first pays only if it leaves out enough of many elements, in long rows.
_MANY, _LONG, _KEPT_SHARE = 4096, 16, 0.6
_FEW = 256  # numbers, up to which a stable sort is quicker than making keys of them


@np.errstate(invalid="ignore")
def top_k_on_host(
    order: KeyOrder, largest: bool, values: np.ndarray, out_values: np.ndarray, indices: np.ndarray
) -> None:
    """In `order`, the best come first."""
    if not indices.size:
        return
    length, k = values.shape[-1], indices.shape[-1]
    if values.size == length:
        row = values if values.ndim == 1 else values.reshape(-1)
        indices[...] = found = _best_of_row(row, k, largest, order)
        out_values[...] = row[found]
        return
    rows, mask = values.reshape(-1, length), None
    bits = rows.view(f"u{rows.itemsize}")
    if rows.size > _MANY and length > _LONG and k < _KEPT_SHARE * length:
        mask = _reach_kth(*_comparable(rows, largest, order), k)
    if mask is not None and np.count_nonzero(mask) < _KEPT_SHARE * mask.size:
        found = _least_in(mask, bits, k, order)
    else:
        found = _least(ordered_bits(bits, order), k)
    indices[...] = found.reshape(indices.shape)
    out_values[...] = _take(rows, found).reshape(indices.shape)


def _comparable(values: np.ndarray, largest: bool, order: KeyOrder) -> tuple[np.ndarray, bool]:
    """Numbers in place of the values, and whether their largest are the best."""
    if order.infinity and values.itemsize == 2:  # which NumPy is slow to compare
        return ordered_bits(values.view(np.uint16), order), False
    return values, largest


def _best_of_row(row: np.ndarray, k: int, largest: bool, order: KeyOrder) -> np.ndarray:
    """One row takes far fewer calls, since no ties make it differ from another."""
    numbers, largest = _comparable(row, largest, order)
    (kept,) = _reach_kth(numbers, largest, k).nonzero()
    if kept.size > _FEW:
        keys = ordered_bits(row[kept].view(f"u{row.itemsize}"), order)
        return kept[_least(keys[None], k)[0]]
    if largest:  # backwards, so that the first of equals comes last in the sort
        kept = kept[::-1]
    ranked = numbers[kept].argsort(kind="stable")
    return kept[ranked[: -k - 1 : -1] if largest else ranked[:k]]


def _take(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return rows.take(positions + np.arange(0, rows.size, rows.shape[1])[:, None])


def _least(keys: np.ndarray, k: int) -> np.ndarray:
    """The first k of each row's stable argsort. Sorting keys joined to positions is far quicker."""
    length = keys.shape[1]
    if keys.itemsize < 8:
        joined, positions = keys.astype(np.int64), np.arange(length)
    else:  # their ranks are narrow enough
        positions = keys.argsort()
        keys = _take(keys, positions)
        rises = keys[:, 1:] != keys[:, :-1]
        if rises[:, :k].all():
            return positions[:, :k]
        joined = np.zeros_like(positions)
        rises.cumsum(1, out=joined[:, 1:])
    joined <<= 31
    joined |= positions
    if length > max(2 * k, _LONG):
        joined.partition(k - 1)
        joined = joined[:, :k]
    joined.sort()
    return joined[:, :k] & 2**31 - 1


def _reach_kth(rows: np.ndarray, largest: bool, k: int) -> np.ndarray:
    """A mask of all that is no worse than its row's k-th best. Any doubt about a NaN keeps it."""
    place, parted = -k if largest else k - 1, rows.copy()
    parted.partition(place)
    kth = parted[..., place, None]
    worse = rows < kth if largest else rows > kth
    return np.logical_not(worse, out=worse)


def _least_in(mask: np.ndarray, bits: np.ndarray, k: int, order: KeyOrder) -> np.ndarray:
    """As `_least`, where `mask` is known to hold each row's k best."""
    kept, firsts = np.flatnonzero(mask), np.arange(0, bits.size + 1, bits.shape[1])
    keys, starts = ordered_bits(bits.take(kept), order), kept.searchsorted(firsts)
    counts = starts[1:] - starts[:-1]
    # Ties make some rows' lists longer. The others are filled up with keys that sort last.
    lists = np.full((len(bits), counts.max()), order.range, keys.dtype)
    lists[np.arange(lists.shape[1]) < counts[:, None]] = keys
    return kept.take(starts[:-1, None] + _least(lists, k)) - firsts[:-1, None]
