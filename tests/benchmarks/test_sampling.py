"""The stopping rule, on made-up samples and a made-up clock."""

import itertools
import random
from unittest import mock

from benchmarks.harness.timing import sampling
from benchmarks.harness.timing.sampling import FULL, PEER, Flag, collect, is_steady, settle


def take(values, rule=FULL, seconds_each=0.0, step=collect):
    clock = itertools.count(step=seconds_each)
    with mock.patch.object(sampling, "perf_counter", clock.__next__):
        return step(iter(values).__next__, rule)


def noise(deviation):
    rng = random.Random(0)
    return (rng.gauss(1, deviation) for _ in itertools.count())


def test_quiet_samples_stop_as_soon_as_there_are_enough():
    samples = take(noise(0.001))
    assert (len(samples.values), samples.flags) == (FULL.enough, 0)


def test_noisier_samples_go_on_until_the_median_is_known():
    samples = take(noise(0.008))
    assert FULL.enough < len(samples.values) < FULL.most
    assert not samples.flags


def test_hopeless_noise_stops_at_the_limit_and_is_flagged():
    samples = take(noise(0.2))
    assert (len(samples.values), samples.flags) == (FULL.most, Flag.UNSTEADY)


def test_a_few_outliers_do_not_prolong_sampling():
    assert len(take(itertools.cycle([1, 1, 1, 9, 1, 1])).values) == FULL.enough


def test_a_long_call_gets_few_samples():
    assert len(take(noise(0), seconds_each=1).values) == FULL.least
    assert len(take(noise(0), PEER, seconds_each=1).values) == 1


def test_a_level_that_has_just_changed_is_not_steady():
    assert is_steady([1.0] * 20, 0.002)
    assert not is_steady([1.0] * 12 + [1.1] * 8, 0.002)


def test_the_warm_up_lasts_while_calls_get_quicker_or_until_time_is_up():
    falling = [0.95**step for step in range(40)]
    assert take(falling + falling[-1:] * 9, step=settle) == falling[-1]
    assert take([9.0] * (FULL.warm_calls - 1) + [1.0] * 9, step=settle) == 1
    assert take(falling, seconds_each=FULL.warm_seconds, step=settle) == 1


def test_samples_that_turn_out_to_be_a_warm_up_are_dropped():
    samples = take(itertools.chain([9.0] * 9, itertools.repeat(1.0)), seconds_each=0.009)
    assert set(samples.values) == {1.0}
