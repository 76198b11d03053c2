"""Selection in NumPy."""

import numpy as np

from ..runtime.host import leading, write_leading

# A mask copies each stretch of kept values at once. Unless those are long, positions are quicker.
_NEARLY_ALL = 0.95


@np.errstate(invalid="ignore")
def select_on_host(
    count: int, values: np.ndarray, flags: np.ndarray, out: np.ndarray, out_count: np.ndarray | None
) -> int:
    mask, flat = leading(flags, count).astype(bool, copy=False), leading(values, count)
    by_mask = np.count_nonzero(mask) > _NEARLY_ALL * count
    kept = flat[mask] if by_mask else flat[mask.nonzero()]
    write_leading(out, kept)
    if out_count is not None:
        out_count[...] = kept.size
    return kept.size
