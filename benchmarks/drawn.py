"""Cases drawn from a seed, so that nobody tunes for them. To judge tuning, change the seed."""

import math
import random
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from .peers import cub
from .radix_sort import _RadixSort
from .reduce import _Sum
from .scan import _Scan
from .sweeps import Operation, parse_shape

SEED = 102
CASES = 30  # of each operation


def draw_layout(rng: random.Random) -> str:
    """Two to four axes with log-uniform extents, of 0.25 to 0.75 GiB in all."""
    dtype = rng.choice(["float32", "float16", "int32", "int64", "float64", "uint8"])
    size = rng.uniform(0.25, 0.75) * 2**30 / np.dtype(dtype).itemsize
    while True:
        cuts = sorted([0, 1, *(rng.random() for _ in range(rng.randint(1, 3)))])
        extents = (size ** (end - start) for start, end in pairwise(cuts))
        shape = [2 ** round(math.log2(n)) if rng.random() < 0.4 else round(n) for n in extents]
        if min(shape) > 1 and 0.25 <= math.prod(shape) * np.dtype(dtype).itemsize / 2**30 <= 0.75:
            break
    view = rng.choice(["aligned"] * 4 + ["padded", "transposed"])
    return f"{dtype} {'x'.join(map(str, shape))} {view} {rng.randrange(len(shape))}"


def draw_keys(rng: random.Random) -> str:
    spread = rng.choice(["full", "few", "exponential", "nearly-sorted"])
    return f"{rng.choice(['int32', 'int64'])} {spread} {round(2 ** rng.uniform(12, 26))}"


_rng = random.Random(SEED)


def _distinct(draw: Callable[[random.Random], str]) -> list[str]:
    cases: dict[str, None] = {}
    while len(cases) < CASES:
        cases[draw(_rng)] = None
    return list(cases)


class _Drawn(Operation):
    param_names = ["case"]  # the dtype, shape, view and axis
    quick_params = [[]]

    def setup(self, case: str) -> None:
        dtype, shape, view, axis = case.split()
        self.prepare(dtype, parse_shape(shape), int(axis), view)


class ScanDrawn(_Drawn, _Scan):
    params = _distinct(draw_layout)


class SumDrawn(_Drawn, _Sum):
    params = _distinct(draw_layout)


class RadixSortDrawn(_RadixSort):
    params = _distinct(draw_keys)
    param_names = ["case"]  # the dtype, the spread of the keys and their number
    quick_params = [[]]
    cub_libraries = [cub.radix_sort(key, "int32") for key in ("int32", "int64")]

    def setup(self, case: str) -> None:
        dtype, spread, size = case.split()
        self.prepare_keys(dtype, spread, int(size))
