import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitives import radix_sort_pairs, segmented_sort_pairs
from primitives.call_path import retuned
from primitives.dtypes import BFLOAT16, FLOATS, NUMERIC
from primitives.runtime import cuda
from tests.primitives.samples import around

SPREADS = ("full", "narrow", "sorted", "constant", "skewed", "few", "clusters")


def keys_of(size, dtype, spread="full"):
    """Random bits, so that floats include NaNs of both signs, infinities and subnormals."""
    rng, dtype = np.random.default_rng(size), np.dtype(dtype)
    unsigned = np.dtype(f"u{dtype.itemsize}")

    def bits(count=size):
        return rng.integers(0, np.iinfo(unsigned).max, count, unsigned, endpoint=True)

    keys = {
        "full": bits,
        "narrow": lambda: bits() >> 3 * dtype.itemsize,
        "sorted": lambda: np.sort(bits()),
        "constant": lambda: bits(1).repeat(size),
        "skewed": lambda: bits() & bits() & bits() & bits() & bits(),
        "few": lambda: rng.choice(bits(size // 20 + 1), size),
        # Top digits that look well spread, but leave groups of every size.
        "clusters": lambda: bits(4096)[rng.zipf(1.3, size) % 4096] ^ bits() >> 3 * dtype.itemsize,
    }[spread]().view(dtype)
    if dtype in FLOATS and spread == "full":
        special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], dtype)
        keys[::5] = rng.choice(special, keys[::5].size)
    return keys


def stable_order(keys, descending):
    with np.errstate(invalid="ignore"):
        keys = keys.astype(np.float32) if keys.dtype == BFLOAT16 else keys
    if not descending:
        return np.argsort(keys, kind="stable")
    return keys.size - 1 - np.argsort(keys[::-1], kind="stable")[::-1]


class Sorting:
    """Places the pairs, with Warp's spare half and a tail if `room`, and checks the outcome."""

    def __init__(self, backend, keys, values="i4", room=False, view="plain"):
        self.size = keys.size
        self.count = keys.size if room else None
        rows = [keys] + ([np.arange(keys.size).astype(values)] if values else [])
        self.placed = [
            backend.place(np.resize(r, 2 * r.size + 3) if room else r, view) for r in rows
        ]
        self.arrays = [*(placed.array for placed in self.placed), None][:2]

    def expect(self, order):
        for placed in self.placed:
            now, before = placed.read(), placed.values
            bits = f"u{now.itemsize}"
            np.testing.assert_array_equal(now[: self.size].view(bits), before[order].view(bits))
            assert now[2 * self.size :].tobytes() == before[2 * self.size :].tobytes()


def check_flat(backend, keys, descending=False, **how):
    sorting = Sorting(backend, keys, **how)
    assert radix_sort_pairs(*sorting.arrays, sorting.count, descending=descending) is None
    sorting.expect(stable_order(keys, descending))


def check_segments(backend, keys, starts, ends=None, descending=False, **how):
    sorting, order = Sorting(backend, keys, **how), np.arange(keys.size)
    for start, end in zip(starts, starts[1:] if ends is None else ends, strict=False):
        order[start:end] = start + stable_order(keys[start:end], descending)
    indices = backend.put(starts), None if ends is None else backend.put(ends)
    segmented_sort_pairs(*sorting.arrays, sorting.count, *indices, descending=descending)
    sorting.expect(order)


def offsets(*lengths):
    return np.cumsum([0, *lengths]).astype(np.int32)


# Each pair of dtypes builds up to nine kernels, so the properties draw from a few.
ways = st.fixed_dictionaries(
    {
        "descending": st.booleans(),
        "room": st.booleans(),
        "view": st.sampled_from(["plain", "offset"]),
    }
)
pair_dtypes = st.sampled_from([("i4", "i4"), ("i8", "i4"), ("f2", None)])


@given(st.integers(0, 500) | st.integers(8193, 12_000), pair_dtypes, st.sampled_from(SPREADS), ways)
def test_flat_sort_matches_numpy(path, size, dtypes, spread, way):
    check_flat(path, keys_of(size, dtypes[0], spread), values=dtypes[1], **way)


@given(
    st.lists(st.integers(0, 9) | st.integers(0, 80) | st.sampled_from([600, 2100]), max_size=50),
    pair_dtypes,
    st.sampled_from(SPREADS),
    ways,
    st.randoms(),
)
def test_unordered_segments_with_gaps_match_numpy(path, lengths, dtypes, spread, way, random):
    bounds = offsets(*lengths)
    kept = np.array(random.sample(range(len(lengths)), len(lengths) * 3 // 4), int)
    keys = keys_of(bounds[-1] + 5, dtypes[0], spread)
    check_segments(
        path, keys, bounds[kept], bounds[kept + 1].astype(np.int64), values=dtypes[1], **way
    )


@pytest.mark.parametrize("dtype", NUMERIC, ids=str)
def test_every_key_dtype(path, dtype):
    for size, descending in [(700, False), (700, True), (17_001, dtype.kind == "i")]:
        check_flat(path, keys_of(size, dtype), descending)


@pytest.mark.parametrize("dtype", ["f4", "u1"])
@pytest.mark.parametrize("values", ["c8", None])
def test_wide_values_and_none(backend, dtype, values):
    check_flat(backend, keys_of(17_001, dtype), values=values)
    for empty in (0, 600):  # few segments take other kernels than many
        bounds = offsets(5, 60, 300, 1000, 3000, 8500, *[0] * empty)
        check_segments(backend, keys_of(13_000, dtype), bounds, values=values)


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_every_spread_of_keys(backend, dtype, spread):
    check_flat(backend, keys_of(40_000, dtype, spread))


def test_flat_sizes_round_every_boundary(backend):
    for size in around(1, 1024, 2048, 4096, 8192, 12_288, 2 * 24_576):
        check_flat(backend, keys_of(size, "i4"))


def test_groups_of_ties_round_every_boundary(backend):
    rng = np.random.default_rng(0)
    sizes = [*around(2, 32, 64, 512, 2048), 8193, *[1] * 9000]
    tops = rng.integers(0, 2**24, len(sizes)).repeat(sizes) << 40
    check_flat(backend, rng.permutation(tops | rng.integers(0, 2**40, tops.size)))


def grouped_keys(size, groups):
    """Each digit is even, so the passes stop after the top two, which leave such `groups`."""
    keys = keys_of(size, "u4")
    top = keys >> 24
    if groups == "large":  # half of the top digits have one group each
        return np.where(top % 2, keys & 0xFF00FFFF | top << 16, keys & 0xFFFEFFFF)
    if groups == "crowded":
        return keys & 0xFF000001 | top << 16 | top << 8
    return keys


@pytest.mark.parametrize("groups", ["even", "large", "crowded"])
@pytest.mark.parametrize(("warps", "items"), [(2, 1), (8, 16)])
def test_groups_that_the_top_digits_leave(path, groups, warps, items):
    if not path.device:
        pytest.skip("the host has no passes")
    sizes = {"sort_group_warps": warps, "segments_local_items": items}
    with retuned(path.device, sort_group_count=0, **sizes):
        check_flat(path, grouped_keys(17_001, groups), descending=groups == "large", room=True)


def float_keys(size, spread):
    rng = np.random.default_rng(size)
    if spread == "bits":  # NaNs too, and subnormals
        return keys_of(size, "u4").view("f4")
    keys = (rng.normal(size=size) if spread != "positive" else rng.lognormal(size=size)).astype(
        "f4"
    )
    if spread == "special":
        keys[:30] = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan] * 5
    if spread == "zeros":  # so many that the keys get all four passes
        keys[::3] = 0
    if spread == "dense":  # a block's groups can then span fewer keys than a digit has values
        keys = rng.uniform(1.75, 2.5, size).astype("f4")[np.arange(size) // 3]
        runs = np.add.outer(np.arange(8) * 0x10F00, np.arange(80) * 2).ravel() + 0x401000B0
        keys[: runs.size] = runs.astype("u4").view("f4")
    if spread == "large":  # each makes a group that a small block cannot hold
        keys[:210] = (
            (keys[:3].view("u4") & 0xFFFFFFE0 | np.arange(70, dtype="u4")[:, None] % 32)
            .ravel()
            .view("f4")
        )
    return rng.permutation(keys)


@pytest.mark.parametrize(
    "spread", ["normal", "positive", "bits", "special", "zeros", "large", "dense"]
)
@pytest.mark.parametrize(("warps", "items"), [(2, 1), (8, 16)])
def test_groups_of_floats(path, spread, warps, items):
    if not path.device:
        pytest.skip("the host has no passes")
    sizes = {"sort_group_warps": warps, "segments_local_items": items}
    with retuned(path.device, sort_float_group_count=0, **sizes):
        check_flat(path, float_keys(37_001, spread), descending=warps == 2, room=warps == 2)


def test_floats_are_not_grouped_by_bits_outside_the_range(path):
    if not path.device:
        pytest.skip("the host has no passes")
    keys = float_keys(37_001, "normal")
    sorting = Sorting(path, keys)
    with retuned(path.device, sort_float_group_count=0):
        radix_sort_pairs(*sorting.arrays, None, 7, 30)
    form = np.where(keys < 0, ~keys.view("u4"), keys.view("u4"))
    sorting.expect(stable_order(form % 2**30 >> 7, False))


@pytest.mark.parametrize(("dtype", "values"), [("i4", "i4"), ("f4", None)])
@pytest.mark.parametrize("spread", ["full", "narrow", "constant", "skewed", "few"])
def test_segments_too_long_to_hold_with_their_values(path, dtype, values, spread):
    offsets = np.cumsum([1, 8193, 24_576, 40, 24_577, 5000, 16_385, 3000])
    keys = keys_of(offsets[-1] + 2, dtype, spread)
    if (dtype, spread) == ("f4", "full"):
        keys = float_keys(keys.size, "normal")
    check_segments(path, keys, offsets, descending=not values, values=values)
    # Few enough for a block each, on any GPU.
    check_segments(path, keys[: offsets[2]], offsets[:3], values=values)


@pytest.mark.parametrize("dtype", ["i4", "i8", "f4", "f8"])
@pytest.mark.parametrize("size", [500, 8000])
def test_buckets_of_every_fullness(path, dtype, size):
    rng = np.random.default_rng(size)
    for fullest in (2, 9, 17, 18, 19):
        # Near and equal keys, in a range that is otherwise sparse.
        steps = np.arange(-size, size, 2 * fullest).repeat(fullest)[:size]
        keys = steps * 2.0 ** (8 * int(dtype[1]) - 15)
        keys = keys.astype(dtype).view(f"u{dtype[1]}") + rng.integers(0, 4, size, "u1")
        check_flat(path, rng.permutation(keys).view(dtype), descending=fullest == 9)


@pytest.mark.parametrize("dtype", ["i4", "i8", "f8"])
@pytest.mark.parametrize("group", [2, 9, 10, 11, 40])
def test_short_arrays_whose_top_digits_tie(backend, dtype, group):
    unsigned, rng = f"u{dtype[1]}", np.random.default_rng(group)
    tops = keys_of(2000 // group, unsigned).repeat(group) >> 16 << 16
    keys = rng.permutation(tops | rng.choice(np.array([0, 1, 256, 65535], unsigned), tops.size))
    check_flat(backend, keys.view(dtype), descending=group == 9)


@pytest.mark.parametrize("spread", ["full", "narrow", "skewed"])
def test_segment_lengths_round_every_boundary(backend, spread):
    bounds = offsets(*around(1, 4, 32, 96, 512, 2048, 8192, 10_752), *[96] * 40, *[3] * 600)
    check_segments(backend, keys_of(bounds[-1], "i4", spread), bounds)


@pytest.mark.parametrize("lengths", [(1, 2, 700), (8192, 0, 8193), (30_000, 5)], ids=str)
def test_few_segments(backend, lengths):
    check_segments(backend, keys_of(sum(lengths), "i4"), offsets(*lengths))


@pytest.mark.parametrize("size", [900, 17_001])
@pytest.mark.parametrize(("begin", "end"), [(0, 8), (3, 21), (12, 32), (9, 9)])
def test_a_bit_range_of_the_unsigned_form(path, size, begin, end):
    integers = keys_of(size, "i4")
    floats = np.random.default_rng(0).normal(size=size).astype(np.float32)
    float_form = np.where(floats < 0, ~floats.view("u4"), floats.view("u4") + 2**31)
    for keys, form in [(integers, integers.astype(np.int64) + 2**31), (floats, float_form)]:
        sorting = Sorting(path, keys)
        radix_sort_pairs(*sorting.arrays, None, begin, end, descending=begin == 3)
        sorting.expect(stable_order(form.astype(np.int64) % 2**end >> begin, begin == 3))


@pytest.mark.parametrize("starts", [[], [3]])
def test_under_two_starts_make_no_segment(path, starts):
    check_segments(path, keys_of(9, "i4"), np.int32(starts))


@pytest.mark.parametrize("dtype", ["i4", "f8"])
@pytest.mark.parametrize(
    "shape",
    [
        (0, 5),
        (5, 0),
        (9, 1),
        (1, 300),
        (64, 4),
        (3, 70, 96),
        (9, 97),
        (5, 513),
        (3, 2049),
        (2, 8193),
    ],
    ids=str,
)
def test_each_row_is_sorted_stably(backend, shape, dtype):
    rng = np.random.default_rng(0)
    original = (rng.integers(-40, 40, shape) * 1_000_003).astype(dtype)
    keys = backend.place(original)
    values = backend.place(np.arange(original.size, dtype="i4").reshape(shape))
    radix_sort_pairs(keys.array, values.array, descending=dtype == "f8", axis=-1)
    order = np.argsort(original * (-1 if dtype == "f8" else 1), -1, kind="stable")
    assert np.array_equal(keys.read(), np.take_along_axis(original, order, -1))
    assert np.array_equal(values.read(), np.take_along_axis(values.values, order, -1))


@pytest.mark.parametrize("length", [7, 200, 9000])
def test_rows_of_keys_alone_are_sorted_by_a_range_of_bits(path, length):
    original = np.random.default_rng(0).integers(0, 2**16, (4, length), "u2")
    keys = path.place(original)
    radix_sort_pairs(keys.array, None, None, 3, 9, axis=1)
    order = np.argsort(original >> 3 & 63, 1, kind="stable")
    assert np.array_equal(keys.read(), np.take_along_axis(original, order, 1))


def workload(array):
    rng = np.random.default_rng(0)
    for size, below in [(901, 2**32), (20_001, 2**20), (1_100_001, 2**8)]:
        radix_sort_pairs(array("i4", size, below=below), array("i4", size))
    for items, groups in [(16, "even"), (16, "crowded"), (1, "large")]:
        sizes = {"sort_group_warps": 2, "segments_local_items": items}
        with retuned(cuda.devices[0], sort_group_count=0, **sizes):
            radix_sort_pairs(array("u4", holding=grouped_keys(17_001, groups)), array("i4", 17_001))
    with retuned(cuda.devices[0], sort_float_group_count=0):
        radix_sort_pairs(array("f4", holding=float_keys(37_001, "normal")), array("i4", 37_001))
    with retuned(cuda.devices[0], segments_few=0):
        for below in (2**32, 9):
            keys, offsets = array("i4", 60_000, below=below), [0, 9000, 33_000, 60_000]
            segmented_sort_pairs(keys, array("i4", 60_000), None, array("i4", holding=offsets))
    for length in (5, 300, 9000, 25_000):
        radix_sort_pairs(array("i4", 7, length, below=2**32), array("i4", 7, length), axis=1)
    clustered = rng.integers(0, 2**22, 300).repeat(40) << 40 | rng.integers(0, 2**40, 12_000)
    keys = array("i8", holding=np.r_[clustered, rng.integers(0, 2**62, 9000)])
    radix_sort_pairs(keys, array("i4", 21_000))
    for below, empty in [(2**32, 0), (2**32, 600), (9, 600)]:
        offsets = np.cumsum([0, 3, 0, 50, 96, 96, 96, 96, 300, 1500, 5000, 15_000, *[0] * empty])
        keys = array("i4", offsets[-1], below=below)
        segmented_sort_pairs(keys, array("i4", offsets[-1]), None, array("i8", holding=offsets))
