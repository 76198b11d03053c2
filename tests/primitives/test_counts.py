"""Counts that are read when the work runs, sizes that share a plan, and the caller's scratch."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import primitives as p
from primitives.precompile.dry_device import DryDevice
from primitives.runtime.counts import size_class
from primitives.runtime.tuning import HOPPER
from tests.primitives.backends import vectors
from tests.primitives.samples import assert_same, exact, summands
from tests.primitives.test_sorts import Sorting, keys_of, offsets

SIZE = 30_000
COUNTS = [-(2**31), 0, 1, 3, 3071, 3072, 3073, 12_345, SIZE - 1, SIZE, 2**31 - 1]


def counts(backend, most, dtype="i4"):
    """Each as the array to pass, and what it is clamped to."""
    wide = [-(2**40), 2**32 + 5, 2**63 - 1] * (dtype == "i8")
    return [(backend.put(np.array([n], dtype)), min(max(n, 0), most)) for n in COUNTS + wide]


LAYOUTS = pytest.mark.parametrize(
    ("dtype", "view", "count_dtype"), [("i4", "plain", "i4"), ("f2", "transposed", "i8")]
)


@LAYOUTS
def test_a_scan_stops_at_its_count(backend, dtype, view, count_dtype):
    source = backend.place(summands((200, 150), dtype), view)
    sums = np.cumsum(exact(source.values)).astype(dtype)
    for count, n in [*counts(backend, SIZE, count_dtype), (0, 0), (4100, 4100)]:
        target = backend.blank((200, 150), dtype, view)
        p.array_scan(source.array, target.array, count=count)
        assert_same(target.read().ravel(), np.r_[sums[:n], target.values.ravel()[n:]])


@pytest.mark.parametrize(
    ("dtype", "view"), [("i4", "plain"), ("u1", "offset"), ("f4", "transposed")]
)
def test_sums_stop_at_their_count(backend, dtype, view):
    a, b = (backend.place(summands((200, 150), dtype, seed), view) for seed in (0, 1))
    x, y = (exact(each.values).ravel() for each in (a, b))
    for count, n in counts(backend, SIZE, "i8"):
        assert p.array_sum(a.array, value_count=count) == x[:n].sum().astype(dtype)
        out = p.array_inner(a.array, b.array, backend.blank(1, dtype).array, count)
        assert backend.get(out) == (x[:n] * y[:n]).sum().astype(dtype)


@LAYOUTS
def test_encoding_stops_at_its_count_or_at_the_end_of_an_output(backend, dtype, view, count_dtype):
    values = backend.place((np.arange(SIZE) // 7 % 99).astype(dtype).reshape(200, 150), view)
    for count, n in counts(backend, SIZE - 9, count_dtype):
        firsts, lengths = backend.blank(SIZE, dtype), backend.blank(SIZE - 9, "i4")
        runs = p.runlength_encode(values.array, firsts.array, lengths.array, None, count)
        assert runs == -(-n // 7)
        assert_same(firsts.read(), np.r_[values.values.ravel()[:n:7], firsts.values[runs:]])
        expected = np.diff(np.r_[0:n:7, n]).astype("i4")
        assert_same(lengths.read(), np.r_[expected, lengths.values[runs:]])


@pytest.mark.parametrize(("dtype", "half"), [("i4", 5000), ("i4", 13_000), ("u8", 13_000)])
def test_a_sort_stops_at_its_count_and_spoils_only_the_second_half(backend, dtype, half):
    original = summands(2 * half + 1, dtype)
    original[::3] = original[::3] % 500 + original[0] // 2  # groups of ties in the top digits
    for count, n in counts(backend, half)[1:-2:2] + counts(backend, half, "i4")[-1:]:
        keys, values = backend.place(original), backend.place(np.arange(3 * half, dtype="i4"))
        p.radix_sort_pairs(keys.array, values.array, count)
        order = np.r_[np.argsort(original[:n], kind="stable"), n:half]
        assert_same(keys.read()[:half], original[order])
        assert_same(values.read()[:half], order.astype("i4"))
        assert keys.read()[-1] == original[-1]
        assert_same(values.read()[2 * half :], values.values[2 * half :])


@pytest.mark.parametrize("empty", [0, 600])
def test_a_segmented_sort_works_in_the_room_after_its_count(backend, empty):
    keys, starts = keys_of(21_001, "i4"), offsets(5, 700, 20_296, *[0] * empty)
    sorting = Sorting(backend, np.r_[keys, keys[:500]], room=True)
    p.segmented_sort_pairs(*sorting.arrays, keys.size, backend.put(starts))
    order = np.lexsort((keys, np.searchsorted(starts, np.arange(keys.size), "right")))
    for placed in sorting.placed:
        assert_same(placed.read()[: keys.size], placed.values[order])
        assert_same(placed.read()[2 * keys.size :], placed.values[2 * keys.size :])


def test_counts_are_of_whole_vectors(path):
    values = summands((5000, 3), "i4")
    source, target = vectors(path.put(values)), path.blank((5000, 3), "i4")
    count = path.put(np.int32([4001]))
    p.array_scan(source, vectors(target.array), count=count)
    assert_same(target.read(), np.r_[values[:4001].cumsum(0, "i4"), target.values[4001:]])
    p.array_cast(source, vectors(target.array), 3001)
    assert_same(
        target.read()[2999:3003], np.r_[values[2999:3001], values.cumsum(0, "i4")[3001:3003]]
    )
    assert_same(p.array_sum(source, value_count=count), values[:4001].sum(0, "i4"))
    assert p.array_inner(source, source, count=count) == (values[:4001] ** 2).sum(dtype="i4")


def test_one_graph_serves_every_count(emulator):
    keys, lengths, firsts, starts = (emulator.put(np.zeros(24_000, "i4")) for _ in range(4))
    count, runs, total = (emulator.put(np.int32([0])) for _ in range(3))
    with emulator.device.capture(0) as graph:
        p.radix_sort_pairs(keys, None, count)
        p.runlength_encode(keys, firsts, lengths, runs, count)
        p.array_scan(lengths, starts, False, count=runs)
        p.array_sum(lengths, total, runs)
    for n in (12_000, 0, 777):
        keys.host[:], count.host[:] = summands(24_000, "i4", n) % 5000, n
        cells, sizes = np.unique(keys.host[:n], return_counts=True)
        for step in graph:
            step()
        assert (runs.host[0], total.host[0]) == (len(cells), n)
        assert starts.host[: len(cells)].tolist() == (sizes.cumsum() - sizes).tolist()


def test_arrays_that_python_takes_for_integers_are_still_counts(emulator):
    matrix = np.ones((4, 5), "i4")
    assert p.array_sum(emulator.put(matrix), value_count=np.array(7)) == 7
    assert p.array_sum(matrix, None, np.array(2), 0).tolist() == [[2] * 5]
    assert p.array_sum(matrix, value_count=np.array(7, "u1")) == 7
    with pytest.raises(ValueError, match="value_count is on the host, but must be with values"):
        p.array_sum(emulator.put(matrix), value_count=np.int32([7]))


@given(st.integers(0, 2**22))
def test_a_size_class_is_at_most_a_quarter_larger(size):
    assert size <= size_class(size) == size_class(size_class(size)) <= 1.25 * size


def test_the_sizes_of_a_class_are_planned_once(monkeypatch):
    device, launches = DryDevice(HOPPER), []
    prepare = device.prepare
    monkeypatch.setattr(device, "prepare", lambda x: launches.append(x) or prepare(x))
    planned = []
    for size in (90_001, 81_921, 98_303):
        values = device.array("f4", size)
        p.array_scan(values), p.array_sum(values), p.radix_sort_pairs(values, None)
        p.radix_sort_pairs(device.array("f4", 2 * 10**5), None, size)
        planned.append(len(launches))
    p.release_scratch()
    assert planned[0] == planned[-1] > 0


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "view"),
    [
        ((7, 3000), 1, "f4", "offset"),
        ((3000, 64), 0, "i4", "plain"),
        ((3000, 3), 0, "i1", "plain"),
        ((2, 3000, 9), 1, "i4", "padded"),
    ],
)
def test_counts_along_an_axis_that_share_a_plan(path, shape, axis, dtype, view):
    values = path.place(summands(shape, dtype), view)
    for count in (2561, 2999):
        part = values.values.take(range(count), axis)
        sums = p.array_sum(values.array, None, count, axis)
        assert np.array_equal(path.get(sums), part.sum(axis, dtype, keepdims=True))
        places = p.array_reduce(values.array, "argmax", None, count, axis)
        assert np.array_equal(path.get(places), part.argmax(axis, keepdims=True))
    with pytest.raises(ValueError, match="value_count is 3001"):
        p.array_sum(values.array, None, 3001, axis)
    with pytest.raises(IndexError, match="axis is 3"):
        p.array_sum(values.array, None, 2999, 3)


def test_a_plan_that_reports_faults_prepares_each_launch_once(monkeypatch):
    device, kernels = DryDevice(HOPPER), []
    prepare = device.prepare
    monkeypatch.setattr(device, "prepare", lambda x: kernels.append(x.kernel) or prepare(x))
    out = device.array("i4", 9)
    for size in (1025, 1279):
        p.array_bincount(device.array("i4", size), out)
    assert [kernel.name for kernel in kernels] == ["bincount_shared"]


@pytest.mark.parametrize(("shape", "axis", "count"), [(70_001, None, 9000), ((3000, 131), 0, None)])
def test_a_scan_with_the_callers_storage_allocates_nothing(backend, shape, axis, count):
    values = summands(shape, "i4")
    size = p.array_scan_temp_storage_size(values.size, "i4")
    storage = backend.place(np.full(size, 1, "u1"), "offset")
    p.release_scratch()
    for factor in (1, 3):
        target = backend.blank(shape, "i4")
        p.array_scan(
            backend.put(values * factor), target.array, True, storage.array, axis=axis, count=count
        )
        assert_same(target.read()[:count], np.cumsum(values * factor, axis, "i4")[:count])
    storage.read()
    assert p.scratch_bytes() == 0


def test_storage_that_is_too_small_is_refused_and_the_host_needs_none(emulator):
    ones = np.ones(70_000, "i4")
    with pytest.raises(ValueError, match=r"temp_storage holds 8 bytes, but this scan needs \d+"):
        p.array_scan(emulator.put(ones), None, True, emulator.put(ones[:2]))
    assert p.array_scan_temp_storage_size(70_000, "i4", "cpu") == 0
    assert p.array_scan(ones, temp_storage=np.empty(0, "f8"))[-1] == 70_000
    with pytest.raises(ValueError, match="count is -1"):
        p.array_scan_temp_storage_size(-1, "i4")


def workload(array):
    for n in (0, 20_001):
        count, values = array("i4", holding=[n]), array("i8", 50_000, below=2**62)
        p.radix_sort_pairs(values, array("i4", 50_000), count)
        p.array_scan(values, None, True, array("u1", 9000, skew=1), count=count)
        p.array_inner(values, values, count=count)
        p.array_cast(array("u1", 50_000, skew=3), values, n + 9)
        p.runlength_encode(values, values.copy(), array("i4", 50_000), None, count)
