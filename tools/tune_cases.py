"""The cases that tools/tune.py times: the benchmarks' large ones and their awkward neighbours."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import primitives

N = 2**28
PADDING = 2  # elements after each row of a padded view
_NARROW = (2, 3, 5, 8, 9, 15, 16, 17, 22, 23, 25, 32, 67, 100, 131, 256, 301, 501, 1001, 1004)
_WIDTHS = (*_NARROW, 2**12, 2**14, 2**17, 511 * 1001, 2**22, 2**22 + 1, N // 17, N // 3)
# For the other sizes of element: one of each kind that the plans tell apart, and the slowest known.
_ODD_WIDTHS = (3, 7, 17, 35, 100, 131, 241, 259, 501, 1001, 2**10, 2**14, 10**7 + 1)


class Array(NamedTuple):
    shape: tuple[int, ...]
    dtype: str = "f4"
    fill: str = "random"  # or "output", "runs MEAN", "bits WIDTH", "normal", "skewed", ...
    view: str = "plain"  # or "offset", "transposed", "padded"

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


class Case(NamedTuple):
    name: str
    call: Callable[..., Any]
    arrays: tuple[Array, ...]
    moved: int  # bytes; 0 for sorts, whose first array is restored before each call


def _case(name: str, call: Callable[..., Any], *arrays: Array, moved: int = 0) -> Case:
    first = arrays[0]
    shape = "x".join(
        f"2^{n.bit_length() - 1}" if n > 999 and n.bit_count() == 1 else str(n) for n in first.shape
    )
    label = f"{name} {first.dtype} {shape} {first.view.removeprefix('plain')}"
    return Case(label.strip(), call, arrays, moved or sum(array.nbytes for array in arrays))


def _flat() -> Iterator[Array]:
    yield from (Array((2**power,)) for power in (10, 13, 16, 20, 22, 24, 28))
    for dtype in ("u1", "f2", "i4", "f8"):
        for view in ("plain", "offset"):
            yield _gibibyte(dtype, view=view)


def _matrices(axis: int) -> Iterator[tuple[Array, int]]:
    for width in _WIDTHS:
        yield Array((N // width, width)), axis
    for dtype, width in itertools.product(("u1", "f2", "f8"), _ODD_WIDTHS):
        yield _gibibyte(dtype, width), axis
    yield from ((Array((N // width, width), view="offset"), axis) for width in (16, 100, 2**14))
    yield Array((2**19, 2**10), "f2", view="offset"), axis
    yield Array((2**14, 2**14), view="transposed"), axis
    yield Array((256, 4096)), axis
    if axis == 0:
        for dtype, length, width in itertools.product(("u1", "f2", "f4"), (9, 40), (35, 1001)):
            yield _gibibyte(dtype, length, width), 1
        for dtype, length in itertools.product(("u1", "f2"), (3, 9)):
            yield _gibibyte(dtype, length, 1_000_001), 1
        yield from (
            (Array(shape), 1) for shape in [(512, 1001, 511), (2**22, 16, 3), (2**18, 9, 100)]
        )


def _scan(source: Array, axis: int | None = None) -> Case:
    target = source._replace(fill="output", view="plain")
    return _case(f"scan {axis}", partial(primitives.array_scan, axis=axis), source, target)


def _gibibyte(dtype: str, *sides: int, view: str = "plain") -> Array:
    """With a first axis as long as that takes."""
    room = math.prod(sides) + PADDING * (view == "padded")
    return Array((2**30 // np.dtype(dtype).itemsize // room, *sides), dtype, view=view)


def _scan_widening(dtype: str, wider: str, width: int) -> Case:
    target = _gibibyte(wider, width)._replace(fill="output")
    call = partial(primitives.array_scan, axis=0, dtype=wider)
    return _case(f"to {wider}", call, Array(target.shape, dtype), target)


def _scan_in_place(dtype: str, width: int) -> Case:
    array = _gibibyte(dtype, width)._replace(fill="output")
    return _case("in place", lambda a: primitives.array_scan(a, a, axis=0), array, moved=2**31)


def _reductions(source: Array, axis: int | None = None) -> Iterator[Case]:
    kept = (1,) if axis is None else (*source.shape[:axis], 1, *source.shape[axis + 1 :])
    out = Array(kept, source.dtype, "output")
    yield _case(f"sum {axis}", partial(primitives.array_sum, axis=axis), source, out)
    yield _case(f"inner {axis}", partial(primitives.array_inner, axis=axis), source, source, out)


def _encode(dtype: str, size: int, mean: int) -> Case:
    values, lengths = Array((size,), dtype, f"runs {mean}"), Array((size,), "i4", "output")
    outputs = values._replace(fill="output"), lengths, Array((1,), "i4", "output")
    moved = values.nbytes + (values.nbytes + lengths.nbytes) // mean
    return _case(f"runs of {mean}", primitives.runlength_encode, values, *outputs, moved=moved)


def _cast(source: str, target: str, view: str = "plain") -> Case:
    arrays = Array((N,), source, view=view), Array((N,), target, "output")
    return _case(f"cast to {target}", primitives.array_cast, *arrays)


def _sort(dtype: str, power: int, fill: str = "") -> Case:
    keys = Array((2**power,), dtype, fill or f"bits {8 * int(dtype[1])}")
    case = _case(keys.fill, primitives.radix_sort_pairs, keys, Array(keys.shape, "i4"))
    return case._replace(moved=0)


def _sort_segments(mean: int, power: int = 24, dtype: str = "i4", fill: str = "") -> Case:
    def call(keys: Any, values: Any, offsets: Any) -> None:
        primitives.segmented_sort_pairs(keys, values, None, offsets)

    offsets = Array((2**power // mean + 1,), "i4", f"offsets {mean}")
    pairs = _sort(dtype, power, fill)
    return Case(f"{pairs.name} in {mean}s", call, (*pairs.arrays, offsets), 0)


_MATRICES = [*_matrices(0), *_matrices(1)]
_AWKWARD = [*itertools.product(("u1", "f2", "f4", "f8"), (35, 131, 1001))]
_WIDENED = [("u1", "i2"), ("u1", "i4"), ("f2", "f4"), ("i4", "i8")]
_CASTS = ("f4 f2", "i4 f8", "u1 f4", "f8 f4", "f4 i4", "f4 u1", "i1 i1", "f8 f2", "f2 f4", "? i8")

FAMILIES = {
    "scan": [*map(_scan, _flat()), *(_scan(*pair) for pair in _matrices(1))],
    "column": [
        *(_scan(*pair) for pair in _matrices(0)),
        *(_scan_in_place(*each) for each in _AWKWARD),
        *(_scan(_gibibyte(*each, view="padded"), 0) for each in _AWKWARD),
        *(_scan_widening(*pair, width) for pair in _WIDENED for width in (2, 3, 17, 131, 1001)),
    ],
    "reduce": [
        *(case for source in _flat() for case in _reductions(source)),
        *(case for source, axis in _MATRICES for case in _reductions(source, axis)),
    ],
    "run": [
        *(_encode("i4", 2**power, 16) for power in (16, 20, 24)),
        *(_encode("i4", N, mean) for mean in (1, 2, 3, 4, 6, 16, 256, 4096, 2**20)),
        *(
            _encode(dtype, 2**30 // int(dtype[1]), mean)
            for dtype in ("u1", "i2", "i8")
            for mean in (1, 2, 4, 6, 8, 12, 16, 256, 4096)
        ),
    ],
    "sort": [
        *(_sort("i4", power) for power in (10, 13, 14, 16, 18, 19, 20, 21, 22, 24, 27)),
        *(_sort("i8", power) for power in (20, 24, 27)),
        *(_sort("f4", power, "normal") for power in (20, 24, 27)),
        _sort("i4", 24, "bits 21"),
        _sort("i4", 24, "skewed"),
        _sort("u1", 24),
        _sort("i8", 24, "bits 40"),
    ],
    "segments": [
        *(_sort_segments(mean) for mean in (1, 2, 8, 32, 64, 128, 256, 2048, 6000, 2**14, 2**20)),
        *(_sort_segments(mean, 16) for mean in (1, 8, 32, 100, 256, 700, 2048, 6000, 2**14)),
        *(
            _sort_segments(mean, 24, *keys)
            for mean in (256, 2048)
            for keys in [("i8",), ("f4", "normal"), ("i4", "skewed")]
        ),
    ],
    "aspect": [
        case
        for axis in (0, 1)
        for source in (Array((2**power, 2 ** (26 - power))) for power in range(1, 26))
        for case in (_scan(source, axis), *_reductions(source, axis))
    ],
    "cast": [
        *(_cast(*pair.split()) for pair in _CASTS),
        *(_cast(source, target, "offset") for source, target in map(str.split, _CASTS[:3])),
    ],
}

_SORT_SHAPES = "sort_look_back=4 sort_look_back=12 "
CANDIDATES = {
    "scan": "scan_tile_bytes=29000 scan_tile_bytes=37000 scan_tile_bytes=54000 scan_threads=128 "
    "scan_blocks=4 scan_prefetch_bytes=0 scan_prefetch_bytes=6000000 tree_bits=4 tree_bits=6",
    "column": "column_threads=256,column_blocks=2 column_bytes=128 column_tree_bits=3 "
    "column_walk_waves=6 scan_columns=15 strip_bytes=256 scan_wide_tile_bytes=56000 "
    "ring_tree_bits=3 ring_prefetch_bytes=0 ring_narrow_tile_bytes=43000",
    "reduce": "reduce_bytes=128,reduce_blocks=3 reduce_loads=8 reduce_piece_bytes=128 "
    "reduce_fill=16 slab_bytes=0",
    "run": "run_words=11 run_tile_bytes=64000,run_words=9 run_many=400 run_unroll=2 run_unroll=7",
    "cast": "cast_unroll=4 cast_unroll=8 cast_threads=256",
    "sort": _SORT_SHAPES
    + "sort_flat_threads=1024,sort_flat_registers=26 sort_mid_items=8 sort_tie_group=2",
    "segments": _SORT_SHAPES + "sort_tiny_length=64 sort_tiny_slots=256 sort_local_items=12",
}
