"""Run-length encoding in NumPy."""

import numpy as np

from .flat import leading, write_leading


def encode_on_host(
    values: np.ndarray, run_values: np.ndarray, run_lengths: np.ndarray, count: int
) -> int:
    if count == 0:
        return 0
    flat = leading(values, count)
    # The end counts as one more head, so that every length is a difference.
    is_head = np.empty(count + 1, bool)
    is_head[0] = is_head[-1] = True
    with np.errstate(invalid="ignore"):
        np.not_equal(flat[1:], flat[:-1], out=is_head[1:-1])
    heads = np.flatnonzero(is_head)
    write_leading(run_values, flat[heads[:-1]])
    write_leading(run_lengths, heads[1:] - heads[:-1])
    return len(heads) - 1
