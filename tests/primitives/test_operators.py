"""Scans and reductions with other operators than addition, and the sign of zero."""

from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitives import array_reduce, array_scan, array_sum
from primitives.call_path import retuned
from primitives.dtypes import FLOATS
from primitives.precompile.dry_device import DryDevice
from primitives.runtime.tuning import HOPPER
from tests.primitives import samples
from tests.primitives.backends import open_backend, refused
from tests.primitives.samples import assert_same, fewer_examples, identity, rivals, scanned

any_dtypes = st.sampled_from(samples.ALL_DTYPES)
EXTREMES = ("min", "max", "argmin", "argmax")


def forcing(backend, kernel):
    return retuned(backend.device, kernel=kernel) if backend.device else nullcontext()


def check_scan(backend, values, op, axis, inclusive, views=("plain",) * 2, wider=None):
    source = backend.place(values, views[0])
    terms = source.values.astype(wider or values.dtype)
    expected = scanned(terms.ravel() if axis is None else terms, op, inclusive, axis or 0)
    target = backend.blank(values.shape, terms.dtype, views[1])
    array_scan(source.array, target.array, inclusive, axis=axis, dtype=wider, op=op)
    assert_same(target.read(), expected.reshape(values.shape))
    return target.read(), expected.reshape(values.shape)


def check_reduce(backend, values, op, axis=None, count=None, views=("plain",) * 2):
    source = backend.place(values, views[0])
    terms, along = (source.values.ravel(), 0) if axis is None else (source.values, axis)
    terms = np.take(terms, np.arange(terms.shape[along])[:count], along)
    with np.errstate(all="ignore"):
        expected = getattr(np, op)(terms, along, keepdims=True)
    target = backend.blank(expected.shape, expected.dtype, views[1])
    assert array_reduce(source.array, op, target.array, count, axis) is target.array
    assert_same(target.read(), expected)


@fewer_examples
@given(st.data(), samples.shapes, any_dtypes, st.sampled_from(["min", "max"]), st.booleans())
def test_any_scan_matches_numpy(as_if_large, data, shape, dtype, op, inclusive):
    views = data.draw(samples.input_views), data.draw(samples.output_views)
    axis = data.draw(samples.axes_for(shape))
    check_scan(as_if_large, rivals(shape, dtype, op), op, axis, inclusive, views)


@fewer_examples
@given(st.data(), samples.shapes.filter(all), any_dtypes, st.sampled_from(EXTREMES))
def test_any_reduction_matches_numpy(as_if_large, data, shape, dtype, op):
    axis = data.draw(samples.axes_for(shape))
    most = int(np.prod(shape)) if axis is None else shape[axis]
    count = data.draw(st.none() | st.integers(1, most).map(lambda less: most + 1 - less))
    views = data.draw(samples.input_views), data.draw(samples.output_views)
    check_reduce(as_if_large, rivals(shape, dtype, op), op, axis, count, views)


# A kernel, and a shape, an axis and views that take one of its ways.
SCANS = [
    ("scan_rows", (40_001,), 0, "offset", "plain"),
    ("scan_rows", (3000, 7), 1, "plain", "plain"),
    ("scan_rows", (5000, 7), 0, "plain", "plain"),
    ("scan_slabs", (90, 15, 35), 1, "offset", "plain"),
    ("scan_rings", (2, 1100, 37), 1, "offset", "plain"),
    ("scan_rings", (700, 613), 0, "plain", "offset"),
    ("scan_strips", (3000, 131), 0, "padded", "plain"),
    ("scan_strips", (5, 3, 2501), 1, "plain", "offset"),
    ("scan_columns", (2100, 64), 0, "plain", "plain"),
    ("scan_columns", (3, 4000), 0, "plain", "plain"),
    ("scan_columns", (36, 300), 1, "transposed", "plain"),
    ("scan_columns", (36, 150, 30), 1, "transposed", "plain"),
]


@pytest.mark.parametrize(("kernel", "shape", "axis", "source", "target"), SCANS, ids=str)
def test_each_scan_kernel_takes_each_operator(as_if_large, kernel, shape, axis, source, target):
    with forcing(as_if_large, kernel):
        for dtype, op, inclusive in [("i1", "max", False), ("bfloat16", "min", True)]:
            values = rivals(shape, dtype, op)
            if dtype != "i1":
                values.flat[::9973] = np.nan
            check_scan(as_if_large, values, op, axis, inclusive, (source, target))


@pytest.mark.parametrize("inclusive", [True, False])
@pytest.mark.parametrize(("kernel", "shape", "axis", "source", "target"), SCANS, ids=str)
def test_each_scan_kernel_keeps_the_sign_of_zero(
    as_if_large, kernel, shape, axis, source, target, inclusive
):
    values = np.full(shape, -0.0, "f2")
    values.flat[30_011::1009] = 0
    with forcing(as_if_large, kernel):
        found, expected = check_scan(as_if_large, values, "add", axis, inclusive, (source, target))
    assert_same(np.signbit(found), np.signbit(expected))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_an_exclusive_scan_starts_at_positive_zero(path, dtype):
    values = path.put(np.array([-0.0, -0.0, 0.0, -0.0], dtype))
    for inclusive, signs in [(True, [1, 1, 0, 0]), (False, [0, 1, 1, 0])]:
        assert np.signbit(path.get(array_scan(values, None, inclusive))).tolist() == signs


@pytest.mark.parametrize(("dtype", "wider"), [("i1", "i4"), ("u2", "f4"), (bool, "u1")])
def test_a_widened_scan_starts_at_the_wider_identity(as_if_large, dtype, wider):
    for shape in [(5001, 1), (1100, 37)]:
        check_scan(as_if_large, rivals(shape, dtype, "min"), "min", 0, False, wider=wider)


def test_a_long_running_max_on_the_host_carries_across_blocks():
    values = rivals((300, 400), "f4", "max")
    check_scan(open_backend("host", None), values, "max", 1, False, ("plain", "transposed"))


# Between them these take every way of both kernels.
REDUCTIONS = [
    ((100_003,), 0, "offset"),
    ((9, 5001), 1, "offset"),
    ((2000, 7), 1, "plain"),
    ((300, 129), 1, "offset"),
    ((90, 40, 5), 1, "plain"),
    ((20_005, 3), 0, "plain"),
    ((700, 64), 0, "plain"),
    ((700, 101), 0, "offset"),
    ((2, 19, 2503), 1, "padded"),
    ((131, 5, 70), 1, "transposed"),
]


@pytest.mark.parametrize(("shape", "axis", "view"), REDUCTIONS, ids=str)
def test_each_way_of_reducing_finds_the_first_winner(as_if_large, shape, axis, view):
    for dtype, op in [("i1", "max"), ("f2", "argmax"), ("u1", "argmin")]:
        values = rivals(shape, dtype, op)
        if dtype == "f2":
            values.flat[7001::4999] = np.nan
        check_reduce(as_if_large, values, op, axis, views=(view, "plain"))


@pytest.mark.parametrize(("shape", "axis", "view"), REDUCTIONS, ids=str)
def test_a_winner_at_either_end_or_none_at_all(as_if_large, shape, axis, view):
    values = np.full(shape, -np.inf, "f2")
    for place in (None, -1, -2, 1, 0):
        if place is not None:
            np.moveaxis(values, axis, 0)[place] = 1
        check_reduce(as_if_large, values, "argmax", axis, views=(view, "plain"))


@pytest.mark.parametrize("dtype", ["i8", "u8", "u4", "f8"])
def test_the_whole_range_of_wide_types_is_ordered(path, dtype):
    values = samples.summands(5000, dtype)
    values[[1234, 4321]] = identity("min", dtype), identity("max", dtype)
    check_reduce(path, values, "argmax")
    check_reduce(path, values, "min")


def test_without_out_the_result_is_a_host_scalar_or_keeps_the_axis(path):
    values = path.put(np.float32([[3, 9, 9], [-1, 4, -1]]))
    found = [array_reduce(values, op) for op in ("add", *EXTREMES)]
    assert found == [23, -1, 9, 3, 1] and found[0] == array_sum(values)
    assert [type(each) for each in found] == [np.float32] * 3 + [np.int64] * 2
    assert_same(path.get(array_reduce(values, "argmin", axis=-1)), np.int64([[0], [0]]))


@pytest.mark.parametrize("op", ["min", "argmax"])
def test_nothing_has_no_minimum_or_maximum(path, op):
    values, out = path.put(np.ones(5, "i8")), path.blank(1, "i8")
    with pytest.raises(ValueError, match=r"array_reduce: values has shape \(0, 3\), but a min"):
        array_reduce(path.put(np.ones((0, 3))), op, axis=0)
    for count in (0, path.put(np.int32([0]))):
        with refused("array_reduce.*count is 0, but a minimum or a maximum needs"):
            array_reduce(values, op, out.array, count)
    assert_same(out.read(), out.values)
    assert path.get(array_reduce(path.put(np.ones((0, 3))), op, axis=1)).shape == (0, 1)
    assert array_reduce(values, "add", count=0) == 0


def test_a_count_on_the_device_limits_the_search(path):
    values, count = path.put(np.arange(9000, dtype="f4")), path.put(np.int64([7001]))
    assert array_reduce(values, "argmax", count=count) == 7000
    assert path.get(array_scan(values, count=count, op="max"))[7000] == 7000


def test_an_unknown_operator_is_named():
    values = np.ones(3)
    with pytest.raises(ValueError, match="op is 'argmax', but must be one of 'add', 'min', 'max'"):
        array_scan(values, op="argmax")
    for op in (np.maximum, ["max"], values):
        for call in (array_scan, array_reduce):
            with pytest.raises(TypeError, match=r"op is .*, but must be one of"):
                call(values, op=op)
    with pytest.raises(TypeError, match="out has dtype float64, but must be int64"):
        array_reduce(values, "argmin", np.ones(1))


def test_positions_past_32_bits_are_kept_in_64():
    device = DryDevice(HOPPER)
    for size in (2**32, 2**32 + 1):
        array_reduce(device.array("u1", size), "argmax", device.array("i8", 1))
    assert [dict(kernel.traits)["Kept"] for kernel in device.kernels] == ["u1", "i8"]


@pytest.mark.gpu
def test_a_position_past_32_bits(cupy):
    if cupy.cuda.Device().mem_info[0] < 2**33:
        pytest.skip("needs 8 GiB of free memory")
    values = cupy.zeros(2**32 + 99, "i1")
    values[2**32 + 7 :] = 1
    assert array_reduce(values, "argmax") == 2**32 + 7


def workload(array):
    for shape, axis in samples.MATRICES:
        array_scan(array("f2", *shape, skew=1), None, False, axis=axis, op="max")
        array_reduce(array("f2", *shape, skew=1), "argmin", axis=axis)
    array_reduce(array("f4", 70_001, skew=1), "argmax")
