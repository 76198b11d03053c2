import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reports.analysis.detect import find_moves
from reports.analysis.steps import fit_series
from tools.score_detection import lookback_steps, score


def noise(length, sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, length)


def moves(y, threshold=0.01):
    return [(move.shape, move.at) for move in find_moves(fit_series(y), threshold)]


def test_precision_and_recall_reach_their_targets():
    precision, recall, alarms = score(lookback_steps, repeats=60, seed=1)
    assert precision >= 0.95
    assert recall >= 0.65
    assert alarms < 0.02


def test_outliers_raise_no_alarm_even_two_in_a_row():
    y = noise(100, 0.005)
    y[[0, 20, 50, 51, 99]] += [0.3, 0.1, 0.2, 0.2, 0.4]
    assert moves(y) == []


def test_runners_of_two_speeds_are_no_steps():
    alarms = 0
    for seed in range(20):
        slow = np.random.default_rng(seed + 100).random(100) < 0.2
        alarms += bool(moves(noise(100, 0.005, seed) + 0.2 * slow))
    assert alarms <= 1


def test_a_big_step_does_not_hide_a_later_small_one():
    y = noise(100, 0.003)
    y[30:] += np.log(10)
    y[70:] += 0.02
    assert moves(y) == [("step", 30), ("step", 70)]


def test_a_regression_that_was_reverted_is_two_steps():
    y = noise(100, 0.005)
    y[40:45] += 0.1
    assert moves(y) == [("step", 40), ("step", 45)]


def test_a_regression_with_unsteady_values_is_still_a_step():
    y = noise(60, 0.002)
    y[-3:] += [0.5, 0.8, 0.65]
    assert moves(y) == [("step", 57)]


@pytest.mark.parametrize("sd", [0, 0.001, 0.005, 0.02])
def test_slow_drift_is_one_drift_of_the_right_size(sd):
    [move] = find_moves(fit_series(noise(100, sd) + np.linspace(0, 0.1, 100)))
    assert move.shape == "drift"
    assert move.after - move.before == pytest.approx(0.1, abs=0.02)


def test_a_step_within_a_drift_is_told_apart():
    y = noise(120, 0.003) + np.linspace(0, 0.1, 120)
    y[60:] += 0.2
    assert [shape for shape, _ in moves(y)] == ["drift", "step", "drift"]
    assert ("step", 60) in moves(y)


def test_steps_below_the_threshold_add_up_to_a_drift():
    y = noise(100, 0.0005) + 0.007 * (np.arange(100) // 25)
    assert [shape for shape, _ in moves(y)] == ["drift"]
    assert moves(y[:50]) == []


def test_the_same_step_counts_in_a_quiet_series_and_not_in_a_loud_one():
    step = 0.015 * (np.arange(60) >= 40)
    assert moves(noise(60, 0.0008) + step) == [("step", 40)]
    assert moves(noise(60, 0.06) + step) == []
    assert moves(noise(60, 0.0008) + step, threshold=0.02) == []


def test_a_coarse_timer_is_noise():
    alarms = sum(bool(moves(np.round(noise(100, 0.5, seed)) * 0.02)) for seed in range(20))
    assert alarms == 0


@settings(max_examples=150)
@given(st.lists(st.sampled_from([0, 0, 0.01, 1]) | st.floats(-700, 700), min_size=1, max_size=40))
def test_pieces_cover_any_series(values):
    with np.errstate(invalid="raise", divide="raise"):
        fit = fit_series(np.array(values, float))
    assert [p.start for p in fit.pieces] + [len(values)] == [0] + [p.stop for p in fit.pieces]
    assert np.isfinite(fit.level).all()
    assert all(0 < move.at < len(values) for move in find_moves(fit))
