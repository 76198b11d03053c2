from contextlib import nullcontext
from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitives import segmented_reduce, segmented_scan
from primitives.call_path import retuned
from primitives.dtypes import BFLOAT16
from primitives.precompile.dry_device import DryDevice
from primitives.runtime.scratch import release_scratch, scratch_bytes
from primitives.runtime.tuning import HOPPER, PORTABLE
from tests.primitives import samples
from tests.primitives.backends import refused, vectors
from tests.primitives.samples import assert_same, fewer_examples, identity, rivals, scanned

OPS = ("add", "min", "max")


@pytest.fixture(params=["few", "many"])
def both_ways(request):
    """Runs a test again as if its offsets were too many for each tile to check."""
    (name,) = {"path", "backend", "as_if_large", "emulator"} & {*request.fixturenames}
    device = request.getfixturevalue(name).device
    as_many = device and request.param == "many"
    with retuned(device, segmented_few_offset_bytes=0) if as_many else nullcontext():
        yield


either_way = pytest.mark.usefixtures("both_ways")


def offsets_for(lengths, first=0, dtype="i4"):
    return np.cumsum([first, *lengths]).astype(dtype)


def check(backend, values, offsets, op="add", inclusive=True, views=("plain",) * 3):
    """Both functions. The views are those of the values, the offsets and the outputs."""
    source, bounds = backend.place(values, views[0]), backend.put(offsets, views[1])
    terms = source.values.ravel()
    totals = backend.blank(len(offsets) - 1, terms.dtype, views[2])
    sums = backend.blank(values.shape, terms.dtype, views[2])
    right_totals, right_sums = totals.values.copy(), sums.values.flatten()
    for i, (start, end) in enumerate(pairwise(offsets.tolist())):
        right_totals[i] = identity(op, terms.dtype)
        if start < end:
            right_sums[start:end] = scanned(terms[start:end], op, inclusive)
            right_totals[i] = scanned(terms[start:end], op)[-1]

    assert segmented_reduce(source.array, bounds, totals.array, op=op) is totals.array
    assert_same(totals.read(), right_totals)
    assert segmented_scan(source.array, bounds, sums.array, inclusive, op=op) is sums.array
    assert_same(sums.read().ravel(), right_sums)
    assert_same(source.read(), source.values)


_stretches = st.tuples(st.sampled_from([0, 1, 2, 5, 40, 700, 9000]), st.integers(1, 20_000))


@either_way
@fewer_examples
@given(st.data(), st.sampled_from(samples.ALL_DTYPES), st.sampled_from(OPS), st.booleans())
def test_any_segments_and_views_match_numpy(as_if_large, data, dtype, op, inclusive):
    op = "max" if dtype.kind == "b" and op == "add" else op
    rng, lengths = np.random.default_rng(0), []
    for mean, room in data.draw(st.lists(_stretches, max_size=4)):
        lengths += list(rng.integers(0, 2 * mean + 1, room // (mean + 20) + 1))
    before, after = (data.draw(st.sampled_from([0, 0, 3, 5000])) for _ in range(2))
    offsets = offsets_for(lengths, before, data.draw(st.sampled_from(["i4", "i8"])))
    views = [data.draw(each) for each in (samples.input_views, *[samples.output_views] * 2)]
    check(as_if_large, rivals(offsets[-1] + after, dtype, op), offsets, op, inclusive, views)


@pytest.mark.parametrize(("dtype", "op"), [("f4", "add"), ("i1", "min"), ("f8", "max")])
@either_way
def test_offsets_at_every_place_round_a_tiles_end(emulator, dtype, op):
    with retuned(emulator.device, segmented_tile_bytes=200):
        for shift in (0, 1, 7):
            lengths = [*range(shift, 80, 3), *[0] * 150, 900, 1, 0, *[1] * 70, 2000, 0, 0]
            offsets = offsets_for(lengths, 30 * shift)
            values = rivals(offsets[-1] + 20 * shift, dtype, op)
            check(emulator, values, offsets, op, shift != 1, ("offset", "plain", "offset"))


@pytest.mark.parametrize("size", [399, 400, 401])
def test_few_segments_may_begin_and_end_anywhere_in_a_tile(emulator, size):
    values = rivals(size, "f4", "add")
    with retuned(emulator.device, segmented_tile_bytes=200):  # of 40 elements
        for first, last in combinations_with_replacement([0, 39, 40, 41, 200, 399, size], 2):
            check(emulator, values, np.int32([first, first, (first + last) // 2, last, last]))


@pytest.mark.parametrize(
    "lengths", [[], [0], [0] * 5000, [1] * 5000, [100_003], [3] * 2048], ids=len
)
@either_way
def test_extreme_lengths(path, lengths):
    offsets = offsets_for(lengths)
    check(path, rivals(offsets[-1], "f4", "add"), offsets, inclusive=False)


@pytest.mark.parametrize("view", ["plain", "transposed", "padded"])
@either_way
def test_a_matrix_is_taken_in_c_order(path, view):
    check(
        path, rivals((70, 90), "i4", "add"), offsets_for([61] * 99, 7), views=(view, "plain", view)
    )


@pytest.mark.parametrize("view", ["offset", "strided"])
@pytest.mark.parametrize("inclusive", [True, False])
@either_way
def test_in_place(path, view, inclusive):
    both, offsets = path.place(rivals(9000, "i4", "add"), view), offsets_for([7] * 200 + [7000], 3)
    expected = both.values.copy()
    for start, end in pairwise(offsets):
        expected[start:end] = scanned(expected[start:end], "add", inclusive)
    segmented_scan(both.array, path.put(offsets), both.array, inclusive)
    assert_same(both.read(), expected)


@either_way
def test_warps_vectors_are_taken_a_component_at_a_time(path):
    values, offsets = rivals((9000, 3), "f4", "add"), offsets_for([5] * 200 + [0, 8000])
    sums = np.concatenate([values[a:b].cumsum(0) for a, b in pairwise(offsets)])
    totals = np.stack([values[a:b].sum(0) for a, b in pairwise(offsets)])
    for function, expected in (segmented_scan, sums), (segmented_reduce, totals):
        assert_same(path.get(function(vectors(path.put(values)), path.put(offsets))), expected)


def test_results_are_allocated_if_left_out(path):
    values, offsets = path.put(np.int32([[3, 1, 4], [1, 5, 9]])), path.put(np.int64([0, 2, 2, 6]))
    assert_same(path.get(segmented_reduce(values, offsets)), np.int32([4, 0, 19]))
    assert_same(path.get(segmented_scan(values, offsets, op="max")), np.int32([3, 3, 4, 4, 5, 9]))


@pytest.mark.parametrize("op", OPS)
@either_way
def test_nans_infinities_and_large_values_stay_in_their_segments(backend, op):
    values, offsets = np.ones(30_000, "f4"), offsets_for([5] * 400 + [9000, 9000, 10_000])
    values[[2, 11, 2500]], values[[16, 12_000]], values[20] = np.nan, [np.inf, -np.inf], 2**100
    check(backend, values, offsets, op)


@pytest.mark.parametrize("inclusive", [True, False])
@either_way
def test_a_scan_keeps_the_sign_of_zero(backend, inclusive):
    offsets = offsets_for([3] * 100 + [0, 20_000])
    values, bounds = backend.put(np.full(offsets[-1], -0.0, "f4")), backend.put(offsets)
    positive = ~np.signbit(backend.get(segmented_scan(values, bounds, None, inclusive)))
    assert np.flatnonzero(positive).tolist() == ([] if inclusive else list(range(0, 301, 3)))
    assert np.flatnonzero(~np.signbit(backend.get(segmented_reduce(values, bounds)))) == [100]


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16], ids=["float16", "bfloat16"])
@either_way
def test_half_floats_accumulate_in_float32(path, dtype):
    check(path, np.ones(30_000, dtype), offsets_for([3000, 20_000, 7000]))


def test_float32_ones_do_not_stall_on_the_host():
    ones, offsets = np.ones(2**24 + 8, np.float32), np.int32([4, 2**24 + 8])
    assert segmented_reduce(ones, offsets) == segmented_scan(ones, offsets)[-1] == 2**24 + 4


@either_way
def test_float_bits_repeat_and_are_close_to_exact(backend):
    values = np.random.default_rng(1).random(150_000, np.float32)
    offsets = offsets_for([100_000, *[50] * 200, 40_000])
    source, bounds = backend.put(values), backend.put(offsets)
    exact = np.concatenate([values[a:b].cumsum(dtype="f8") for a, b in pairwise(offsets)])
    for function, right in (segmented_scan, exact), (segmented_reduce, exact[offsets[1:] - 1]):
        first, *later = (backend.get(function(source, bounds)) for _ in range(3))
        np.testing.assert_allclose(first, right, rtol=2e-6)
        assert all(first.tobytes() == again.tobytes() for again in later)


@pytest.mark.parametrize(
    ("index", "value", "cause"),
    [
        (0, -1, "from 0 to 9000, the size of values"),
        (3000, 9001, "from 0 to 9000"),
        (1500, 2**31 - 1, "from 0 to 9000"),
        (1500, -(2**31), "from 0 to 9000"),
        (2048, 6140, "less than the 6141 before it"),
        (2049, 0, "less than the 6144 before it"),
        (3000, 8996, "less than the 8997 before it"),
    ],
)
@pytest.mark.parametrize("dtype", ["i4", "i8"])
@either_way
def test_a_bad_offset_is_named_and_nothing_is_written(path, dtype, index, value, cause):
    offsets = offsets_for([3] * 3000, dtype=dtype)
    good = path.put(offsets)
    offsets[index] = value
    values, totals = path.place(rivals(9000, "i4", "add")), path.blank(3000, "i4")
    for function, out in (segmented_reduce, totals), (segmented_scan, values):
        with refused(rf"{function.__name__}.*offsets\[{index}\] is {value}, but .*{cause}"):
            function(values.array, path.put(offsets), out.array)
        assert_same(out.read(), out.values)
    segmented_reduce(values.array, good, totals.array)
    assert_same(totals.read(), values.values.reshape(-1, 3).sum(1, "i4"))


def test_the_offsets_where_blocks_meet_are_checked(emulator):
    values = emulator.put(np.ones(40, "f4"))
    # A block for each segment.
    with retuned(emulator.device, segmented_few_offset_bytes=0, segmented_cut_tiles=0):
        for index in range(1, 5):
            offsets = offsets_for([8] * 4, 8)
            offsets[index] -= 9
            with refused(rf"offsets\[{index}\]"):
                segmented_reduce(values, emulator.put(offsets))


@pytest.mark.gpu
@pytest.mark.parametrize("empty", [0, 20_000])
def test_a_graph_reads_the_offsets_at_each_replay(cupy, empty):
    values, offsets = cupy.ones(50_000, "f4"), cupy.full(3 + empty, 50_000, "i4")
    totals, sums = cupy.zeros(2 + empty, "f4"), cupy.zeros_like(values)
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        segmented_reduce(values, offsets, totals)
        segmented_scan(values, offsets, sums)
        graph = stream.end_capture()
        for middle in (30_000, 7):
            offsets[:3].set(np.int32([0, 50_001, 50_000]))
            with refused(r"offsets\[1\] is 50001"):
                graph.launch()
            offsets[:3].set(np.int32([0, middle, 50_000]))
            graph.launch()
            lengths = [middle, 50_000 - middle]
            assert totals.tolist() == lengths + [0] * empty
            assert sums[[middle - 1, -1]].tolist() == lengths


@either_way
def test_offsets_of_any_garbage_are_refused(path):
    values = path.place(np.ones(20_000, "f4"))
    noise = np.random.default_rng(0).integers(0, 20_000, 5000)
    for offsets in (noise, noise << 32, np.sort(noise)[::-1], np.int64([20_001])):
        with refused(r"segmented_scan.*offsets\["):
            segmented_scan(values.array, path.put(offsets), values.array)
    assert_same(values.read(), values.values)


@pytest.mark.parametrize("function", [segmented_reduce, segmented_scan])
def test_bad_arguments_are_named(path, function):
    values, offsets = path.put(np.ones(6, "f4")), path.put(np.int32([0, 2, 6]))
    for kind, text, arguments in [
        (TypeError, "offsets has dtype uint32", (values, path.put(np.uint32([0, 6])))),
        (ValueError, r"offsets has shape \(0,\)", (values, path.put(np.int32([])))),
        (ValueError, r"offsets has shape \(1, 2\)", (values, path.put(np.int32([[0, 6]])))),
        (TypeError, "values has dtype bool", (path.put(np.ones(6, bool)), offsets)),
        (TypeError, "out has dtype float64", (values, offsets, path.put(np.ones(2)))),
        (ValueError, r"out has shape \(3,\)", (values, offsets, path.put(np.ones(3, "f4")))),
    ]:
        with pytest.raises(kind, match=text):
            function(*arguments)
    with pytest.raises(ValueError, match="op is 'argmax', but must be one of 'add', 'min', 'max'"):
        function(values, offsets, op="argmax")


@pytest.mark.parametrize("tuning", [HOPPER, PORTABLE], ids=["hopper", "portable"])
def test_scratch_stays_under_a_hundredth_of_the_input(tuning):
    device = DryDevice(tuning)
    segmented_scan(device.array("u1", 2**33), device.array("i8", 2))
    assert 0 < scratch_bytes(device) < 2**33 // 100
    release_scratch()


@pytest.mark.parametrize(
    ("size", "segments", "launches"),
    [(2**16, 2000, 1), (2**20, 9000, 1), (2**16, 2**14, 2), (2**23, 1, 2)],
)
def test_few_offsets_take_one_launch(size, segments, launches):
    device = DryDevice(HOPPER)
    segmented_reduce(device.array("f4", size), device.array("i4", segments + 1))
    assert len(device.kernels) == launches


def workload(array):
    for short in (2000, 12_000):  # few offsets, and many
        offsets = offsets_for([0, 0, 30_001, *range(200), *[0] * short, *[1] * short, 9000], 5)
        for dtype, index, op in [("f4", "i4", "add"), ("u1", "i8", "max"), ("f8", "i4", "min")]:
            values, bounds = array(dtype, offsets[-1], skew=1), array(index, holding=offsets)
            segmented_reduce(values, bounds, op=op)
            segmented_scan(values, bounds, op=op)
            segmented_scan(values, bounds, values, False, op=op)
        segmented_scan(array("f2", 2 * offsets[-1])[::2], bounds)
        with refused("offsets"):
            segmented_scan(values, bounds[::-1], values)
