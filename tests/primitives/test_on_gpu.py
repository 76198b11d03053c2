"""Sizes that only real hardware can take."""

import gc

import numpy as np
import pytest

from primitives import (
    array_cast,
    array_inner,
    array_scan,
    array_sum,
    radix_sort_pairs,
    release_scratch,
    runlength_encode,
    scratch_bytes,
    segmented_sort_pairs,
)
from tests.primitives.backends import open_backend

pytestmark = pytest.mark.gpu


@pytest.fixture
def roomy(cupy):
    if cupy.cuda.Device().mem_info[0] < 24 * 2**30:
        pytest.skip("needs 24 GiB of free GPU memory")
    yield cupy
    gc.collect()
    cupy.get_default_memory_pool().free_all_blocks()


def test_more_than_2_to_the_32_elements(roomy):
    size = 2**32 + 3 * 2**10
    ones, out = roomy.ones(size, np.uint8), roomy.zeros(size, np.uint8)
    ones[-2] = 5
    assert array_sum(ones, dtype=np.int64) == size + 4
    assert array_inner(ones, ones) == 24
    assert array_sum(ones[::-1], dtype=np.int64) == size + 4
    assert array_sum(ones.reshape(-1, 1024), axis=0, dtype=np.int64)[0, -2] == size // 1024 + 4
    assert array_sum(ones.reshape(-1, 256), axis=1)[-1, 0] == 4
    array_scan(ones, out)
    assert out[-3:].tolist() == [254, 3, 4]
    assert bool((out[:-256].reshape(-1, 256) == roomy.arange(1, 257).astype(np.uint8)).all())
    array_scan(ones.reshape(-1, 1024), out.reshape(-1, 1024), axis=0)
    assert out[-3:].tolist() == [3, 7, 3]
    rows = size // 1001
    odd = array_scan(ones[-rows * 1001 :].reshape(rows, -1), axis=0)
    assert odd[-1, -3:].tolist() == [rows % 256, (rows + 4) % 256, rows % 256]
    wide = array_cast(ones, roomy.zeros(size, np.float16))
    assert wide[-3:].tolist() == [1, 5, 1] and wide.min() == 1


@pytest.mark.parametrize("name", ["gpu", "gpu-sm75"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "f4", "f8"])
def test_full_grids_scan_and_sum_at_odd_widths(monkeypatch, name, dtype):
    cupy = open_backend(name, monkeypatch).cupy
    values = cupy.random.default_rng(0).integers(-3, 4, 2**26 + 1, np.int8).astype(dtype)
    wide = np.float64 if dtype[0] == "f" else np.int64
    for width in (3, 17, 35, 129, 301, 501, 1024, 40_001):
        matrix = values[width % 2 :][: 2**26 // width * width].reshape(-1, width)
        for axis in (0, 1):
            expected = matrix.cumsum(axis, wide).astype(dtype)
            assert bool((array_scan(matrix, axis=axis) == expected).all()), (width, axis)
            assert bool((array_sum(matrix, axis=axis) == expected.take([-1], axis)).all())


@pytest.mark.parametrize("name", ["gpu", "gpu-sm75"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "i4", "i8"])
def test_full_grids_encode_runs_of_any_length(monkeypatch, name, dtype):
    cupy = open_backend(name, monkeypatch).cupy
    uniform = cupy.random.default_rng(0).random(2**24 + 5, np.float32)
    firsts, lengths = cupy.empty(uniform.size, dtype), cupy.empty(uniform.size, np.int32)
    for mean in (1, 3, 7, 12, 16, 5000):
        values = (cupy.cumsum(uniform <= 1 / mean) % 101).astype(dtype)
        starts = cupy.r_[0, cupy.flatnonzero(values[1:] != values[:-1]) + 1, values.size]
        runs = runlength_encode(values, firsts, lengths)
        assert runs == starts.size - 1
        assert bool((firsts[:runs] == values[starts[:-1]]).all())
        assert bool((lengths[:runs] == cupy.diff(starts)).all())


def test_run_length_encoding_at_its_limit(roomy):
    values = roomy.zeros(2**31 - 1, np.uint8)
    firsts, lengths = roomy.empty_like(values), roomy.empty(values.size, np.int32)
    values[-1] = 1
    assert runlength_encode(values, firsts, lengths) == 2
    assert lengths[:2].tolist() == [2**31 - 2, 1]


@pytest.mark.parametrize("name", ["gpu", "gpu-sm75"])
@pytest.mark.parametrize(("dtype", "bits"), [("u4", 32), ("u4", 21), ("u4", 8), ("u8", 62)])
@pytest.mark.parametrize("size", [2**18 + 1, 2**20, 2**24 + 5])
def test_full_grids_sort_stably(monkeypatch, name, dtype, bits, size):
    cupy = open_backend(name, monkeypatch).cupy
    rng = np.random.default_rng(size)
    original = cupy.asarray(rng.integers(0, 2**bits, size, dtype))
    cuts = np.cumsum(np.minimum(rng.zipf(1.6, 3000), size // 9)).clip(0, size)
    for starts in (None, cupy.asarray(np.r_[0, cuts, size])):
        keys, order = original.copy(), cupy.arange(size, dtype=np.int32)
        border = cupy.zeros(size + 1, bool)
        if starts is None:
            radix_sort_pairs(keys, order)
        else:
            segmented_sort_pairs(keys, order, None, starts)
            border[starts] = True
            segment = cupy.cumsum(border)
            assert bool((segment[order] == segment[:-1]).all())
        rises = (keys[1:] > keys[:-1]) | (keys[1:] == keys[:-1]) & (order[1:] > order[:-1])
        assert bool((rises | border[1:-1]).all()) and bool((original[order] == keys).all())


def test_a_sort_never_follows_the_route_of_the_one_queued_before(cupy):
    size = 2**22 + 3
    spread = cupy.asarray(np.random.default_rng(0).integers(0, 2**32, size, "u4"))
    inputs = [spread & mask for mask in (0, 2**32 - 1, 255, 0xF00F_FFFF, 2**21 - 1)]
    order = np.random.default_rng(0).integers(0, len(inputs), 40)
    arrays = [inputs[which].copy() for which in order]
    for keys in arrays:
        radix_sort_pairs(keys, None)
    answers = [cupy.sort(keys) for keys in inputs]
    for which, keys in zip(order, arrays, strict=True):
        assert bool((keys == answers[which]).all())


def test_a_sort_at_its_limit(roomy):
    keys = roomy.full(2**31 - 1, 7, np.uint8)
    keys[0], keys[-1] = 9, 3
    radix_sort_pairs(keys, None)
    release_scratch()
    assert keys[:2].tolist() == [3, 7] and keys[-2:].tolist() == [7, 9]


def test_2_to_the_25_ones(cupy):
    ones = cupy.ones(2**25, np.float32)
    assert array_sum(ones) == array_inner(ones, ones) == array_scan(ones)[-1].item() == 2**25


@pytest.mark.parametrize("name", ["gpu", "gpu-sm75"])
@pytest.mark.parametrize("width", [1, 3, 32, 100, 1001, 4096, 2**18, 2**24])
def test_full_grids_are_right_and_repeat_within_the_scratch_budget(monkeypatch, name, width):
    cupy = open_backend(name, monkeypatch).cupy
    shape = (2**25 // width, width)
    floats = cupy.random.default_rng(1).random(shape, np.float32)
    whole = (floats * 1000).astype(np.int32)
    release_scratch()
    for axis in (0, 1):
        sums = array_scan(whole, axis=axis)
        steps = cupy.diff(sums, axis=axis, prepend=np.int32(0))
        assert bool((steps == whole).all())
        assert bool((array_sum(whole, axis=axis) == sums.take([shape[axis] - 1], axis)).all())
        for call in (array_scan, array_sum):
            first = call(floats, axis=axis)
            assert all(bool((call(floats, axis=axis) == first).all()) for _ in range(3))
    assert 0 < scratch_bytes() < floats.nbytes / 100 + 2**20
