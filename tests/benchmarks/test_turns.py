"""Two loops that take turns, and a host that is short of cores, by made-up clocks."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from threading import Condition
from types import SimpleNamespace

import pytest

from benchmarks.harness.record.flags import Flag
from benchmarks.harness.record.offer import Offer
from benchmarks.harness.timing import crowding, host, loop, sampling
from benchmarks.harness.timing.sampling import FULL

US = 1e-6


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, queued=0.0, others=0.0)
    for module in (loop, host, sampling):
        monkeypatch.setattr(module, "perf_counter", lambda: clock.now)
    for module in (host, crowding):
        monkeypatch.setattr(module, "seconds_queued", lambda: clock.queued)
    times = SimpleNamespace(
        perf_counter=lambda: clock.now,
        thread_time=lambda: clock.now - clock.queued,
        process_time=lambda: clock.now - clock.queued + clock.others,
    )
    monkeypatch.setattr(crowding, "time", times)
    return clock


def in_turns(clock, *lengths, alone=(False, False)):
    """Each side is a function from a call's number to its seconds."""
    baton, state = Condition(), SimpleNamespace(side=0, offers=[Offer()] * 2, ended=set())

    def run(side):
        calls = itertools.count(1)

        def batch(number):
            seconds = sum(lengths[side](next(calls)) for _ in range(number))
            clock.now += seconds
            return seconds / number

        def pause(offer):
            state.offers[side], state.side = offer, 1 - side
            baton.notify()
            assert baton.wait_for(lambda: state.side == side or state.ended, 10)
            return Offer() if state.ended else state.offers[1 - side]

        with baton:
            baton.wait_for(lambda: state.side == side, 10)
            try:
                return loop.loop_time(batch, FULL, float, pause, lambda: alone[side])
            finally:
                state.ended.add(side)
                baton.notify()

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(run, range(2)))


def noisy(call):
    return (9 + call // 200 * 7 % 5) * US


def test_a_steady_commit_goes_on_for_as_long_as_a_noisy_one(clock):
    one, other = in_turns(clock, lambda n: 10 * US, noisy)
    assert one.number == other.number
    assert len(one.values) >= 20 and abs(len(one.values) - len(other.values)) <= 1


def restless(seed, seconds):
    """A host whose pace changes by a tenth from one batch to the next."""
    return lambda n: seconds * random.Random(f"{seed} {(n - 2) // 8}").lognormvariate(0, 0.08)


def test_turns_go_on_until_a_small_change_is_sharp(clock):
    ratios = []
    for seed in range(20):
        one, other = in_turns(clock, restless(seed, 750 * US), restless(-1 - seed, 800 * US))
        assert 20 <= len(one.values) <= 70 or one.number > 8
        ratios.append(median(b / a for a, b in zip(one.values, other.values, strict=False)))
    assert sum(ratio > 1.035 for ratio in ratios) >= 18


def test_a_plain_change_needs_few_turns(clock):
    one, _ = in_turns(clock, restless(1, 500 * US), restless(2, 900 * US))
    assert len(one.values) <= 12


def test_waits_for_a_core_that_were_left_out_excuse_no_stall(clock):
    calls = itertools.count(1)

    def call():
        own = 10 * US + 3e-3 * (next(calls) % 700 == 0)
        clock.now, clock.queued = clock.now + own + 10 * US, clock.queued + 10 * US

    backend = host.Host()
    backend.wait_for_turn = lambda offer: Offer(seconds=10 * US)
    assert backend.loop(call, None, FULL).value.number > 13 * US


@pytest.mark.parametrize("at", [300, 1000, 1500])
def test_one_hiccup_does_not_lengthen_the_batches(clock, at):
    one, other = in_turns(clock, lambda n: 10 * US, lambda n: 10 * US + 0.01 * (n == at))
    assert one.number == other.number < 400
    assert other.value.number == pytest.approx(10 * US)


@pytest.mark.parametrize("stall", [1e-3, 2e-3, 5e-3])
@pytest.mark.parametrize("period", [8, 100, 700])
def test_a_stall_that_keeps_coming_counts_in_turns(clock, period, stall):
    one, other = in_turns(clock, lambda n: 10 * US, lambda n: 10 * US + stall * (n % period == 0))
    assert one.value.number == pytest.approx(10 * US)
    assert other.value.number == pytest.approx(10 * US + stall / period, rel=0.1)


@pytest.mark.parametrize("alone", [(True, True), (True, False), (False, True)])
def test_long_calls_take_turns_one_by_one_if_both_can(clock, alone):
    order = []

    def side(name):
        return lambda n: order.append(name) or (3 + clock.now // 0.037 * 7 % 3) * 1e-3

    one, other = in_turns(clock, side("a"), side("b"), alone=alone)
    assert one.number == other.number and one.number % 8 == 0
    runs = {len(list(run)) for _, run in itertools.groupby(order[18:])}
    assert runs == {1} if all(alone) else min(runs) >= 8
    if all(alone):
        assert one.values == pytest.approx(other.values, rel=0.07)


def test_a_far_slower_commit_does_not_keep_pace_with_the_other(clock):
    _, slow = in_turns(clock, noisy, lambda n: 0.02)
    assert slow.number * len(slow.values) <= 40


@pytest.mark.parametrize(("parted_at", "seconds"), [(1, 90 * US), (1e9, 8e-3)])
def test_threads_on_one_core_are_waited_out_or_flagged(clock, parted_at, seconds):
    def call():
        length = 90 * US if clock.now > parted_at else 8e-3
        clock.queued += 0 if clock.now > parted_at else length / 2
        clock.now, clock.others = clock.now + length, clock.others + length / 2

    samples = host.Host().time(call, None, FULL)
    assert samples.value.number == pytest.approx(seconds)
    assert (Flag.UNSTEADY in samples.flags) == (seconds > 1e-3)


def test_a_lost_core_does_not_shorten_the_samples(clock):
    for unlucky in range(1, 30):
        calls = itertools.count(1)

        def call(calls=calls, unlucky=unlucky):
            clock.now += 124 * US + 4e-3 * (next(calls) == unlucky)

        assert host.Host().time(call, None, FULL).number == 8


@pytest.mark.parametrize(("in_turns", "seconds"), [(True, 100 * US), (False, 300 * US)])
def test_only_a_comparison_leaves_out_what_other_programs_took(clock, in_turns, seconds):
    def call():
        clock.now, clock.queued = clock.now + 300 * US, clock.queued + 200 * US

    backend = host.Host()
    backend.wait_for_turn = (lambda offer: Offer()) if in_turns else None
    for timing in (backend.time, backend.loop):
        assert timing(call, None, FULL).value.number == pytest.approx(seconds)
