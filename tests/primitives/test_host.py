"""What only the host path does: repeat known calls, scan in blocks, and trust the processor."""

import itertools
import tracemalloc

import numpy as np
import pytest

from primitives import (
    array_cast,
    array_inner,
    array_scan,
    array_sum,
    radix_sort_pairs,
    runlength_encode,
    segmented_sort_pairs,
)
from primitives.scan import host as scan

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
