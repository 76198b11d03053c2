"""The calls whose kernels `lookback build` compiles. ahead/build.py says how they are used."""

from typing import Any

import numpy as np

from . import copy_dense_volume_to_nano_vdb_f as copy_f
from . import copy_dense_volume_to_nano_vdb_i as copy_i
from . import copy_dense_volume_to_nano_vdb_v as copy_v
from . import volume_from_dense

_COPIES = {"float32": [(copy_f, ()), (copy_v, (3,))], "int32": [(copy_i, ())]}


def _volumes(array: Any, dtype: np.dtype, n: int) -> None:
    if n in (7, 8):  # only the alignment of the rows changes a build
        for copy, components in _COPIES.get(dtype.name, []):
            values = array(dtype, 8, 8, n, *components)
            copy(volume_from_dense(values), values)


CALLS = {"volume": _volumes}
