"""The calls that `lookback build` compiles and the tests pin. See precompile/build.py."""

from typing import Any

import numpy as np

from . import copy_dense_volume_to_nano_vdb_f as copy_f
from . import copy_dense_volume_to_nano_vdb_i as copy_i
from . import copy_dense_volume_to_nano_vdb_v as copy_v
from . import volume_from_dense


def _volumes(array: Any, dtype: np.dtype, n: int) -> None:
    if n not in (7, 8):  # only the alignment of the rows changes a build
        return
    scalars, vectors = array(dtype, 8, 8, n), array(dtype, 8, 8, n, 3)
    if dtype == "int32":
        copy_i(volume_from_dense(scalars), scalars)
    elif dtype == "float32":
        copy_f(volume_from_dense(scalars), scalars)
        copy_v(volume_from_dense(vectors), vectors)


CALLS = {"volume": _volumes}
