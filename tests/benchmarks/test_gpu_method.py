"""The GPU's method of timing, on a simulated one. test_gpu_truth.py has the real one."""

import itertools
import statistics

import pytest

from benchmarks.harness.record.flags import Flag
from benchmarks.harness.timing import gpu as method
from benchmarks.harness.timing.sampling import FULL
from tests.benchmarks import simulated_gpu
from tests.benchmarks.simulated_gpu import FULL_CLOCK, LAUNCH, US, SimulatedGpu

OVERHEAD = 2.8  # microseconds, of two events and a launch


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(method, "find_profiler", lambda: None)
    return SimulatedGpu(monkeypatch)


def time(call, restore=None):
    samples = method.Gpu().time(call, restore, FULL)
    return statistics.median(samples.values) / US, samples.flags


@pytest.mark.parametrize("length", [0, 20, 300])
@pytest.mark.parametrize("where", ["default", "side", "current", "new"])
def test_every_stream_reads_as_the_default_one(world, where, length):
    side = world.stream()
    world.current = side if where == "current" else world.default
    stream = {"side": lambda: side, "new": world.stream}.get(where, lambda: None)
    found = time(lambda: world.launch(length * US, stream()))
    assert found == (pytest.approx(length + OVERHEAD, abs=0.01), 0)


@pytest.mark.parametrize("current", [False, True])
def test_so_does_a_stream_that_is_slow_to_wait_for(world, monkeypatch, current):
    monkeypatch.setattr(method, "find_profiler", lambda: world.profiler)
    side = world.stream()
    side.hop, world.current = 1.3 * US, side if current else world.default
    found = time(lambda: world.launch(20 * US, side))
    assert found == (pytest.approx(20 + OVERHEAD, abs=0.01), 0)


def test_a_host_that_is_slower_than_in_the_warm_up_is_still_hidden(world):
    delays = itertools.chain([0] * FULL.warm_calls, itertools.repeat(200 * US))
    found, flags = time(lambda: (world.wait(next(delays)), world.launch(500 * US)))
    assert found == pytest.approx(500 + OVERHEAD) and Flag.SYNCHRONISES not in flags


def test_streams_that_are_never_joined_are_all_waited_for(world):
    side = world.stream()
    found, _ = time(lambda: (world.launch(100 * US), world.launch(500 * US, side)))
    assert 500 < found < 506
    found, _ = time(lambda: (world.launch(4 * US), world.launch(20 * US, side)))
    assert found == pytest.approx(20 + OVERHEAD, abs=0.01)


def test_a_restore_on_another_stream_is_not_timed(world):
    side = world.stream()
    found, _ = time(lambda: world.launch(20 * US, side), lambda: world.launch(900 * US, side))
    assert found == pytest.approx(20 + OVERHEAD, abs=0.01)


@pytest.mark.parametrize("length", [100, 1500, 10_000])
def test_work_on_the_host_is_not_hidden_behind_the_spin(world, length):
    found, flags = time(lambda: world.wait(length * US))
    assert found == pytest.approx(length, rel=0.01) and flags == Flag.WALL


def test_a_call_that_waits_for_its_kernel_is_flagged(world):
    found, flags = time(lambda: (world.launch(5000 * US), world.synchronize()))
    assert 5000 < found < 5020 and flags == Flag.SYNCHRONISES | Flag.WALL


def test_slow_first_calls_are_not_timed(world):
    lengths = itertools.chain([0.05] * 10, itertools.repeat(100 * US))
    assert time(lambda: world.launch(next(lengths))) == (pytest.approx(100 + OVERHEAD), 0)


@pytest.mark.parametrize("length", [3000, 12_000])
def test_the_gpu_rests_only_where_its_clock_drops(world, length):
    right = pytest.approx(length + OVERHEAD)
    assert time(lambda: world.launch(length * US)) == (right, 0)
    samples = method.Gpu().time(lambda: world.launch(length * US, hot=True), None, FULL)
    assert max(samples.values) / US == right
    assert (samples.flags, samples.clock) == (Flag.RESTED, FULL_CLOCK)


def test_an_old_driver_times_one_stream_and_refuses_two(monkeypatch):
    world = SimulatedGpu(monkeypatch, old_driver=True)
    side = world.stream()
    assert time(lambda: world.launch(500 * US)) == (pytest.approx(500 + OVERHEAD), 0)
    with pytest.raises(RuntimeError, match="CUDA 12.5"):
        time(lambda: world.launch(500 * US, side))


@pytest.mark.parametrize("cupti", [True, False])
def test_jax_is_timed_by_its_kernels_or_else_flagged(world, monkeypatch, cupti):
    side = world.stream()
    monkeypatch.setattr(method, "jax_arrays", lambda: [object()])
    monkeypatch.setattr(method, "find_profiler", lambda: world.profiler if cupti else None)
    monkeypatch.setattr(method, "wait_for_jax", lambda _: (world.synchronize(), world.wait(1e-4)))
    found, flags = time(lambda: world.launch(250 * US, side))
    if cupti:
        assert (found, flags) == (pytest.approx(250), Flag.SPAN)
    else:
        assert found > 250 and flags == Flag.SYNCHRONISES | Flag.WALL


def test_a_record_contradicts_only_a_time_that_is_far_too_short(world):
    def trace(longest, first=()):
        lengths = itertools.chain(first, itertools.repeat(500 * US))
        return method.Gpu().trace(
            lambda: world.launch(next(lengths)), None, world.profiler, longest, True
        )

    kernels, fault = trace(400 * US)
    assert [(k.name, k.seconds) for k in kernels.kernels] == [("work", 500 * US)]
    assert fault == "" and trace(500 * US, first=[0.01] * 6)[1] == ""
    assert "105.0 us or less, but its kernels run for 500.0 us" in trace(105 * US)[1]


def test_a_warm_cache_is_not_evicted(world):
    backend = method.Gpu()
    backend.time(backend.bare_launch, None, FULL)
    backend.warm = True
    with world.profiler.record() as recording:
        samples = backend.time(lambda: world.launch(500 * US), None, FULL)
    assert samples.flags == Flag.WARM and "evict_l2" not in {a.name for a in recording.activities}


def test_lines_that_outlive_the_flush_are_dropped_for_a_call_that_has_some(world):
    def call():
        world.launch((78 if world.lasting else 142) * US)
        world.lasting.add("lines")

    assert time(call) == (pytest.approx(142 + OVERHEAD), 0)


@pytest.mark.parametrize(
    ("launches", "length", "is_timed"), [(1, 5, False), (50, 1, True), (50, 100, False)]
)
def test_an_empty_launch_is_timed_beside_a_call_of_many_small_ones(
    world, launches, length, is_timed
):
    found = method.Gpu().time(
        lambda: [world.launch(length * US) for _ in range(launches)], None, FULL
    )
    assert found.empty_launch == pytest.approx(is_timed * LAUNCH, rel=0.03)


def test_that_launch_is_as_it_was_before_the_case_could_change_it(world, monkeypatch):
    backend = method.Gpu()
    monkeypatch.setattr(simulated_gpu, "LAUNCH", 2 * LAUNCH)
    found = backend.time(lambda: [world.launch(US) for _ in range(50)], None, FULL)
    assert found.empty_launch == pytest.approx(LAUNCH, rel=0.03)
