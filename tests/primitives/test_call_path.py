"""Calls that are recognised from their arrays' attributes, with a stand-in for CuPy's arrays."""

import ctypes
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

import primitives as p
from primitives import call_path, known_calls
from primitives.runtime import cuda, driver, scratch
from primitives.runtime.device import Kernel, Launch
from tests.primitives.backends import refused
from tests.primitives.test_host import CALLS


@pytest.fixture
def on_device(emulator, monkeypatch):
    class Array:
        def __init__(self, host):
            self.host, self.data = host, SimpleNamespace(ptr=host.ctypes.data, device_id=0)
            self.dtype, self.shape, self.strides = host.dtype, host.shape, host.strides

        def __getitem__(self, part):
            return Array(self.host[part])

    Array.__module__, Array.__name__ = "cupy", "ndarray"
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=Array))
    monkeypatch.setitem(cuda.devices, 0, emulator.device)
    return lambda values, dtype="i4": Array(emulator.put(np.array(values, dtype)).host)


@pytest.mark.parametrize("name", CALLS)
def test_a_known_call_makes_no_views_and_is_still_checked_for_overlap(on_device, monkeypatch, name):
    bounds, lengths, runs = on_device([0, 4]), on_device([0] * 4), on_device([0])
    call = CALLS | {
        "segments": lambda a, b: p.segmented_sort_pairs(a, b, None, bounds),
        "encode": lambda a, b: p.runlength_encode(a, b, lengths, runs),
    }
    start = np.arange(12, 0, -1, dtype="i4")
    expected = start.copy()
    CALLS[name](expected[:4], expected[8:])
    for repeat in range(3):
        memory = on_device(start)
        with monkeypatch.context() as patch:
            if repeat == 2:
                patch.delattr(call_path, "view_of")
            call[name](memory[:4], memory[8:])
        assert memory.host.tolist() == expected.tolist()
    if name not in ("scan", "cast"):  # which may work in place
        with pytest.raises(ValueError, match="overlaps"):
            call[name](memory[:4], memory[:4])


def test_in_place_and_overlapping_calls_are_told_from_known_ones(on_device):
    memory = on_device([1] * 16)
    for _ in range(3):
        p.array_scan(memory[:8], memory[8:])
    with pytest.raises(ValueError, match="out_array overlaps in_array"):
        p.array_scan(memory[:8], memory[4:12])
    for _ in range(3):
        memory.host[:] = 1
        p.array_scan(memory[:8], memory[:8])
        assert memory.host.tolist() == [*range(1, 9), *[1] * 8]


def test_a_new_size_of_a_known_class_makes_no_views_and_keeps_to_its_arrays(on_device, monkeypatch):
    def work(size):
        memory = on_device([*range(size, 0, -1), *[7] * (2048 - size), *[1] * 2048])
        keys, other, total = memory[:size], memory[2048:][:size], memory[4092:4093]
        p.radix_sort_pairs(keys, other)
        p.array_sum(keys, total)
        p.array_scan(keys, other)
        sums = np.arange(1, size + 1).cumsum()
        assert memory.host[:2048].tolist() == [*range(1, size + 1), *[7] * (2048 - size)]
        assert memory.host[2048:4093].tolist() == [*sums, *[1] * (2044 - size), sums[-1]]
        return memory

    work(1030)
    with monkeypatch.context() as patch:
        patch.delattr(call_path, "view_of")
        memory = [work(size) for size in (1025, 1279, 1100)][-1]
        p.array_scan(memory[:1032], memory[1032:2064])
    with pytest.raises(ValueError, match="overlaps"):
        p.array_scan(memory[:1033], memory[1032:2065])
    with pytest.raises(ValueError, match="must hold the same elements"):
        p.array_scan(memory[:1040], memory[2048:][:1030])


# Given a count, an input, two outputs like it, an array of one int32, and the bounds [0, 900].
COUNTED = {
    "scan": lambda n, x, a, b, one, bounds: p.array_scan(x, a, count=n),
    "strided scan": lambda n, x, a, b, one, bounds: p.array_scan(x[::2], a[::2], count=n),
    "sum": lambda n, x, a, b, one, bounds: p.array_sum(x, None, n),
    "argmax": lambda n, x, a, b, one, bounds: p.array_reduce(x, "argmax", None, n),
    "inner": lambda n, x, a, b, one, bounds: p.array_inner(x, b, one, n),
    "cast": lambda n, x, a, b, one, bounds: p.array_cast(x[1:], a[2:], n),
    "strided cast": lambda n, x, a, b, one, bounds: p.array_cast(x[::2], a, n),
    "select": lambda n, x, a, b, one, bounds: p.array_select(x, b, a, None, n),
    "encode": lambda n, x, a, b, one, bounds: p.runlength_encode(x, a, b, one, n),
    "bincount": lambda n, x, a, b, one, bounds: p.array_bincount(x, a, n),
    "sort": lambda n, x, a, b, one, bounds: p.radix_sort_pairs(x, a, n),
    "segments": lambda n, x, a, b, one, bounds: p.segmented_sort_pairs(x, a, n, bounds),
}


@pytest.mark.parametrize("name", COUNTED)
def test_a_new_count_of_a_known_class_makes_no_views(on_device, monkeypatch, name):
    def work(count):
        on_host = [*np.random.default_rng(0).integers(0, 5, (3, 2500), "i4")]
        on_host += [np.int32([0]), np.int32([0, 900])]
        arrays = [on_device(each) for each in on_host]
        with monkeypatch.context() as patch:
            if count in (1025, 1100, 1249):
                patch.delattr(call_path, "view_of")
            result = COUNTED[name](count, *arrays)
        expected = COUNTED[name](int(count), *on_host)
        assert isinstance(expected, np.ndarray) or result == expected
        for array, wanted in zip(arrays, on_host, strict=True):
            assert np.array_equal(array.host, wanted)

    for count in (1030, 1025, 1249, np.int64(1100), 1250):
        work(count)
    for count in (-1, 2501):
        with pytest.raises(ValueError, match=f"count is {count}|2 . count"):
            work(count)


def test_a_count_is_refused_past_its_arrays_within_a_known_class(on_device):
    values, total = on_device([1] * 1100), on_device([0])
    for count in (1030, 1099, 1100):
        assert p.array_sum(values, total, count).host[0] == count
    with pytest.raises(ValueError, match="value_count is 1101"):
        p.array_sum(values, total, 1101)
    with pytest.raises(ValueError, match="value_count is 1060"):
        p.array_sum(values[:1050], total, 1060)
    with pytest.raises(ValueError, match="overlaps"):
        p.array_sum(values, values[1096:1097], 1040)


def _segments(size):
    offsets = np.sort(np.random.default_rng(size).integers(0, size + 1, size // 9 + size % 4))
    return [_digits(size), offsets]


def _digits(*shape):
    return np.random.default_rng(shape).integers(0, 9, shape)


# Each gives a call and its arrays for a size.
RESIZED = {
    "reduce": lambda n: (p.segmented_reduce, _segments(n)),
    "reduce into": lambda n: (p.segmented_reduce, [*_segments(n), [0] * (n // 9 + n % 4 - 1)]),
    "scan into": lambda n: (p.segmented_scan, [*_segments(n), [0] * n]),
    "scan in place": lambda n: (lambda x, at: p.segmented_scan(x, at, x, False), _segments(n)),
    "bincount": lambda n: (p.array_bincount, [_digits(n), [0] * 9]),
    "top": lambda n: (lambda x: p.top_k(x, 40), [_digits(n)]),
    "top into": lambda n: (lambda x, *out: p.top_k(x, 1, *out), [_digits(n), [0], [0]]),
    "top of rows": lambda n: (lambda x: p.top_k(x, 2), [_digits(n // 32, 3, 5)]),
    "top of rows into": lambda n: (
        lambda x, out: p.top_k(x, 33, None, out),
        [_digits(n // 32, 70), _digits(n // 32, 33)],
    ),
    "sum along": lambda n: (lambda x: p.array_sum(x, None, n, 1), [_digits(3, 1300)]),
    "argmin down": lambda n: (
        lambda x: p.array_reduce(x, "argmin", None, n, 0),
        [_digits(1300, 6)],
    ),
    "inner along": lambda n: (
        lambda a, b, out: p.array_inner(a, b, out, n, -2),
        [_digits(2, 1300, 4), -_digits(2, 1300, 4), _digits(2, 1, 4)],
    ),
}


@pytest.mark.parametrize("name", RESIZED)
def test_new_shapes_of_a_known_class_make_no_views(on_device, monkeypatch, name):
    for size in (1100, 1057, 1121, 1100, 1150, 1280, 300):
        call, given = RESIZED[name](size)
        arrays, on_host = [on_device(x) for x in given], [np.array(x, "i4") for x in given]
        with monkeypatch.context() as patch:
            if size in (1057, 1121):
                patch.delattr(call_path, "view_of")
            results = call(*arrays)
        expected = call(*on_host)
        if not isinstance(results, tuple):
            results, expected = (results,), (expected,)
        for array, wanted in zip([*arrays, *results], [*on_host, *expected], strict=True):
            assert np.array_equal(array.host, wanted)


def test_new_shapes_of_a_known_class_are_still_checked(on_device):
    values, offsets, out = (
        on_device([1] * 4000),
        on_device(range(0, 2000, 10)),
        on_device([0] * 999),
    )
    p.segmented_reduce(values[:1030], offsets[:101], out[:100])
    with refused(r"offsets\[103\] is 1030, but must be from 0 to 1029"):
        p.segmented_reduce(values[:1029], offsets[:104], out[:103])
    with pytest.raises(ValueError, match=r"out has shape \(100,\)"):
        p.segmented_reduce(values[:1030], offsets[:100], out[:100])
    p.segmented_reduce(values[:1032], offsets[:101], values[1032:1132])
    with pytest.raises(ValueError, match="out overlaps values"):
        p.segmented_reduce(values[:1033], offsets[:101], values[1032:1132])
    p.segmented_reduce(values[100:1132], offsets[:101], values[:100])
    with pytest.raises(ValueError, match="out overlaps values"):
        p.segmented_reduce(values[100:1132], offsets[:102], values[:101])

    p.top_k(values[:1100], 1050)
    with pytest.raises(ValueError, match="k is 1050"):
        p.top_k(values[:1049], 1050)
    rows, kept = on_device(_digits(40, 8)), on_device(_digits(40, 2))
    p.top_k(rows[:35], 2, kept[:35])
    with pytest.raises(ValueError, match="out_values has shape"):
        p.top_k(rows[:36], 2, kept[:35])
    assert np.array_equal(
        p.top_k(rows[:36, :3], 2, kept[:36])[1].host, p.top_k(rows.host[:36, :3], 2)[1]
    )

    for size, bins in ((1030, 1030), (1040, 1040), (1040, 1030), (1050, 1030)):
        counts = on_device([7] * bins)
        p.array_bincount(on_device([0] * size), counts)
        assert counts.host.tolist() == [size] + [0] * (bins - 1)


def test_the_bits_of_a_known_class_do_not_depend_on_earlier_calls(on_device, emulator):
    """Few segments and many have their own plans, and so their own orders of adding."""
    values = on_device(np.random.default_rng(0).random(1200), "f4")
    calls = [(values[:n], on_device([0] * m + [n])) for n, m in [(1100, 4), (1110, 5), (1120, 4)]]

    def bits(calls):
        tuning = {"segmented_few_offset_bytes": 24, "segmented_tile_bytes": 200}
        with call_path.retuned(emulator.device, **tuning):
            return [p.segmented_scan(*call).host.tobytes() for call in calls]

    assert bits(calls) == [bits([call])[0] for call in calls]


def test_a_strided_result_of_one_element_says_nothing_of_longer_ones(on_device):
    values, out = on_device([1] * 1100), on_device([0] * 4)
    p.segmented_reduce(values, on_device([0, 5]), out[::2][:1])
    p.segmented_reduce(values, on_device([0, 5, 7]), out[::2])
    assert out.host.tolist() == [5, 0, 2, 0]


def test_the_driver_is_given_a_resized_launch_as_it_would_be_a_fixed_one(monkeypatch):
    def submit(config, handle, arguments, extra):
        call, params = (ctypes.c_void_p * 2).from_buffer(arguments._obj)
        shape = ctypes.string_at(config, 28), ctypes.string_at(config, 52)[32:]
        seen.append((shape, ctypes.string_at(call, 72), ctypes.string_at(params, 40)))

    seen, timed = [], []
    monkeypatch.setattr(driver, "_library", lambda: SimpleNamespace(cuLaunchKernelEx=submit))
    monkeypatch.setattr(driver, "around_launch", lambda f, x, s: nullcontext(timed.append(x)))
    params = {"a": 1, "b": [2, 3, -4], "c": 2**64 - 1}
    launch = Launch(Kernel.of("k"), 1, 96, params, 48, True, 77, resize=lambda n, m: (n + m, n, m))
    fixed = launch.resized((2**31, 9))
    assert (fixed.blocks, fixed.params) == (2**31 + 9, params | {"a": 2**31, "b": [9, 3, -4]})
    driver.launcher(5, fixed)(6, [10, 20, 30], 40, 50, 60)
    driver.resizing_launcher(5, launch)(6, [10, 20, 30, (2**31, 9)], 40, 50, 60)
    assert seen[0] == seen[1] and timed == [fixed, fixed]


@pytest.mark.parametrize("last_tag", [2, scratch.LAST_TAG])
def test_known_calls_never_read_an_earlier_calls_sums(emulator, on_device, monkeypatch, last_tag):
    monkeypatch.setattr(scratch, "LAST_TAG", last_tag)
    p.release_scratch()
    small, large, total = on_device([0] * 9000), on_device([0] * 90_000), on_device([0])
    for value, values in enumerate([large] * 4 + [small, large] * 4, 1):
        if value == 7:
            p.release_scratch()  # so that the small call leaves too little room for the large one
        emulator.device.stream = 5 * (value > 10)
        values.host[:] = value
        p.array_sum(values, total)
        assert total.host[0] == value * values.shape[0]
        assert emulator.device.log[-1] == ("launch", emulator.device.stream)
        assert p.scratch_bytes() > 0


def test_known_calls_are_forgotten_before_they_are_too_many(on_device, monkeypatch):
    monkeypatch.setattr(known_calls, "_MOST_KEPT", 3)
    values, total = on_device([1] * 8), on_device([0])
    for size in range(2, 9):
        p.array_sum(values[:size], total)
        assert total.host[0] == size
    monkeypatch.delattr(call_path, "view_of")
    assert p.array_sum(values, total) is total
    with pytest.raises(NameError, match="view_of"):
        p.array_sum(values[:2], total)


def test_the_drivers_numbers_are_those_of_its_header():
    cu = pytest.importorskip("cuda.bindings.driver")
    assert [driver._OUT_OF_MEMORY, driver._NOT_READY, driver._OTHER_STREAM_CAPTURING] == [
        cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY,
        cu.CUresult.CUDA_ERROR_NOT_READY,
        cu.CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
    ]
    assert [driver._NO_DESTRUCTOR_SYNC, driver._MOVE_REFERENCE] == [
        cu.CUuserObject_flags.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC,
        cu.CUuserObjectRetain_flags.CU_GRAPH_USER_OBJECT_MOVE,
    ]
    assert [driver._CAPTURE_RELAXED, driver._PROGRAMMATIC_SERIALIZATION, driver.POINTER_DEVICE] == [
        cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED,
        cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
        cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
    ]
