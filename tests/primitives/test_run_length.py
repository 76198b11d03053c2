import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitives import runlength_encode
from primitives.dtypes import FLOATS
from tests.primitives import samples
from tests.primitives.samples import ALL_DTYPES, around, assert_same, summands


def runs_of(size, mean, dtype):
    run_of = np.cumsum(np.random.default_rng(size).random(size) < 1 / mean)
    return summands(size + 1, dtype)[run_of]


def check(backend, values, count=None, views=("plain",) * 3):
    source = backend.place(values, views[0])
    flat = source.values.ravel()[:count]
    with np.errstate(invalid="ignore"):
        starts = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]][: flat.size])
    firsts = backend.blank(flat.size, values.dtype, views[1])
    lengths = backend.blank(flat.size, np.int32, views[2])
    runs = runlength_encode(source.array, firsts.array, lengths.array, value_count=count)
    assert type(runs) is int and runs == len(starts)
    assert firsts.read().tobytes() == flat[starts].tobytes() + firsts.values[runs:].tobytes()
    expected = np.diff(starts, append=flat.size).astype(np.int32)
    assert_same(lengths.read(), np.concatenate([expected, lengths.values[runs:]]))


@given(st.data(), samples.shapes, st.sampled_from(ALL_DTYPES), st.sampled_from([1, 3, 40, 9000]))
def test_any_view_and_count_matches_numpy(backend, data, shape, dtype, mean):
    size = int(np.prod(shape))
    count = data.draw(st.none() | st.integers(0, size).map(lambda less: size - less))
    views = [data.draw(samples.input_views), *(data.draw(samples.output_views) for _ in range(2))]
    check(backend, runs_of(size, mean, dtype).reshape(shape), count, views)


@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)
def test_every_dtype_with_short_and_long_runs(backend, dtype):
    for mean in (1, 3, 5, 7, 12, 16, 30_000):
        check(backend, runs_of(120_001, mean, dtype), views=["offset", "plain", "plain"])


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4"])
def test_stretches_of_short_and_long_runs_alternate(backend, dtype):
    rng = np.random.default_rng(0)
    means = rng.choice([1, 2, 7, 40, 9000], 400).repeat(rng.integers(1, 1500, 400))
    check(backend, summands(means.size + 1, dtype)[np.cumsum(rng.random(means.size) < 1 / means)])


@pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
def test_special_16_bit_floats_in_either_half_of_a_word(backend, dtype):
    specials = np.uint16([0, 0x8000, 1, 0x8001, 0x7C00, 0x7F80, 0x7FFF, 0xFFFF, 0x3C00])
    check(backend, np.random.default_rng(0).choice(specials, 3001).view(dtype))


def test_any_nonzero_byte_is_true(path):
    check(path, np.uint8([0, 1, 2, 128, 0, 0, 255, 1] * 9).view(bool))


def test_sizes_and_runs_round_every_tile_boundary(backend):
    for size in around(1, 12, 384, 512, 3072, 24960, 2 * 24960, 16 * 3072, 9 * 24960):
        check(backend, runs_of(size, 5, np.int32))
        check(backend, np.zeros(size, np.int32))
        check(backend, np.repeat(np.int32([7, 8]), [size, 15_000]))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_each_nan_is_a_run_and_a_run_of_zeros_keeps_its_first_sign(path, dtype):
    values = path.put(np.array([np.nan, np.nan, -0.0, 0.0, 0.0, 1], dtype))
    firsts, lengths = path.blank(6, dtype), path.blank(6, np.int32)
    assert runlength_encode(values, firsts.array, lengths.array) == 4
    assert firsts.read()[:4].tobytes() == np.array([np.nan, np.nan, -0.0, 1], dtype).tobytes()
    assert lengths.read()[:4].tolist() == [1, 1, 3, 1]


def test_subnormals_differ_from_zero_and_from_each_other(backend):
    check(backend, np.uint32([0, 1, 1, 2, 0]).view(np.float32))


@pytest.mark.parametrize(("count", "runs"), [(None, 3), (3, 2), (0, 0)])
def test_run_count_receives_the_number_of_runs(path, count, runs):
    outputs = [path.blank(size, np.int32) for size in (5, 5, 1)]
    arrays = [output.array for output in outputs]
    assert runlength_encode(path.put(np.int32([4, 4, 5, 6, 6])), *arrays, count) is arrays[2]
    assert outputs[2].read().tolist() == [runs]


def workload(array):
    for dtype, skew in [("f4", 0), ("u1", 1)]:
        values = array(dtype, 70_001, skew=skew, below=3)
        runlength_encode(values, array(dtype, 70_001), array("i4", 70_001))
    runs = array("i4", holding=np.arange(3_100_000) // 3000)
    runlength_encode(runs, runs.copy(), runs.copy())
