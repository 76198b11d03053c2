"""What only the host path does: repeat known calls, scan in blocks, and trust the processor."""

import itertools
import tracemalloc

import numpy as np
import pytest

from primitives import (
    array_cast,
    array_inner,
    array_reduce,
    array_scan,
    array_sum,
    call_path,
    radix_sort_pairs,
    runlength_encode,
    segmented_reduce,
    segmented_scan,
    segmented_sort_pairs,
    top_k,
)
from primitives.scan import host as scan
from primitives.segmented import restarts
from tests.primitives.samples import ALL_DTYPES, assert_same, rivals, scanned

CALLS = {
    "scan": array_scan,
    "cast": array_cast,
    "sum": lambda a, b: array_sum(a, b[:1]),
    "inner": lambda a, b: array_inner(a, a, b[:1]),
    "sort": radix_sort_pairs,
    "segments": lambda a, b: segmented_sort_pairs(a, b, None, np.array([0, 4])),
    "encode": lambda a, b: runlength_encode(a, b, np.empty(4, "int32")),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_repeated_call_gives_the_same_answer_and_is_still_checked(call):
    answers = []
    for _ in range(2):
        memory = np.arange(8, 0, -1, dtype="int32")
        result = call(memory[:4], memory[4:])
        answers.append((memory.tolist(), np.asarray(result).tolist()))
    assert answers[0] == answers[1] and answers[0][0] != list(range(8, 0, -1))
    with pytest.raises(ValueError, match="overlaps"):
        call(memory[:4], memory[1:5])
    frozen = memory[4:]
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        call(memory[:4], frozen)


@pytest.mark.parametrize("dtype", ["float16", "float32", "int16"])
@pytest.mark.parametrize("shape", [(5000,), (4100, 3), (3, 4100), (70, 90), (5, 66, 7)])
def test_blocks_of_a_scan_join_exactly(shape, dtype, monkeypatch):
    monkeypatch.setattr(scan, "_BLOCK", 200)
    values = np.random.default_rng(0).integers(-9, 10, shape).astype(dtype)
    axes = [None, *range(len(shape))]
    for order, axis, inclusive in itertools.product("CF", axes, (True, False)):
        source = values.copy(order)
        expected = np.cumsum(values, axis, "float64").reshape(shape) - (not inclusive) * values
        for target in (np.full(shape, 77, dtype), source):
            array_scan(source, target, inclusive, axis=axis)
            np.testing.assert_array_equal(target, expected.astype(dtype))


def test_a_repeated_call_allocates_new_results_and_makes_no_views(monkeypatch):
    def results():
        kept = np.empty((3, 2), "i4")
        return [
            array_scan(matrix, axis=1),
            array_reduce(matrix, "argmax", axis=0),
            segmented_reduce(matrix, np.array([0, 5, 12])),
            *top_k(matrix, 2),
            *top_k(matrix, 2, kept),
            *top_k(matrix, 2, None, kept.copy()),
        ]

    matrix = np.arange(12, dtype="i4").reshape(4, 3).T
    first = results()
    monkeypatch.delattr(call_path, "view_of")
    for old, new, newer in zip(first, results(), results(), strict=True):
        assert_same(new, old)
        assert new.strides == old.strides and not np.shares_memory(new, newer)


@pytest.mark.parametrize("op", ["add", "min", "max"])
@pytest.mark.parametrize("dtype", ALL_DTYPES, ids=str)
def test_many_segments_are_scanned_across_runs_and_blocks(dtype, op, monkeypatch):
    op = "max" if dtype.kind == "b" and op == "add" else op
    monkeypatch.setattr(restarts, "_BLOCK_BYTES", 4800)
    monkeypatch.setattr(restarts, "_FEW", 20)
    rng = np.random.default_rng(0)
    for lengths in ([*rng.integers(0, 30, 200), 5000, *[1] * 50, 0], [4] * 1200, [5, 0, 65] * 40):
        offsets = np.cumsum([3, *lengths])
        values = rivals(offsets[-1] + 2, dtype, op)
        for inclusive in (True, False):
            expected, both = values.copy(), values.copy()
            for start, end in itertools.pairwise(np.unique(offsets)):
                expected[start:end] = scanned(values[start:end], op, inclusive)
            assert_same(segmented_scan(both, offsets, both, inclusive, op=op), expected)


@pytest.mark.parametrize("op", ["add", "min", "max"])
@pytest.mark.parametrize("size", [205, 20_005])
def test_no_kind_of_nan_or_huge_value_reaches_the_next_segment(size, op):
    bits = [0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFF, 0x7F800000, 0xFF800000, 0x7F7FFFFF]
    small, offsets = np.float32(1e-40), np.arange(0, size + 1, 5)
    for odd in np.uint32(bits).view("f4"):
        values = np.full((size // 5, 5), small)
        values[1::2] = odd
        results = segmented_scan(values, offsets, op=op).reshape(-1, 5)
        assert (results[::2] == (np.full(5, small).cumsum() if op == "add" else small)).all()
        assert np.isnan(results[1::2]).all() == np.isnan(odd)


def test_float32_ones_do_not_stall_among_many_segments():
    ones, offsets = np.ones(2**24 + 40_008, "f4"), np.array([*range(40_001), 2**24 + 40_008])
    assert segmented_scan(ones, offsets, ones)[-1] == 2**24 + 8


@pytest.mark.parametrize("source", ["float32", "float64"])
@pytest.mark.parametrize("target", ["int32", "int64"])
def test_one_value_out_of_range_is_found_anywhere(source, target):
    limits = np.iinfo(target)
    odd = {float(limits.max + 1): limits.max, -np.inf: limits.min, np.nan: 0}
    for (value, answer), place, step in itertools.product(odd.items(), (0, 33, 66), (1, -2)):
        values = np.full(134, 1.5, source)[::step][:67]
        values[place] = value
        expected = [answer if index == place else 1 for index in range(67)]
        assert array_cast(values, np.empty(67, target)).tolist() == expected
        if values.itemsize == limits.bits // 8:
            assert array_cast(values, values.view(target)).tolist() == expected


def test_a_sum_of_ones_along_a_sliding_window_does_not_stall():
    length = 2**24 + 2
    window = np.lib.stride_tricks.sliding_window_view(np.ones(length + 1, "float32"), 2)
    assert array_sum(window, axis=0).tolist() == [[length, length]]


@pytest.mark.parametrize("dtype", ["f4", "f2", "i1"])
@pytest.mark.parametrize(("axis", "count"), [(None, None), (None, 4_000_001), (0, None), (1, 999)])
def test_an_inner_product_holds_only_a_block_of_products(dtype, axis, count):
    values = np.random.default_rng(0).integers(-1, 2, (2001, 2003)).astype(dtype).T
    other = np.ones_like(values)
    tracemalloc.start()
    result = array_inner(values, other, None, count, axis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 8
    assert np.array_equal(result, array_sum(values.copy("C"), None, count, axis))
