"""quat_between_vectors in NumPy."""

import numpy as np

# Below this square of the sine, what is left of a + b is rounding, and gives no axis.
_OPPOSITE = 1e-28


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(-1, keepdims=True)


def _direction(vectors: np.ndarray) -> np.ndarray:
    """Scaled first, so that squares neither overflow nor vanish. Zero stays zero."""
    vectors = vectors.astype(np.float64)
    largest = np.abs(vectors).max(-1, keepdims=True)
    vectors /= largest
    return np.where(largest == 0, 0, vectors / np.sqrt(_dot(vectors, vectors)))


def rotations_on_host(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    with np.errstate(all="ignore"):
        a, b = np.broadcast_arrays(_direction(a), _direction(b))
        # These equal a x b and 1 + a . b, but keep their digits where a and b nearly cancel.
        total = a + b
        axis, w = np.cross(a, total), _dot(total, total) / 2

        x, y, z = np.moveaxis(a, -1, 0)
        across = np.where(abs(x) > abs(z), [-y, x, 0 * x], [0 * x, -z, y])
        opposite = (w < 1) & (_dot(axis, axis) < _OPPOSITE)
        axis = np.where(opposite, np.moveaxis(across, 0, -1), axis)
        turn = np.concatenate([axis, np.where(opposite, 0, w)], -1)
        turn = np.where(_dot(a, a) * _dot(b, b) == 0, [0, 0, 0, 1], turn)
        out[...] = turn / np.sqrt(_dot(turn, turn))
