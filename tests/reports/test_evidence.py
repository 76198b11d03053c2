"""No large step goes unlisted, and no commit is blamed without evidence."""

import numpy as np
import pytest

from reports.analysis.detect import find_moves
from reports.analysis.steps import fit_series
from reports.analysis.wander import USUAL_KINDS
from tests.reports.folders import EPOCH, row
from tests.reports.reported import Report, held


def noise(length, sd, seed=0):
    return np.random.default_rng(seed).normal(0, sd, length)


@pytest.mark.parametrize("kind", range(len(USUAL_KINDS)))
def test_a_large_step_from_a_wide_scatter_stands_however_the_machine_wanders(kind):
    y = np.r_[noise(120, 0.2), 0.6 + noise(200, 0.02)]
    moves = find_moves(fit_series(y), kinds=np.eye(len(USUAL_KINDS))[kind] + 1e-300)
    assert [move for move in moves if move.start < 120 <= move.end + 2 and move.after > 0.5]


def test_a_step_with_a_ragged_edge_gets_a_range_in_the_list_of_changes(folder):
    """As when the commits of two branches are in order of date."""
    slow = np.r_[[0] * 40, [1, 0, 0, 1, 1, 0, 1, 0, 0, 1, 0], [1] * 40]
    folder.add_series((1 + 0.3 * slow + noise(len(slow), 0.004)).tolist())
    report = Report(folder.path)
    [change] = report.findings.confirmed
    assert (change.shape, change.cause) == ("vague", (39, 51))
    assert "may have caused" in report.said_of(43) and "slowed nothing" in report.said_of(52)


def test_a_stray_at_a_step_widens_its_range(folder):
    values = np.array(held(1, 1.05, commits=15)) + noise(30, 0.002)
    values[15] = 1.3
    folder.add_series(values.tolist())
    [entry] = Report(folder.path).entries["open"]
    assert entry.suspects == [15, 16]


def test_only_the_same_case_narrows_a_range(folder):
    for n in range(30):
        folder.add(n, {"time_x": row([1 + (n >= 11)])}, machine="every")
        if n % 5 == 0:
            rows = {"time_x": row([1 + (n >= 11)]), "time_y": row([1 + (n >= 14)])}
            folder.add(n, rows, machine="few")
    report = Report(folder.path)
    suspects = dict(zip(report.names("open"), report.entries["open"], strict=True))
    assert suspects["time_x"].suspects == [11]
    assert suspects["time_y"].suspects == [11, 12, 13, 14, 15]
    assert [report.said_of(commit) for commit in (0, 11, 14, 16)] == [
        "There is too little history to say what this commit did.",
        "This commit caused a regression in 1 case, and may have caused one in 1 more.",
        "This commit may have caused a regression in 1 case.",
        "This commit slowed nothing in the 1 case judged.",
    ]


@pytest.mark.parametrize("others_stray", [True, False])
def test_a_run_in_which_most_cases_stray_together_is_no_baseline(folder, others_stray):
    for n in range(24):
        values = (1 + noise(6, 0.003, n)) * (0.85 if n == 10 and others_stray else 1)
        rows = {f"time_{k}": row([value], spread=0.002) for k, value in enumerate(values)}
        late = {"time_late": row([0.85 if n == 10 else values[0]], spread=0.002)}
        folder.add(n, rows | (late if n >= 10 else {}))
    assert Report(folder.path).fates == ([] if others_stray else [(11, "open", None)])


def test_a_case_that_flips_between_two_speeds_is_no_regression():
    slow = np.array([1] * 4 + [0] * 4 + [1] * 5 + [0] * 4 + [1] * 4 + [0] * 4 + [1] * 14)
    assert find_moves(fit_series(0.6 * slow + noise(len(slow), 0.003))) == []


def test_a_newest_value_at_one_of_its_usual_speeds_is_no_jump(folder):
    folder.add_series(((1 + noise(24, 0.002)) * np.tile([1] * 5 + [1.3], 4)).tolist())
    assert Report(folder.path).findings.changes == []


def test_a_slowdown_that_ebbed_away_for_long_is_fixed_whatever_came_later(folder):
    ebb = np.repeat(1 + 0.009 * np.arange(4, -1, -1), 8)
    folder.add_series([*held(1, 1), *ebb.tolist(), *held(1, commits=25), *held(2, 2)])
    assert [status for _, status, _ in Report(folder.path).fates] == ["fixed", "open"]


def add_runs(folder, runs, beside=()):
    """`runs` has the values of each run of each commit."""
    for n, values in enumerate(runs):
        for k, value in enumerate(values):
            rows = {f"{name}.track_memory": row([value], started=EPOCH + k) for name in "ABC"}
            if beside:
                rows["C.track_memory"] = row([beside[n]], started=EPOCH + k)
            folder.add(n, rows, name=f"box/{n}-{k}.json")


def test_a_value_that_climbs_with_each_run_of_one_commit_is_no_regression(folder):
    runs = [[2.0]] * 5 + [[3.0]] + [[4.0]] * 6 + [[2.0, 3.0, 4.0]] + [[4.0]] * 6
    add_runs(folder, runs, beside=[2.0] * 6 + [4.0] * 13)
    assert Report(folder.path).fates == []


def test_a_steady_leak_is_no_drift(folder):
    add_runs(folder, (100 + np.arange(60.0)).reshape(30, 2).tolist())
    assert Report(folder.path).fates == []


def test_one_slow_rerun_hides_no_step(folder):
    runs = [[value] for value in held(2.0, 4.0, commits=8)]
    runs[3] = [2.0, 2.0, 4.0]
    add_runs(folder, runs)
    assert Report(folder.path).fates == [(8, "open", None)] * 3


def test_the_noise_band_is_that_of_its_own_period(folder):
    folder.add_series((1 + noise(80, np.repeat([0.002, 0.05], 40))).tolist())
    [levels] = Report(folder.path).findings.levels.values()
    assert levels[0].noise < 0.015 and levels[-1].noise > 0.1
