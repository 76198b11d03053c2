"""The calls whose kernels `lookback build` compiles. ahead/build.py says how they are used."""

from ..dtypes import BOOL
from . import array_inner, array_sum

CALLS = {
    "sum": lambda array, dtype, n: dtype != BOOL and array_sum(array(dtype, n)),
    "inner": lambda array, dtype, n: dtype != BOOL and array_inner(*[array(dtype, n)] * 2),
}
ALONG_AXES = {
    "sum": lambda matrix, axis: array_sum(matrix, axis=axis),
    "inner": lambda matrix, axis: array_inner(matrix, matrix, axis=axis),
}
