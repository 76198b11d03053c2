"""Run-length encoding in NumPy."""

import numpy as np

from ..runtime.host import leading, write_leading


def encode_on_host(
    count: int,
    values: np.ndarray,
    run_values: np.ndarray,
    run_lengths: np.ndarray,
    run_count: np.ndarray | None,
) -> int:
    runs = _encode(leading(values, count), run_values, run_lengths) if count else 0
    if run_count is not None:
        run_count[...] = runs
    return runs


@np.errstate(invalid="ignore")
def _encode(flat: np.ndarray, run_values: np.ndarray, run_lengths: np.ndarray) -> int:
    # The end counts as one more head, so that every length is a difference.
    is_head = np.empty(flat.size + 1, bool)
    is_head[0] = is_head[-1] = True
    np.not_equal(flat[1:], flat[:-1], is_head[1:-1])
    (heads,) = is_head.nonzero()
    write_leading(run_values, flat[heads[:-1]])
    write_leading(run_lengths, heads[1:] - heads[:-1])
    return len(heads) - 1
