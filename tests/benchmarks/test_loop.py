"""The wall time and the memory that calls keep, on a simulated GPU with a made-up clock."""

import itertools

import pytest

from benchmarks.harness.record.flags import Flag
from benchmarks.harness.record.ticks import tick_of
from benchmarks.harness.timing import gpu as method
from benchmarks.harness.timing import memory
from benchmarks.harness.timing.host import Host
from benchmarks.harness.timing.sampling import FULL, Samples, collect
from tests.benchmarks.simulated_gpu import FULL_CLOCK, US, SimulatedGpu


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(method, "find_profiler", lambda: None)
    return SimulatedGpu(monkeypatch)


def both(call, restore=None):
    """The time and the wall time in microseconds, and their flags."""
    backend = method.Gpu()
    time = backend.time(call, restore, FULL)
    wall = time.loop or backend.loop(call, restore, FULL)
    return time.value.number / US, wall.value.number / US, time.flags | wall.flags


@pytest.mark.parametrize(("layers", "extra"), [(20, 0), (20, 1000), (100, 0), (100, 30_000)])
def test_the_host_s_work_shows_in_the_wall_time_alone(world, layers, extra):
    def call():
        world.wait(extra * US)
        for _ in range(layers):
            world.wait(19 * US)
            world.launch(3 * US)

    time, wall, flags = both(call)
    assert time == pytest.approx(4.6 * layers + 1.2) and not flags
    assert wall == pytest.approx(22 * layers + extra, rel=0.01)


def test_a_call_that_waits_has_its_wall_time_for_its_time(world):
    time, wall, flags = both(lambda: (world.wait(3e-3), world.launch(50 * US), world.synchronize()))
    assert time == wall == pytest.approx(3058, rel=0.01)
    assert flags == Flag.WALL | Flag.SYNCHRONISES


@pytest.mark.parametrize("period", [2, 4, 8, 100])
def test_a_stall_that_keeps_coming_counts(world, period):
    calls = itertools.count(1)
    time, wall, _ = both(lambda: (world.launch(US), world.wait(5e-3 * (next(calls) % period == 0))))
    assert wall == pytest.approx(3 + 5000 / period, rel=0.1)


@pytest.mark.parametrize("at", [1, 5, 30, 200, 700])
def test_one_hiccup_does_not(world, at):
    calls = itertools.count(1)
    wall = method.Gpu().loop(lambda: world.wait(10 * US + 0.02 * (next(calls) == at)), None, FULL)
    assert wall.value.number / US == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize(("host", "kernel"), [(5, 400), (400, 5)])
def test_a_restore_is_left_out(world, host, kernel):
    def call():
        world.launch(kernel * US)
        world.wait(host * US)

    wall = both(call, lambda: (world.launch(900 * US), world.wait(700 * US)))[1]
    assert wall == pytest.approx(400, rel=0.02)


def test_a_slow_call_is_looped_for_a_limited_time(world):
    began = world.now
    assert method.Gpu().loop(lambda: world.wait(2), None, FULL).values == [pytest.approx(2, 1e-3)]
    assert world.now - began < FULL.longest_loop


def test_a_loop_that_meets_the_power_cap_says_so_and_leaves_the_gpu_cool(world):
    backend = method.Gpu()
    wall = backend.loop(lambda: world.launch(12_000 * US, hot=True), None, FULL)
    assert wall.flags == Flag.CAPPED and world.clock(world.now) == FULL_CLOCK


@pytest.mark.parametrize(
    ("held_after", "retained"),
    [
        (lambda calls: 8192 * calls, 8192),
        (lambda calls: 8192 * calls + 2**30 * (calls < 3), 8192),
        (lambda calls: 2**30 * (calls < 3), 0),
        (lambda calls: 8192 * min(calls, 1), 0),
        (lambda calls: 8192 * min(calls, 3000), 0),
        (lambda calls: 2**20 * (calls // 8), 2**17),
        (lambda calls: 2**30 * calls, 2**30),
    ],
)
def test_only_growth_that_goes_on_is_a_leak(monkeypatch, held_after, retained):
    made = [0]
    monkeypatch.setattr(memory, "perf_counter", lambda: 1e-5 * made[0])
    monkeypatch.setattr(memory.gc, "collect", int)

    def held():
        assert held_after(made[0]) < 2**37, "out of memory"
        return memory.Held(held_after(made[0]), 0, 2**37 - held_after(made[0]))

    since, made[0] = held(), 24
    found = memory.retained_memory(held, lambda n: made.insert(0, made.pop() + n), since, 24)
    assert found == retained


def test_a_remembered_answer_is_quicker_than_any_host():
    assert Host().cannot_do({"bytes": 2**30}, Samples([1e-7]))
    assert not Host().cannot_do({"bytes": 2**15, "flops": 2**15}, Samples([1e-6]))


@pytest.mark.parametrize("tick", [32e-9, 1.024e-6])
def test_the_samples_show_the_tick_and_a_tick_s_jitter_is_steady(tick):
    cases = [[tick * n for n in (22, 23, 22)], [tick * 90] * 3, [tick * 5, tick * 6, 1e-3]]
    assert tick_of(cases) == pytest.approx(tick) and tick_of([[1e-5, 2e-5]]) == 0
    readings = itertools.cycle([3e-6, 3e-6 + tick, 3e-6, 3e-6 + tick, 3e-6 + 2 * tick])
    assert not collect(readings.__next__, FULL, on_gpu=True).flags
