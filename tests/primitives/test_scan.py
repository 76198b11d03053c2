import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitives import array_scan
from primitives.call_path import retuned
from primitives.dtypes import BFLOAT16, NUMERIC
from tests.primitives import samples
from tests.primitives.backends import OUTPUT_VIEWS, open_backend
from tests.primitives.samples import around, assert_same, exact, summands


def check_scan(backend, shape, dtype, axis=None, inclusive=True, views=("plain",) * 2, wider=None):
    source = backend.place(summands(shape, dtype), views[0])
    terms = exact(source.values)
    sums = np.cumsum(terms, axis).reshape(terms.shape)
    expected = (sums if inclusive else sums - terms).astype(wider or dtype)
    target = backend.blank(shape, expected.dtype, views[1])
    assert array_scan(source.array, target.array, inclusive, axis=axis, dtype=wider) is target.array
    assert_same(target.read(), expected)
    assert_same(source.read(), source.values)


@given(st.data(), samples.shapes, samples.numeric_dtypes, st.booleans())
def test_any_shape_axis_and_view_matches_numpy(backend, data, shape, dtype, inclusive):
    views = data.draw(samples.input_views), data.draw(samples.output_views)
    check_scan(backend, shape, dtype, data.draw(samples.axes_for(shape)), inclusive, views)


@pytest.mark.parametrize("dtype", NUMERIC, ids=str)
def test_every_dtype_over_several_tiles(backend, dtype):
    check_scan(backend, 100_003, dtype)
    check_scan(backend, 100_003, dtype, inclusive=False, views=("offset", "offset"))


def test_sizes_round_every_tile_boundary(backend):
    # Tiles are odd multiples of 1024 elements, and the tree grows at powers of two of them.
    for size in around(
        1, 4, 9 * 1024, *range(3072, 23000, 2048), 2 * 3072, 16 * 3072, 17 * 3072, 32 * 11264
    ):
        check_scan(backend, size, np.int32)


def test_rows_of_every_length_restart(backend):
    for length in around(2, 12, 44, 384, 3072, 11264, 3 * 11264):
        check_scan(backend, (60_000 // length + 2, length), np.int32, 1, length % 2 == 0)


@pytest.mark.parametrize("dtype", ["u1", "f2"])
def test_short_rows_of_narrow_elements_restart_within_a_vector(backend, dtype):
    for length in (1, 2, 3, 7, 15, 16, 17, 100):
        check_scan(backend, (30_000 // length, length), dtype, 1, length % 2 == 0)
    check_scan(backend, (700, 5, 3), dtype, 1)


@pytest.mark.parametrize(("dtype", "width"), [("u1", 7), ("u1", 31), ("i2", 17), ("f2", 23)])
def test_interleaved_narrow_columns(backend, dtype, width):
    for view in ("plain", "offset"):
        check_scan(backend, (120_000 // width, width), dtype, 0, views=(view, "plain"))
    check_scan(backend, (2, 30_000 // width, width), dtype, 1)


def test_rows_of_bytes_that_share_a_build(backend):
    for width in (5, 6, 8, 29, 30):
        check_scan(backend, (150_000 // width, width), "u1", 0, width % 2 == 0)
    for width in (129, 130, 132, 133, 136, 141):
        check_scan(backend, (1200, width), "u1", 0)


@pytest.mark.parametrize("width", [2, 3, 8, 15, 16, 23, 24, 25, 32, 100, 1001, 1024])
def test_columns_of_every_width_and_height(backend, width):
    for height in (2, 8, 9, 255, 256, 257, 2049, 150_000 // width):
        check_scan(backend, (min(height, 300_000 // width), width), np.float32, 0, height % 2 == 0)
    check_scan(backend, (3, 300, width), np.float32, 1)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "i8"])
@pytest.mark.parametrize("width", [33, 131, 1001])
def test_tall_columns_of_unaligned_rows(backend, dtype, width):
    shape = (min(700_000 // width // np.dtype(dtype).itemsize, 5000), width)
    for views in [("plain", "plain"), ("offset", "padded"), ("padded", "offset")]:
        check_scan(backend, shape, dtype, 0, views[0] == "plain", views)
    check_scan(backend, (2, shape[0] // 2 + 64, width), dtype, 1)
    both = backend.place(summands(shape, dtype), "offset")
    array_scan(both.array, both.array, axis=0)
    assert_same(both.read(), np.cumsum(exact(both.values), 0).astype(dtype))


@pytest.mark.parametrize(
    ("dtype", "width"),
    [
        ("u1", 40),
        ("u1", 243),
        ("u1", 501),
        ("u1", 512),
        ("i2", 100),
        ("bfloat16", 259),
        ("f8", 101),
    ],
)
def test_dense_columns_whose_rows_start_anywhere_in_a_word(backend, dtype, width):
    for height, views in [(1279, ("plain", "offset")), (1280, ("offset", "plain"))]:
        check_scan(backend, (height, width), dtype, 0, height % 2 == 0, views)


@pytest.mark.parametrize("dtype", ["u1", "i2", "bfloat16"])
@pytest.mark.parametrize(
    "shape", [(700, 2, 35), (90, 15, 101), (3, 40, 301), (2, 11, 5001)], ids=str
)
def test_short_middle_axes_of_narrow_elements(backend, dtype, shape):
    for views in [("plain", "plain"), ("offset", "plain"), ("plain", "offset")]:
        check_scan(backend, shape, dtype, 1, views[0] == "plain", views)
    both = backend.place(summands(shape, dtype), "offset")
    array_scan(both.array, both.array, axis=1)
    assert_same(both.read(), np.cumsum(exact(both.values), 1).astype(dtype))


@pytest.mark.parametrize("dtype", ["u1", "f2"])
def test_narrow_columns_round_every_choice_of_kernel(emulator, dtype):
    for length in around(7, 256):
        check_scan(emulator, (5, length, 35), dtype, 1)
    for length in around(10, 32, 128):
        check_scan(emulator, (length, 8193), dtype, 0)
    for width in around(8, 23, 31):
        check_scan(emulator, (3000, width), dtype, 0)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("width", [37, 301])
def test_a_nan_stays_in_its_own_column(backend, dtype, width):
    values = np.ones((1100, width), dtype)
    values[0, 0] = values[500, -1] = values[-1, -2] = values[700, 20] = np.nan
    assert_same(backend.get(array_scan(backend.put(values), axis=0)), np.cumsum(values, 0))


@pytest.mark.parametrize("width", [1, 7, 17])
def test_bytes_at_every_kind_of_address(backend, width):
    values = summands(15 + 9000 * width, np.uint8)
    memory = backend.upload(values)
    for skew in (2, 4, 9, 15):
        rows = backend.view(memory, values.dtype, (9000, width), skew, (width, 1))
        expected = np.cumsum(values[skew:][: 9000 * width].reshape(-1, width), 0, np.uint8)
        assert_same(backend.get(array_scan(rows, axis=0)), expected)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("views", [("transposed", "plain"), ("offset", "plain")], ids="-".join)
def test_input_and_output_laid_out_differently(backend, views, axis):
    check_scan(backend, (520, 132), np.int32, axis, views=views)


@pytest.mark.parametrize(
    ("dtype", "shape", "axis"),
    [
        ("f2", (144, 300), 1),
        ("f2", (131, 301), 1),
        ("u1", (132, 523), 1),
        ("f4", (3, 20_001), 1),
        ("u1", (7, 20_001), 1),
        ("f4", (11, 35, 421), 1),
        ("f4", (50, 3, 67, 8), 1),
        ("f4", (300, 17, 21), 2),
    ],
    ids=str,
)
def test_transposed_input(backend, dtype, shape, axis):
    for view in ("plain", "offset"):
        check_scan(backend, shape, dtype, axis, view == "plain", ("transposed", view))


@pytest.mark.parametrize(
    ("dtype", "shape", "axis"),
    [
        ("f4", (70, 41, 67), 1),
        ("f4", (2, 3001, 39), 1),
        ("i8", (4, 16, 7, 131), 0),
        ("f2", (36, 30, 150), 1),
        ("f2", (37, 41, 22), 2),
        ("u1", (2000, 132), 0),
        ("u1", (9001, 12), 0),
        ("f2", (301, 274), 1),
        ("u1", (70, 1001), 1),
        ("f2", (2, 45, 64, 3), 1),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["emulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_patches_that_walk_and_that_look_back(name, monkeypatch, dtype, shape, axis):
    path = open_backend(name, monkeypatch)
    for wait, view in [(1000, "plain"), (-99, "offset")]:
        tuning = {"least_bytes": 0, "large_bytes": 0, "tile_bytes": 9000, "wait_percent": wait}
        with retuned(path.device, **{f"patch_{key}": value for key, value in tuning.items()}):
            check_scan(path, shape, dtype, axis, wait > 0, ("transposed", view))


@pytest.mark.parametrize("width", [6, 36])
def test_padded_rows_are_read_in_words(backend, width):
    for dtype in ("u1", "f2"):
        check_scan(backend, (1500, width), dtype, 1, views=("padded", "plain"))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_padded_rows_shorter_and_longer_than_a_tile(backend, dtype):
    for shape in [(20_000, 2), (1500, 35), (2, 30_001)]:
        check_scan(backend, shape, dtype, 1, views=("padded", "plain"))
    values = summands((40, 9, 70), dtype)
    memory, size = backend.upload(values.ravel().view(np.uint8)), values.itemsize
    part = backend.view(memory, values.dtype, (40, 7, 67), 0, (630 * size, 70 * size, size))
    expected = np.cumsum(exact(values[:, :7, :67]), 2).astype(dtype)
    assert_same(backend.get(array_scan(part, axis=2)), expected)


@pytest.mark.parametrize(
    ("dtype", "wider"),
    [
        (bool, "u1"),
        (bool, "i4"),
        (bool, "i8"),
        (bool, "f4"),
        ("i1", "i8"),
        ("u1", "i2"),
        ("i1", "f2"),
        ("u2", "i4"),
        ("f2", "f4"),
        ("i4", "f8"),
    ],
)
def test_a_wider_dtype_holds_what_the_input_could_not(backend, dtype, wider):
    check_scan(backend, 20_001, dtype, None, False, ("offset", "plain"), wider)
    for width, views in [(37, ("offset", "plain")), (301, ("plain", "offset"))]:
        check_scan(backend, (1500, width), dtype, 0, width < 100, views, wider)


@pytest.mark.parametrize("view", OUTPUT_VIEWS)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_in_place(path, view, axis):
    both = path.place(summands((300, 70), np.int32), view)
    array_scan(both.array, both.array, False, axis=axis)
    sums = np.cumsum(both.values, axis, np.int32).reshape(300, 70)
    assert_same(both.read(), sums - both.values)


def test_the_allocated_result_is_what_numpy_would_give(path):
    source = path.place(summands((5, 7), np.int32), "transposed")
    for axis in (None, 0, -1):
        result = array_scan(source.array, axis=axis)
        assert_same(path.get(result), np.cumsum(source.values, axis, np.int32))
    assert_same(path.get(array_scan(path.put(np.int32(4)))), np.int32([4]))


def test_infinities_and_nans_reach_only_later_elements_of_their_line(backend):
    result = array_scan(backend.put(np.float32([1, np.inf, 2])), inclusive=False)
    assert_same(backend.get(result), np.float32([0, 1, np.inf]))
    values = np.ones((5, 4000), np.float32)
    values[1, 3000], values[3, 17] = np.nan, -np.inf
    assert_same(backend.get(array_scan(backend.put(values), axis=1)), np.cumsum(values, 1))


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16], ids=["float16", "bfloat16"])
def test_half_floats_accumulate_in_float32(backend, dtype):
    result = backend.get(array_scan(backend.put(np.ones(20_000, dtype))))
    assert_same(result, np.arange(1, 20_001, dtype=np.float32).astype(dtype))


def test_float32_ones_do_not_stall_on_the_host():
    assert array_scan(np.ones(2**25, np.float32))[-1] == 2**25


@pytest.mark.parametrize("width", [1, 33])
def test_a_large_prefix_does_not_swallow_small_terms(backend, width):
    values = np.ones((20_001, width), np.float32)
    values[0] = 2**24
    last = backend.get(array_scan(backend.put(values), axis=0))[-1]
    assert abs(last - (2**24 + 20_000)).max() < 100


@pytest.mark.parametrize(("shape", "axis"), [((200_000,), 0), ((3, 70_000), 1), ((6000, 32), 0)])
def test_float_bits_repeat_and_are_close_to_exact(backend, shape, axis):
    values = np.random.default_rng(1).random(shape, np.float32)
    source = backend.put(values)
    first, *later = (backend.get(array_scan(source, axis=axis)) for _ in range(4))
    np.testing.assert_allclose(first, np.cumsum(values, axis, np.float64), rtol=2e-6)
    assert all(first.tobytes() == again.tobytes() for again in later)


def test_subnormals_are_kept(backend):
    result = array_scan(backend.put(np.ones(5000, np.uint32).view(np.float32)))
    assert_same(backend.get(result).view(np.uint32), np.arange(1, 5001, dtype=np.uint32))


def workload(array):
    for dtype, skew in [("f4", 0), ("u1", 1)]:
        array_scan(array(dtype, 70_001, skew=skew, below=3), array(dtype, 70_001, skew=skew))
    for shape, axis in samples.MATRICES:
        array_scan(array("f4", *shape), axis=axis)
    for dtype in ("u1", "f2", "f4"):
        unaligned = array(dtype, 301, 613, skew=1, below=3)
        array_scan(unaligned, axis=0)
        array_scan(unaligned, unaligned, axis=0)
        for width in (3, 7, 35):
            array_scan(array(dtype, 1501, width, skew=1, below=3), axis=0)
    for width in (37, 301):
        array_scan(array("u1", 1501, width, skew=1), axis=0, dtype="i4")
        array_scan(array("u1", 29, 37, width, skew=1), axis=1)
    array_scan(array("u1", 70_001, 501), axis=0)  # tall enough for rows in registers
    array_scan(array("f4", 300, 70).T, array("f4", 70, 300), axis=1)
    array_scan(array("f4", 300, 70).T)
    array_scan(array("f2", 301, 144).T, array("f2", 144, 301), axis=1)
    array_scan(array("f4", 50_001, 3).T, array("f4", 3, 50_001), axis=1)
    array_scan(array("f4", 4001, 3, 21).T, array("f4", 21, 3, 4001), axis=1)  # in patches
    array_scan(array("f4", 5, 17, 4001).T, array("f4", 4001, 17, 5), axis=2)
    array_scan(array("f2", 301, 30, 70).T, array("f2", 70, 30, 301), axis=1)
    array_scan(array("f4", 4001, 40, 32).T, array("f4", 32, 40, 4001), axis=1)  # that overlap
    array_scan(array("u1", 132, 5000).T, array("u1", 5000, 132), axis=0)
    array_scan(array("f2", 1501, 37)[:, :35], axis=1)
    array_scan(array("u1", 1501, 38)[:, :36], axis=1)
    array_scan(array("u1", 20_001, 7), axis=0)  # added a word at a time
