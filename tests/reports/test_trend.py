"""The trend of the whole suite."""

import numpy as np
import pytest

from reports.analysis.history import open_history
from reports.analysis.trend import suite_moves
from reports.settings import Settings
from tests.reports.folders import row


def trend(folder, commits):
    for n, rows in enumerate(commits):
        folder.add(n, rows)
    [moves] = suite_moves(open_history(folder.path, Settings())).values()
    return np.exp(moves.cumsum()).tolist()


def times(version="1", **values):
    return {f"time_{name}": row([value], version=version) for name, value in values.items()}


def test_it_is_the_geometric_mean_of_the_times_alone(folder):
    commits = [times(a=a, b=b) | {"track_error": row([a**9])} for a, b in [(1, 5), (4, 5), (4, 20)]]
    assert trend(folder, commits) == pytest.approx([1, 2, 4])


def test_new_cases_failures_and_breaks_make_no_step(folder):
    commits = [times(a=1), times(a=1, b=99), times(a=None, b=99), times("2", a=7, b=1)]
    assert trend(folder, commits) == pytest.approx([1] * 4)


def test_a_run_of_one_case_does_not_pass_for_the_whole_suite(folder):
    assert trend(folder, [times(a=1, b=1), times(a=4)]) == pytest.approx([1, 2])


def test_with_no_times_a_falling_rate_is_a_rising_cost(folder):
    folder.describe(track_rate={"unit": "fps"})
    commits = [{"track_rate": row([rate])} for rate in (60, 30)]
    assert trend(folder, commits) == pytest.approx([1, 2])
