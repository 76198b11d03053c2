import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitives import array_cast
from primitives.dtypes import BOOL, FLOATS
from tests.primitives import samples
from tests.primitives.samples import ALL_DTYPES, around, assert_same, summands


def by_the_rules(number, dtype):
    """One Python number cast in exact arithmetic, owing nothing to NumPy's conversions."""
    if dtype == BOOL:
        return number != 0
    if dtype not in FLOATS:
        least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        if isinstance(number, int):
            return (number - least) % (most - least + 1) + least
        return 0 if math.isnan(number) else math.trunc(min(max(number, least), most))
    if number == 0 or not math.isfinite(number):
        return float(number)
    info = ml_dtypes.finfo(dtype)
    exponent = abs(number).bit_length() if isinstance(number, int) else math.frexp(number)[1]
    spacing = Fraction(2) ** (max(exponent - 1, info.minexp) - info.nmant)
    size = round(abs(Fraction(number)) / spacing) * spacing
    return math.copysign(size if size <= float(info.max) else math.inf, number)


def awkward_values(dtype):
    """Limits of every type, and values at and beside the ties of every float format."""
    ties = [
        (1 << power) + odd * (1 << power - bits) + nudge
        for power in (14, 30, 62, 63)
        for bits in (8, 11, 24, 53)
        if bits <= power
        for odd in (1, 3)
        for nudge in (-1, 0, 1)
    ]
    numbers = [*around(1, 65504, 65520, *(2**n for n in (7, 8, 15, 16, 31, 32, 63, 64))), *ties]
    if dtype in FLOATS:
        numbers += [0.5, 0.999, 2.5, 255.9, 1e-8, 6e-8, 1e-40, 1e-45, 5e-324, 3.4e38, 1e300]
        numbers += [2.0**-25, 2.0**-25 + 2.0**-70, 2.0**-134 + 2.0**-180, math.inf, math.nan]
        numbers = [float(number) for number in numbers]
    return np.array([by_the_rules(sign * n, dtype) for n in numbers for sign in (1, -1)], dtype)


@pytest.mark.parametrize("source", ALL_DTYPES, ids=str)
def test_every_pair_of_dtypes_follows_the_rules(path, source):
    values = awkward_values(source)
    numbers = [float(v) if source in FLOATS else int(v) for v in values]
    for target in ALL_DTYPES:
        out = path.blank(values.shape, target)
        array_cast(path.put(values), out.array)
        expected = np.array([by_the_rules(number, target) for number in numbers], target)
        assert_same(out.read(), expected)
        if target in FLOATS:
            zeros = expected == 0
            assert out.read()[zeros].tobytes() == expected[zeros].tobytes()


@given(samples.shapes, samples.input_views, samples.output_views, st.data())
def test_any_shape_and_view(backend, shape, in_view, out_view, data):
    dtypes = data.draw(st.sampled_from([("u1", "f4"), ("i8", "i2"), ("f2", "f8"), ("i1", "i1")]))
    source = backend.place(summands(shape, dtypes[0]), in_view)
    out = backend.blank(shape, dtypes[1], out_view)
    assert array_cast(source.array, out.array) is out.array
    assert_same(out.read(), source.values.astype(dtypes[1]))


@pytest.mark.parametrize("views", [("offset", "plain"), ("plain", "offset")], ids="-".join)
@pytest.mark.parametrize("target", ["u1", "f4"])
def test_a_count_leaves_the_rest_untouched(backend, views, target):
    source = backend.place(summands(17_000, "u1"), views[0])
    for count in around(1, 4, 16, 20, 4096, 16384):
        out = backend.blank(count + 9, target, views[1])
        array_cast(source.array, out.array, count)
        assert_same(out.read(), np.concatenate([source.values[:count], out.values[count:]]))


def test_different_ranks_are_cast_flattened(path):
    source = path.place(summands((6, 5), "i2"), "transposed")
    out = path.blank((2, 4, 4), "f4", "transposed")
    array_cast(source.array, out.array, 23)
    assert_same(out.read().ravel(), np.r_[source.values.ravel()[:23], out.values.ravel()[23:]])


def test_in_place_between_dtypes_of_one_size(path):
    memory = path.upload(np.arange(9000, dtype=np.int32).view(np.uint8))
    source, target = (path.view(memory, np.dtype(d), (9000,), 0, (4,)) for d in ("i4", "f4"))
    assert_same(path.get(array_cast(source, target)), np.arange(9000, dtype=np.float32))


def workload(array):
    for dtype, skew in [("f4", 0), ("u1", 1)]:
        array_cast(array(dtype, 70_001, skew=skew, below=3), array("f2", 70_001))
