"""Streams, graphs and scratch memory, as seen from the emulator's side of the seam."""

import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from primitives import array_scan, array_sum, release_scratch, runlength_encode, scratch_bytes
from primitives.runtime import scratch
from primitives.runtime.views import view_of
from tests.primitives.samples import assert_same

ONES = np.ones(20_000, np.int32)
COUNTING = np.cumsum(ONES, dtype=np.int32)


def test_a_call_without_a_host_result_is_one_launch_and_no_wait(emulator):
    emulator.device.stream = 5
    matrix = emulator.put(ONES.reshape(500, 40))
    for axis in (None, 0, 1):
        array_scan(matrix, axis=axis)
        array_sum(matrix, emulator.put(ONES[:1]) if axis is None else None, axis=axis)
    runlength_encode(*(emulator.put(ONES[:size]) for size in (None, None, None, 1)))
    assert emulator.device.log == [("launch", 5)] * 7


def test_work_is_ordered_after_its_producers_and_they_after_it(emulator):
    source, target = emulator.put(ONES), emulator.put(ONES)
    emulator.device.stream, source.stream, target.stream = 5, 9, 1
    array_scan(source, target)
    before, after = [("order", 9, 5), ("order", 0, 5)], [("order", 5, 9), ("order", 5, 0)]
    assert emulator.device.log == [*before, ("launch", 5), *after]


def test_a_graph_replays_on_new_data_after_larger_calls(emulator):
    source, target = emulator.place(ONES), emulator.blank(ONES.size, np.int32)
    release_scratch()
    with emulator.device.capture(0) as graph:
        array_scan(source.array, target.array)
    assert scratch_bytes() == 0
    for factor in (2, 3):
        array_scan(emulator.put(np.tile(ONES, factor)))
        source.array.host[:] = factor
        for step in graph:
            step()
        assert_same(target.read(), COUNTING * factor)


def test_work_follows_a_producer_into_its_capture(emulator):
    source = emulator.put(ONES)
    source.stream = 9
    with emulator.device.capture(9):
        array_scan(source)
    assert emulator.device.log == [("launch", 9)]


def test_a_host_result_is_refused_during_a_capture(emulator):
    with emulator.device.capture(0) as graph, pytest.raises(ValueError, match="out is None"):
        array_sum(emulator.put(ONES))
    assert not graph


def test_threads_and_streams_have_scratch_of_their_own(emulator):
    def held_after_a_call():
        array_scan(emulator.put(ONES))
        return scratch_bytes()

    release_scratch()
    one = held_after_a_call()
    assert held_after_a_call() == one > 0
    emulator.device.stream = 5
    assert held_after_a_call() == 2 * one
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(held_after_a_call).result() == 3 * one
    assert scratch_bytes() == 2 * one
    for emulator.device.stream in range(100):
        assert held_after_a_call() <= 17 * one


def test_slots_are_cleared_when_the_tags_run_out(emulator, monkeypatch):
    monkeypatch.setattr(scratch, "LAST_TAG", 1)
    release_scratch()
    for factor in range(1, 5):
        assert_same(emulator.get(array_scan(emulator.put(ONES * factor))), COUNTING * factor)


def test_running_out_of_memory_writes_nothing_and_leaves_the_library_usable(emulator):
    source, target = emulator.put(ONES), emulator.blank(ONES.size, np.int32)

    def no_memory(size, stream):
        raise MemoryError

    release_scratch()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(emulator.device, "allocate", no_memory)
        array_scan(source, target.array)
    assert_same(target.read(), target.values)
    array_scan(source, target.array)
    assert_same(target.read(), COUNTING)


def is_freed(reference, patience=5.0):
    deadline = time.monotonic() + patience
    while reference() is not None and time.monotonic() < deadline:
        time.sleep(0.005)
    return reference() is None


def test_a_foreign_temporary_is_held_until_its_work_is_done(emulator):
    temporary = emulator.put(ONES)
    reference = weakref.ref(temporary)
    emulator.device.busy.add(0)
    array_scan(temporary, emulator.put(ONES))
    del temporary
    assert not is_freed(reference, 0.05)
    emulator.device.busy.clear()
    assert is_freed(reference)


def test_a_graph_holds_what_a_captured_call_allocated(emulator):
    source = view_of(emulator.put(ONES), "source")
    source.library, source.stream = "torch", 9
    with emulator.device.capture(9) as graph:
        reference = weakref.ref(array_scan(source))
    assert not is_freed(reference, 0.05)
    del graph
    assert is_freed(reference)


def test_an_allocated_result_is_ordered_with_cupys_stream(emulator):
    source = view_of(emulator.put(ONES), "source")
    emulator.device.stream, source.library, source.stream = 5, "torch", 9
    array_scan(source)
    assert emulator.device.log == [("order", 5, 9), ("launch", 9), ("order", 9, 5)]


def test_a_stream_that_reuses_a_handle_shares_no_scratch_with_the_old_one(emulator):
    device = emulator.device
    release_scratch()
    device.stream = 5
    device.busy.add(5)
    array_sum(emulator.put(ONES), emulator.put(ONES[:1]))
    one, reference = scratch_bytes(), weakref.ref(device.allocations.pop())
    device.reused[5] += 1
    array_sum(emulator.put(ONES), emulator.put(ONES[:1]))
    assert scratch_bytes() == 2 * one > 0
    release_scratch()
    assert not is_freed(reference, 0.05)
    device.busy.clear()
    assert is_freed(reference)
