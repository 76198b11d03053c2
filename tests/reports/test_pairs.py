"""The rule for two stored results, which `check` and the dashboard share."""

import numpy as np
import pytest

from reports.analysis.history import open_history
from reports.analysis.pairs import PairJudge
from reports.settings import find_settings
from tests.reports.folders import row

HOST = {"version": 1, "backend": "host", "model": "CPU", "driver": "", "cupy": ""}


def judge(folder, table, spread=None, pair=(-2, -1)):
    """`table` has the values of each case on a host, as an import stores them."""
    for n, values in enumerate(np.transpose(table).tolist()):
        rows = {"time_x": row(values, [map(str, range(len(values)))], spread=spread)}
        folder.add(n, rows, lookback=HOST)
    history = open_history(folder.path, find_settings(folder.path))
    pairs = {series: tuple(history.rows_of(series)[list(pair)]) for series in history.series}
    return list(PairJudge(history, history.series, {0}).verdicts(pairs).values())


def beside_steady_cases(levels):
    return [levels, *np.ones((3, len(levels)))] * np.random.default_rng(0).normal(
        1, 0.002, (4, len(levels))
    )


@pytest.mark.parametrize("spread", [0.003, None])
@pytest.mark.parametrize(
    "levels",
    [
        [1, 1, 2, 4],
        [1, 1, 1, 1, 1, 2, 4],
        [2, 2, 1, 2],
        [2, 2, 2, 1, 2],
        [1, 1, 3, 1, 1, 3.5],
        [1] * 5 + [9] + [1] * 20 + [3.5],
    ],
    ids=str,
)
def test_earlier_steps_and_one_blip_hide_no_plain_step(folder, levels, spread):
    words = [verdict.word for verdict in judge(folder, beside_steady_cases(levels), spread)]
    assert words == ["slower", "same", "same", "same"]


@pytest.mark.parametrize(
    "levels, spread, uncleared",
    [
        ([1, 3.9], None, True),
        ([1, 2.1], 0.9, True),
        ([1, 1.8], None, False),
        ([3.9, 1], None, False),
        ([1, 1, 1, 2.5] * 6, None, False),
        (([1] * 40 + [2.5]) * 3, None, True),
    ],
    ids=["no samples", "wide samples", "under twice", "better", "strays often", "strays seldom"],
)
def test_twice_as_slow_is_uncleared_unless_the_case_often_goes_as_far(
    folder, levels, spread, uncleared
):
    verdict, *others = judge(folder, beside_steady_cases(levels), spread)
    assert (verdict.word, verdict.uncleared) == ("noisy", uncleared)
    assert not any(other.uncleared for other in others)


def test_a_rate_that_halves_is_uncleared_too(folder):
    folder.describe(time_x={"unit": "fps"})
    assert [verdict.uncleared for verdict in judge(folder, [[60, 25], [25, 60]])] == [True, False]


def test_wild_neighbours_do_not_hide_a_steady_case(folder):
    rng = np.random.default_rng(0)
    table = rng.normal(1, 0.02, (60, 30))
    for case, factor in enumerate([20, 5, 3, 2, *[1.2] * 8]):
        table[case, 2 + 2 * case] *= factor
    table[-2:, -1] *= [1.25, 1.5]
    *rest, mild, plain = judge(folder, table)
    assert (mild.word, plain.word) == ("noisy", "slower")
    assert "slower" not in {verdict.word for verdict in rest}


def test_two_runs_in_which_most_cases_held_still_are_judged(folder):
    moves = np.random.default_rng(0).normal(1, 0.04, 200)
    moves[0] = 1.5
    first, *rest = judge(folder, np.transpose([np.ones(200), moves]), spread=0.02)
    words = [verdict.word for verdict in rest]
    assert first.word == "slower" and "slower" not in words and words.count("same") > 180


def test_a_slow_commit_that_the_next_reverts_is_no_excuse_for_itself(folder):
    levels = [1] * 12 + [1.2] + [1] * 5
    assert judge(folder, beside_steady_cases(levels), pair=(11, 12))[0].word == "slower"


def test_a_pair_is_judged_by_the_noise_of_its_own_period(folder):
    values = np.random.default_rng(0).normal(1, np.repeat([0.002, 0.08], 40))
    values[20:] *= 1.04
    assert judge(folder, [values], pair=(19, 20))[0].word == "slower"
