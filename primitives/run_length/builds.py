"""The calls that `lookback build` compiles and the tests pin. See precompile/build.py."""

from typing import Any

import numpy as np

from . import runlength_encode


def _encode(array: Any, dtype: np.dtype, n: int) -> None:
    runlength_encode(array(dtype, n), array(dtype, n), array("i4", n))


CALLS = {"run-length": _encode}
