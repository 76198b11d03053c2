"""Bad arguments raise, before anything is written, an error that says what to change."""

import numpy as np
import pytest

from primitives import array_cast, array_inner, array_scan, array_sum, runlength_encode
from primitives import radix_sort_pairs as sort
from primitives import segmented_sort_pairs as sort_segments
from primitives.runtime import cuda
from tests.emulator.device import EmulatedArray

# `a(shape, dtype)` makes an array on the path under test.
REFUSALS = [
    (TypeError, "in_array is a list", lambda a: array_scan([1, 2])),
    (TypeError, "in_array has dtype complex64", lambda a: array_scan(a(4, "c8"))),
    (TypeError, "bool, which needs a numeric dtype=", lambda a: array_scan(a(4, bool))),
    (TypeError, "dtype is int16.*int32, int64, float64", lambda a: array_scan(a(4), dtype="i2")),
    (TypeError, "dtype is 'wide'", lambda a: array_scan(a(4), dtype="wide")),
    (TypeError, "out_array has dtype int64.*int32", lambda a: array_scan(a(4), a(4, "i8"))),
    (TypeError, "inclusive is 'no'", lambda a: array_scan(a(4), a(4), "no")),
    (TypeError, "axis is True", lambda a: array_scan(a((2, 2)), axis=True)),
    (IndexError, "axis is -3.*from -2 to 1", lambda a: array_scan(a((2, 2)), axis=-3)),
    (ValueError, r"out_array has shape \(5,\)", lambda a: array_scan(a(4), a(5))),
    (ValueError, r"\(3, 2\).*\(2, 3\)", lambda a: array_scan(a((2, 3)), a((3, 2)), axis=0)),
    (ValueError, "out_array .*share memory", lambda a: array_scan(a(4), a(4, view="broadcast"))),
    (TypeError, r"value_count is 2.0 \(float\)", lambda a: array_sum(a(4), a(1), 2.0)),
    (TypeError, "value_count is True", lambda a: array_sum(a(4), a(1), True)),
    (ValueError, "value_count is 5.*0 to 4", lambda a: array_sum(a(4), a(1), 5)),
    (ValueError, "value_count is -1", lambda a: array_sum(a(4), a(1), -1)),
    (ValueError, "is 3.*length of axis 0", lambda a: array_sum(a((2, 9)), None, 3, 0)),
    (ValueError, r"out has shape \(2,\).*\(1,\)", lambda a: array_sum(a(4), a(2))),
    (ValueError, r"must have \(2, 1\)", lambda a: array_sum(a((2, 3)), a(2), axis=1)),
    (TypeError, "out has dtype float32", lambda a: array_sum(a(4), a(1, "f4"))),
    (IndexError, "axis is 1", lambda a: array_sum(a(4), axis=1)),
    (TypeError, "b has dtype int64", lambda a: array_inner(a(4), a(4, "i8"))),
    (TypeError, "a has dtype bool", lambda a: array_inner(a(4, bool), a(4, bool))),
    (ValueError, r"b has shape \(2, 2\)", lambda a: array_inner(a(4), a((2, 2)))),
    (ValueError, "count is 9", lambda a: array_inner(a(4), a(4), a(1), 9)),
    (ValueError, "count is 5", lambda a: array_cast(a(4), a(9), 5)),
    (ValueError, "out_array holds 3", lambda a: array_cast(a(4), a(3))),
    (ValueError, "cast whole", lambda a: array_cast(a((2, 2)), a((2, 2)), 3)),
    (ValueError, "out_array has shape", lambda a: array_cast(a((2, 3)), a((3, 2)))),
    (TypeError, "out_array has dtype complex64", lambda a: array_cast(a(4), a(4, "c8"))),
    (TypeError, "run_values has dtype", lambda a: runlength_encode(a(4), a(4, "f4"), a(4))),
    (TypeError, "run_lengths has dtype", lambda a: runlength_encode(a(4), a(4), a(4, "i8"))),
    (ValueError, "run_lengths holds 3", lambda a: runlength_encode(a(4), a(4), a(3))),
    (ValueError, "run_count holds 2", lambda a: runlength_encode(a(4), a(4), a(4), a(2))),
    (TypeError, "run_count is a int", lambda a: runlength_encode(a(4), a(4), a(4), 1)),
    (ValueError, "value_count is 5", lambda a: runlength_encode(a(4), a(9), a(9), None, 5)),
    (ValueError, "run_lengths overlaps run_values", lambda a: runlength_encode(a(4), b := a(4), b)),
    (TypeError, "keys has dtype bool", lambda a: sort(a(4, bool), None)),
    (TypeError, "values has 2-byte", lambda a: sort(a(4), a(4, "i2"))),
    (TypeError, "begin_bit is 1.0", lambda a: sort(a(4), None, None, 1.0)),
    (ValueError, "keys has shape.*contiguous", lambda a: sort(a(4, view="strided"), None)),
    (ValueError, r"values holds 5.*2 \* count = 6", lambda a: sort(a(6), a(5), 3)),
    (ValueError, "values holds 5.*like keys", lambda a: sort(a(6), a(5))),
    (ValueError, "count is 2147483648", lambda a: sort(a(6), None, 2**31)),
    (ValueError, "end_bit is 33", lambda a: sort(a(4), None, None, 0, 33)),
    (ValueError, "begin_bit is 9.*0 to 8", lambda a: sort(a(4), None, None, 9, 8)),
    (ValueError, "values overlaps keys", lambda a: sort(b := a(4), b)),
    (TypeError, "start_indices has dtype", lambda a: sort_segments(a(4), None, 2, a(2, "u4"))),
    (ValueError, "end_indices has shape", lambda a: sort_segments(a(4), None, 2, a(2), a(3))),
    (ValueError, "one dimension", lambda a: sort_segments(a(4), None, 2, a((2, 2)))),
    (ValueError, "start_indices overlaps keys", lambda a: sort_segments(b := a(4), None, 2, b)),
    (TypeError, "count has dtype float32", lambda a: array_scan(a(4), count=a(1, "f4"))),
    (ValueError, "value_count holds 2", lambda a: array_sum(a(4), a(1), a(2))),
    (ValueError, "count is an array, but with an axis", lambda a: array_sum(a(4), a(1), a(1), 0)),
    (ValueError, "value_count overlaps out", lambda a: array_sum(a(4), b := a(1), b)),
    (ValueError, "only a flat scan", lambda a: array_scan(a((2, 2)), axis=0, count=1)),
    (ValueError, "count is 5.*0 to 4", lambda a: array_scan(a(4), a(4), count=5)),
    (ValueError, "temp_storage overlaps in_array", lambda a: array_scan(b := a(4), a(4), True, b)),
    (
        ValueError,
        "temp_storage .*contig",
        lambda a: array_scan(a(4), None, 1, a(4, view="strided")),
    ),
    (ValueError, "only a flat sort", lambda a: sort(a((2, 2)), None, 1, axis=1)),
    (ValueError, "axis is 0, but must be the last", lambda a: sort(a((2, 2)), None, axis=0)),
    (IndexError, "axis is 2", lambda a: sort(a((2, 2)), None, axis=2)),
    (ValueError, r"values has shape \(3, 2\)", lambda a: sort(a((2, 3)), a((3, 2)), axis=1)),
    (ValueError, "out overlaps values", lambda a: array_sum(b := a(1), b)),
]


@pytest.mark.parametrize(("kind", "message", "call"), REFUSALS, ids=[r[1] for r in REFUSALS])
def test_refused(path, kind, message, call):
    made = []

    def array(shape, dtype="i4", view="plain"):
        made.append(path.blank(shape, dtype, view))
        return made[-1].array

    with pytest.raises(kind, match=message) as caught:
        call(array)
    assert isinstance(caught.value, RuntimeError)
    assert all(placed.read().tobytes() == placed.values.tobytes() for placed in made)


def test_partial_overlap_is_refused_and_interleaved_views_are_not(path):
    memory = path.upload(np.ones(20, np.int32).view(np.uint8))

    def view(start, step):
        return path.view(memory, np.dtype("i4"), (10,), 4 * start, (4 * step,))

    for call in (array_scan, array_cast):
        for source, target in [((0, 1), (1, 1)), ((0, 1), (9, -1)), ((0, 1), (0, 2))]:
            with pytest.raises(ValueError, match="out_array overlaps in_array"):
                call(view(*source), view(*target))
    assert path.get(array_scan(view(0, 2), view(1, 2))).tolist() == list(range(1, 11))


@pytest.mark.parametrize(
    ("shape", "steps", "overlaps"),
    [((3, 3), (10, 20), True), ((2, 4, 2), (100, 7, 21), True), ((3, 2), (2, 3), False)],
)
def test_an_output_whose_rows_interleave_must_not_overlap_itself(path, shape, steps, overlaps):
    strides = tuple(4 * step for step in steps)
    out = path.view(path.upload(np.zeros(800, np.uint8)), np.dtype("i4"), shape, 0, strides)
    values = np.arange(np.prod(shape), dtype="i4").reshape(shape)
    if overlaps:
        with pytest.raises(ValueError, match="out_array has elements that share memory"):
            array_cast(path.put(values), out)
    else:
        assert path.get(array_cast(path.put(values), out)).tolist() == values.tolist()


def test_read_only_arrays_are_inputs_only(emulator):
    frozen = np.arange(4, dtype=np.int32)
    frozen.flags.writeable = False
    for array in (frozen, EmulatedArray(frozen)):
        assert array_sum(array) == 6
        with pytest.raises(ValueError, match="out_array is read-only"):
            array_scan(array, array)


def test_host_and_device_arrays_do_not_mix(emulator):
    with pytest.raises(ValueError, match="out_array is on the host, but must be with in_array"):
        array_scan(emulator.put(np.int32([1])), np.int32([0]))


def test_unaligned_memory_works_on_the_host_and_is_refused_on_a_device(emulator):
    packed = np.ones(5, np.dtype([("pad", "u1"), ("value", "i4")]))["value"]
    assert array_sum(packed) == 5
    with pytest.raises(ValueError, match="multiples of its item size"):
        array_sum(EmulatedArray(packed))


def test_masked_and_byte_swapped_arrays_are_refused():
    with pytest.raises(TypeError, match="masked"):
        array_sum(np.ma.array([1, 2], mask=[0, 1]))
    with pytest.raises(TypeError, match="native byte order"):
        array_sum(np.ones(2, np.dtype("i4").newbyteorder()))


def test_run_length_encoding_refuses_more_than_int32_can_count():
    many = np.broadcast_to(np.int8(1), 2**31)
    with pytest.raises(ValueError, match="2147483648 elements.*2147483647"):
        runlength_encode(many, np.empty(1, np.int8), np.empty(1, np.int32))


def test_host_arrays_touch_no_gpu(monkeypatch):
    monkeypatch.setattr(cuda, "devices", None)
    assert array_sum(np.arange(4), value_count=np.int64(3)) == 3
