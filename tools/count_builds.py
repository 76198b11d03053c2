"""Count the kernels that programs with many shapes make the primitives compile. Needs no GPU.

python -m tools.count_builds [SEED]
"""

import random
import sys
from collections.abc import Callable, Iterable
from typing import Any

from primitives import array_scan, array_sum
from primitives.precompile.dry_device import DryDevice
from primitives.runtime.tuning import tuning_for

MATRICES = 80
EXTENTS: dict[str, Callable[[random.Random], int]] = {
    "uniform from 1 to 5,000": lambda rng: rng.randint(1, 5000),
    "log-uniform from 2 to 2^14": lambda rng: round(2 ** rng.uniform(1, 14)),
}
WIDTHS = range(1, 513)
COLUMN_ELEMENTS = 2**26

Call = tuple[int, int, int]  # rows, columns and axis


def builds(function: Callable[..., Any], dtype: str, calls: Iterable[Call]) -> int:
    device = DryDevice(tuning_for(90))
    for rows, columns, axis in calls:
        function(device.array(dtype, rows, columns), axis=axis)
    return len(device.kernels)


def drawn_matrices(extent: Callable[[random.Random], int], seed: int) -> list[Call]:
    rng = random.Random(seed)
    return [(extent(rng), extent(rng), rng.randrange(2)) for _ in range(MATRICES)]


def main(seed: str = "1") -> None:
    for function in (array_scan, array_sum):
        for name, extent in EXTENTS.items():
            count = builds(function, "float32", drawn_matrices(extent, int(seed)))
            print(f"{function.__name__} of {MATRICES} float32 matrices, extents {name}: {count}")
    for dtype in ("int8", "float16", "float32"):
        count = builds(array_scan, dtype, ((COLUMN_ELEMENTS // n, n, 0) for n in WIDTHS))
        print(f"array_scan down {WIDTHS[0]} to {WIDTHS[-1]} columns of {dtype}: {count}")


if __name__ == "__main__":
    main(*sys.argv[1:])
