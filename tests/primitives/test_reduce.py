import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitives import array_inner, array_sum
from primitives.dtypes import BFLOAT16, NUMERIC
from tests.primitives import samples
from tests.primitives.samples import around, assert_same, exact, summands


def check(backend, shape, dtype, axis=None, count=None, a="plain", b=None, out="plain", wider=None):
    """A sum, or with a view for `b` an inner product."""
    inputs = [backend.place(summands(shape, dtype, i), v) for i, v in enumerate((a, b)) if v]
    terms = np.prod([exact(placed.values) for placed in inputs], axis=0)
    terms, along = (terms.ravel(), 0) if axis is None else (terms, axis)
    terms = np.take(terms, np.arange(terms.shape[along])[:count], along)
    with np.errstate(over="ignore"):
        expected = terms.sum(along, keepdims=True).astype(wider or dtype)
    target = backend.blank(expected.shape, expected.dtype, out)
    if b:
        result = array_inner(
            inputs[0].array, inputs[1].array, target.array, count, axis, dtype=wider
        )
    else:
        result = array_sum(inputs[0].array, target.array, count, axis, dtype=wider)
    assert result is target.array
    assert_same(target.read(), expected)


@given(st.data(), samples.shapes, samples.numeric_dtypes, st.none() | samples.input_views)
def test_any_shape_axis_count_and_view_matches_numpy(backend, data, shape, dtype, b):
    axis = data.draw(samples.axes_for(shape))
    most = int(np.prod(shape)) if axis is None else shape[axis]
    count = data.draw(st.none() | st.integers(0, most).map(lambda less: most - less))
    a, out = data.draw(samples.input_views), data.draw(samples.output_views)
    check(backend, shape, dtype, axis, count, a, b, out)


@pytest.mark.parametrize("dtype", NUMERIC, ids=str)
def test_every_dtype_over_several_blocks(backend, dtype):
    check(backend, 100_003, dtype, a="offset")
    check(backend, 100_003, dtype, b="plain")


def test_flat_sizes_round_every_boundary(backend):
    for size in around(1, 4, 16, 256, 512, 4096, 8192, 16 * 4096, 17 * 4096):
        check(backend, size, np.int32, a="offset" if size % 2 else "plain")


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("width", [1, 2, 3, 4, 16, 100, 129, 255, 256, 1001, 1024, 20_001])
def test_every_aspect_ratio(backend, width, axis):
    check(backend, (200_000 // width, width), np.float32, axis)


@pytest.mark.parametrize("shape", [(500, 16, 3), (3, 9000, 3), (7, 101, 51), (40, 3, 260)], ids=str)
def test_middle_axes(backend, shape):
    check(backend, shape, np.int32, 1, b="plain")
    check(backend, shape, np.int8, 1, a="offset", b="plain")


@pytest.mark.parametrize("dtype", ["u1", "f2", "i4", "f8"])
def test_columns_of_unaligned_rows(backend, dtype):
    for width in (5, 7, 9, 64, 65, 66, 67, 104, 253, 1001):
        check(backend, (100_000 // width, width), dtype, 0, a="offset", out="offset")
    check(backend, (3, 70, 131), dtype, 1, 66, b="plain")
    check(backend, (200, 2, 131), dtype, 0, a="padded", b="padded")


@pytest.mark.parametrize("dtype", ["u1", "f2"])
def test_short_columns_of_unaligned_rows(backend, dtype):
    for shape in [(3, 2, 9001), (2, 19, 2503), (300, 9, 5)]:
        check(backend, shape, dtype, 1, a="padded", out="offset")
    check(backend, (3, 9001), dtype, 0, a="offset", b="plain")


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_an_output_in_another_order_than_the_input(backend, dtype):
    for shape in [(131, 5, 70), (132, 5, 70), (6, 300, 13)]:
        check(backend, shape, dtype, 1, a="transposed")
    for length in (2, 5, 8):
        check(backend, (length, 67, 45), dtype, 0, a="transposed")
    check(backend, (3, 50, 4, 21), dtype, 2, a="transposed", b="transposed", out="reversed")


def test_tall_columns_of_the_largest_byte_do_not_overflow(path):
    sums = array_sum(path.put(np.full((700, 128), 255, np.uint8)), axis=0, dtype=np.int32)
    assert (path.get(sums) == 700 * 255).all()


@pytest.mark.parametrize("width", [2, 3, 7])
@pytest.mark.parametrize("dtype", ["u1", "f2"])
def test_few_narrow_columns_of_any_height(backend, dtype, width):
    for height in (20_000, 20_001, 20_007):
        check(backend, (height, width), dtype, 0, out="offset")
    check(backend, (20_005, width), dtype, 0, 20_003, a="offset", b="offset")
    check(backend, (20_005, width), dtype, 0, a="offset", b="plain")


@pytest.mark.parametrize("dtype", ["i1", "i2", "f2"])
def test_short_rows_of_narrow_elements(backend, dtype):
    for length in (2, 5, 7, 9, 15, 17, 18, 19, 129, 511):
        check(backend, (40_000 // length, length), dtype, 1, a="offset")
        check(backend, (40_000 // length, length), dtype, 1, a="offset", b="plain")


@pytest.mark.parametrize("dtype", ["u1", "f2"])
def test_narrow_columns_round_every_choice_of_kernel(emulator, dtype):
    for length in around(16, 32, 128, 256):
        check(emulator, (3, length, 101), dtype, 1)
    for width in around(5, 8, 100):
        check(emulator, (1100, width), dtype, 0, a="offset")


def test_a_nan_stays_in_its_own_short_row(backend):
    values = np.ones((50, 11), np.float16)
    values[10, 0] = values[20, -1] = values[31, 0] = values[41, -1] = np.nan
    array = backend.put(values)
    for result in (array_sum(array, axis=1), array_inner(array, array, axis=1)):
        assert_same(backend.get(result), values.sum(1, keepdims=True))


def test_any_nonzero_byte_counts_once(path):
    mask = np.uint8([0, 1, 2, 128, 0, 255, 1] * 600).reshape(-1, 21)
    array = path.put(mask.view(bool))
    assert array_sum(array, dtype=np.int32) == np.count_nonzero(mask)
    rows = path.get(array_sum(array, axis=1, dtype=np.int32))
    assert rows.ravel().tolist() == np.count_nonzero(mask, 1).tolist()


def test_operands_with_different_alignments_and_orders(backend):
    check(backend, 70_001, np.int32, a="offset", b="plain")
    check(backend, (300, 260), np.int32, a="padded", b="transposed", count=70_000)


@pytest.mark.parametrize(
    ("dtype", "wider"), [(bool, "i4"), ("i1", "i8"), ("i1", "f4"), ("u1", "i2"), ("f2", "f8")]
)
def test_a_wider_dtype_holds_what_the_input_could_not(backend, dtype, wider):
    check(backend, 50_000, dtype, wider=wider)
    for shape, axis in [
        ((900, 64), 0),
        ((900, 101), 0),
        ((9001, 3), 0),
        ((900, 7), 1),
        ((90, 35), 1),
    ]:
        check(backend, shape, dtype, axis, wider=wider)


def test_without_out_the_result_is_a_host_scalar_or_keeps_the_axis(path):
    values = path.put(np.arange(6, dtype=np.int32).reshape(2, 3))
    total = array_sum(values)
    assert isinstance(total, np.int32) and total == 15
    assert array_inner(values, values, count=4) == 14
    assert_same(path.get(array_sum(values, axis=-1)), np.int32([[3], [12]]))
    assert_same(path.get(array_inner(values, values, axis=0)), np.int32([[9, 17, 29]]))
    assert array_sum(path.put(np.int32(4))) == 4


def test_nothing_to_add_gives_zeros(path):
    assert array_sum(path.put(np.float32([]))) == 0
    assert array_sum(path.put(np.float32([np.nan])), value_count=0) == 0
    check(path, (0, 5), np.int32, 0)
    check(path, (5, 0), np.int32, 0)
    check(path, (4, 5), np.int32, 1, count=0, b="plain")


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16], ids=["float16", "bfloat16"])
def test_half_floats_accumulate_in_float32(backend, dtype):
    ones = backend.put(np.ones(8192, dtype))
    assert array_sum(ones) == array_inner(ones, ones) == 8192


def test_float32_ones_do_not_stall_on_the_host():
    for ones in (
        np.ones(2**25, np.float32),
        np.broadcast_to(np.float32(1), 2**25),
        np.ones((2**25, 2), np.float32)[::-1, :1],
    ):
        assert array_sum(ones) == array_inner(ones, ones) == 2**25
    assert (array_sum(np.ones((2**24 + 4, 2), np.float32), axis=0) == 2**24 + 4).all()


@pytest.mark.parametrize("shape", [(300_000, 1), (70_000, 3)], ids=str)
def test_float_bits_repeat_and_are_close_to_exact(backend, shape):
    values = np.random.default_rng(1).random(shape, np.float32)
    source = backend.put(values)
    first, *later = (backend.get(array_sum(source, axis=0)) for _ in range(4))
    np.testing.assert_allclose(first[0], values.sum(0, np.float64), rtol=1e-6)
    assert all(first.tobytes() == again.tobytes() for again in later)


def test_subnormals_are_kept(backend):
    tiny = backend.put(np.ones(5000, np.uint32).view(np.float32))
    assert array_sum(tiny).view(np.uint32) == 5000
    assert array_inner(tiny, backend.put(np.full(5000, 2, np.float32))).view(np.uint32) == 10_000


@pytest.mark.parametrize(
    ("dtype", "wider"), [("i1", "i4"), ("u1", "i8"), ("f2", "f4"), (bool, "i4")]
)
def test_an_inner_product_multiplies_in_the_wider_dtype(backend, dtype, wider):
    for shape, axis in [(70_001, None), ((300, 35), 0), ((300, 35), 1)]:
        check(backend, shape, dtype, axis, b="plain", wider=wider)


def test_widened_products_neither_wrap_nor_overflow(path):
    assert array_inner(*[path.put(np.int8([-128] * 99))] * 2, dtype="i4") == 99 * 128**2
    assert array_inner(*[path.put(np.float16([300] * 99))] * 2, dtype="f4") == 99 * 300**2
    assert array_inner(*[path.put(np.full(99, 2, "u1").view(bool))] * 2, dtype="i4") == 99


def workload(array):
    for dtype, skew in [("f4", 0), ("u1", 1)]:
        array_inner(*[array(dtype, 70_001, skew=skew, below=3)] * 2)
    for shape, axis in samples.MATRICES:
        array_sum(array("f4", *shape), axis=axis)
    for dtype in ("u1", "f2", "f4"):
        array_inner(*[array(dtype, 301, 613, skew=1, below=3)] * 2, axis=0)
        for width in (3, 7, 35):
            narrow = array(dtype, 1501, width, skew=1, below=3)
            array_sum(narrow, axis=0)
            array_inner(narrow, array(dtype, 1501, width, below=3), axis=1)
    for width in (37, 301):
        array_sum(array("u1", 9, 40, width, skew=1), axis=1)
    for dtype in ("u1", "f2", "f4"):
        array_sum(array(dtype, 2, 3, 20_001, skew=1), axis=1)
        array_sum(array(dtype, 70, 5, 131, skew=1).T, array(dtype, 131, 1, 70), axis=1)
    for shape, axis in [((9001, 4), 0), ((20_000, 3), 1), ((40, 110_001), 1)]:
        array_sum(array("f4", *shape), axis=axis)
