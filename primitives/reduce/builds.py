"""The calls that `lookback build` compiles and the tests pin. See precompile/build.py."""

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
