"""The stopping rule, on made-up samples and a made-up clock."""

import itertools
import random

from benchmarks.harness.sampling import FULL, PEER, Flag, collect, is_steady


def take(values, rule=FULL, seconds_each=0.0):
    clock = itertools.count(step=seconds_each)
    return collect(iter(values).__next__, rule, clock.__next__)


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
