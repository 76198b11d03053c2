"""The calls that `lookback build` compiles and the tests pin. See precompile/build.py."""

from typing import Any

import numpy as np

from ..dtypes import BOOL, INTEGERS
from .mesh import MeshAdjacency
from .rotation import quat_between_vectors


def _geometry(array: Any, dtype: np.dtype, n: int) -> None:
    if dtype in INTEGERS:
        MeshAdjacency(array(dtype, n // 3, 3))
    elif dtype != BOOL and n < 3:
        quat_between_vectors(array(dtype, n, 3), array(dtype, n, 3))
        quat_between_vectors(array(dtype, n, 3), (0, 0, 1))


CALLS = {"geometry": _geometry}
