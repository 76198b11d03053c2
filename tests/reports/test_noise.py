"""The detector under the kinds of noise that real machines make."""

import numpy as np
import pytest

from reports.analysis.detect import find_moves
from reports.analysis.steps import fit_series
from tools.score_detection import NOISES, lookback_steps, score_noise


def noise(length, sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, length)


def steps(y, card=None):
    return [move.at for move in find_moves(fit_series(y, card=card))]


@pytest.mark.parametrize("name", NOISES)
def test_noise_seldom_raises_an_alarm_and_hides_no_plain_step(name):
    alarms, placed = score_noise(lookback_steps, name, machines=3, seed=1, series=14)
    assert alarms <= 0.05
    assert placed >= 0.85


def test_a_large_step_is_named_where_the_values_pass_halfway():
    y = noise(40, 0.002)
    y[18:20] += 0.05
    y[20:] += np.log(10)
    assert [move.at for move in find_moves(fit_series(y)) if move.after - move.before > 1] == [20]


def test_levels_are_values_that_were_measured_even_beside_a_slope():
    y = noise(60, 0.004) + np.minimum(np.arange(60), 29) / 100
    y[30:] -= 1
    [step] = [move for move in find_moves(fit_series(y)) if move.shape == "step"]
    assert step.before in y[27:30] and step.after in y[30:]


@pytest.mark.parametrize("held", [4, 6, 10])
def test_a_step_that_held_stays_as_later_commits_arrive(held):
    y = noise(80, 0.003)
    y[12 : 12 + held] += 0.09
    y[12 + held :] -= 0.2
    y[40:] -= 0.3
    y[[30, 55]] += 0.1
    assert all(12 in steps(y[:length]) for length in range(12 + held, 80, 3))


def test_a_new_mix_of_runners_is_no_step_but_a_move_to_the_slow_speed_for_good_is():
    slow = np.array([0, 0, 1, 0, 0, 0, 0, 1] * 4 + [0] * 3 + [1] * 5 + [0] * 2 + [1] * 8)
    assert steps(noise(50, 0.005) + 0.2 * slow) == []
    assert steps(noise(80, 0.005) + 0.2 * np.r_[slow[:35], [1] * 45]) == [35]


def test_a_few_values_that_agree_by_luck_make_no_step():
    y = np.array([0, 1.4, 0.7, 1, 0.3, 0.3, 1.9, 1.8, 2.1, 1.9, 1.8]) / 100
    y[:6] *= 0.3
    assert find_moves(fit_series(y, assumed=0.027)) == []
    assert [move.at for move in find_moves(fit_series(y, assumed=0.004))] == [6]


def test_two_low_values_before_the_newest_are_no_level():
    y = noise(26, 0.005)
    y[-3:-1] -= 0.3
    assert steps(y) == []


@pytest.mark.parametrize("run", [1, 2, 5, 15])
def test_cards_are_no_steps_and_hide_none(run):
    alarms = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        card = np.repeat(rng.integers(0, 4, 60), run)[:60]
        y = noise(60, 0.002, seed) + np.array([0, 0.019, -0.008, 0.01])[card]
        alarms += bool(steps(y, card))
        assert steps(y + 0.1 * (np.arange(60) >= 30), card) == [30]
        assert steps(y + 0.03 * (np.arange(60) >= 37), card) == [37]
    assert alarms == 0


def test_a_new_card_for_every_commit_hides_no_large_step():
    card, y = np.arange(40), noise(40, 0.008)
    assert steps(y, card) == []
    assert steps(y + 0.1 * (card >= 20), card) == [20]
