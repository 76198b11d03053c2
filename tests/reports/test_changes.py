"""What is told of a change: its suspects, its circumstances, and what became of it."""

import json
import shutil

import pytest

from tests.reports.folders import EPOCH, H200_RESULTS, commit_id, row
from tests.reports.reported import Report, held


def test_a_fix_names_its_commit_and_the_same_slowdown_again_is_open(folder):
    folder.add_series(held(1, 1.5, 1.4, 1.02, 1.5))
    report = Report(folder.path)
    assert report.fates == [(5, "fixed", 15), (20, "open", None)]
    assert f"Fixed by {commit_id(15)[:8]}" in report.summary


def test_the_summary_leads_with_the_worst_open_regression(folder):
    series = {"time_mild": held(1, 1, 1.1), "time_bad": held(1, 3, 3), "time_gone": held(1, 9, 1)}
    for n in range(15):
        folder.add(n, {name: row([values[n]]) for name, values in series.items()})
    summary = Report(folder.path).summary
    assert summary.splitlines()[2] == "2 regressions are open."
    assert summary.index("time_bad") < summary.index("time_mild") < summary.index("## Faster")


def test_an_accepted_slowdown_is_settled_and_a_further_one_is_open(folder, command):
    folder.add_series(held(1, 1.5, 2))
    assert command("accept", commit_id(5)[:8], "--why", "Checks <its> input").status == 0
    report = Report(folder.path)
    assert report.fates == [(5, "accepted", None), (10, "open", None)]
    assert "Reason: Checks &lt;its&gt; input" in report.summary


def test_machines_that_skip_commits_narrow_one_entry(folder):
    for machine, commits in {"a": range(0, 40, 4), "b": range(1, 40, 3), "c": range(40)}.items():
        for n in commits:
            name = "time_other" if machine == "c" else "time_x"
            folder.add(n, {name: row([1 + (n >= 18 and machine != "c")])}, machine=machine)
    report = Report(folder.path)
    [entry] = report.entries["open"]
    assert (entry.suspects, entry.tracks) == ([17, 18, 19], [0, 1])
    assert sorted(change.commit for change in entry.changes) == [19, 20]
    assert f"one of 3 commits, from {commit_id(17)[:8]} to {commit_id(19)[:8]}" in report.summary


def test_slowdowns_that_another_machine_tells_apart_stay_apart(folder):
    for n in range(30):
        rows = {"time_x": row([1 + (n >= 11)]), "time_y": row([1 + (n >= 14)])}
        for machine in ["every"] + ["few"] * (n % 5 == 0):
            folder.add(n, rows, machine=machine)
    entries = Report(folder.path).entries["open"]
    assert sorted((entry.suspects, entry.tracks) for entry in entries) == [
        ([11], [0, 1]),
        ([14], [0, 1]),
    ]


@pytest.mark.parametrize("last, states", [(9, ["fixed"]), (14, ["open", "fixed"])])
def test_a_machine_that_retired_before_the_fix_does_not_hold_it_open(folder, last, states):
    for n, value in enumerate(held(1, 2, 1)):
        folder.add(n, {"time_x": row([value])})
        if n <= last:
            folder.add(n, {"time_x": row([1 + (n >= 5)])}, machine="old")
    entries = Report(folder.path).entries
    assert [entry.state for entry in entries["open"] + entries["fixed"]] == states


def test_a_benchmark_that_is_long_gone_is_not_counted_as_open(folder):
    for n in range(50):
        gone = {"time_gone": row([1 + (n >= 5)])} if n < 10 else {}
        folder.add(n, {"time_x": row([1.0])} | gone)
    summary = Report(folder.path).summary
    assert "No regression is open. 1 regression stood" in summary
    assert summary.index("## No longer measured") < summary.index("time_gone")


def test_memory_is_judged_from_two_commits_as_time_is(folder, command):
    folder.describe(**{"S.track_memory": {"unit": "bytes"}})
    header = {"version": 1, "backend": "cuda", "model": "H100", "driver": "580", "cupy": "14"}
    for n, size in enumerate([2**30, 1.25 * 2**30]):
        folder.add(n, {"S.track_memory": row([size])}, lookback=header)
    assert Report(folder.path).fates == [(1, "open", None)]
    assert command("check", commit_id(0), commit_id(1)).status == 1


@pytest.mark.parametrize("version, value", [("2.10", 1.5), ("2.11", 2)])
def test_results_from_before_an_upgrade_are_no_reruns(folder, version, value):
    folder.add(0, {"time_x": row([1])}, requirements={"torch": "2.10"})
    again = {"time_x": row([2], started=EPOCH + 1)}
    folder.add(0, again, name="box/again.json", requirements={"torch": version, "numpy": "2"})
    assert Report(folder.path).history.column("value").tolist() == [value]


def test_a_step_says_which_dependency_came_with_it(folder, command):
    for n, value in enumerate(held(1, 2)):
        versions = {"torch": f"2.{10 + (n >= 5)}", "numpy": "2.0" if n < 2 else "2.1"}
        folder.add(n, {"time_x": row([value], spread=0.002)}, requirements=versions)
    assert "It came with new dependencies: torch 2.10 to 2.11." in Report(folder.path).summary
    assert "with torch 2.10 to 2.11" in command("check", commit_id(4), commit_id(5)).out


@pytest.mark.parametrize(
    "name, unit, kind, guessed",
    [
        ("track_real_time_factor", "x", "improvement", True),
        ("track_speedup", "unit", "improvement", True),
        ("track_overhead", "x", "regression", True),
        ("track_loss", "%", "regression", True),
        ("track_throughput", "ms/frame", "regression", False),
        ("track_memory", "MiB", "regression", False),
        ("track_steps", "steps/s", "improvement", False),
    ],
)
def test_a_direction_that_is_a_guess_says_so_until_a_rule_sets_it(
    folder, name, unit, kind, guessed
):
    folder.describe(**{name: {"unit": unit}})
    folder.add_series(held(100, 120), name)
    report = Report(folder.path)
    assert [change.kind for change in report.findings.changes] == [kind]
    assert ("was assumed to be better" in report.summary) == guessed
    (folder.path / "lookback.toml").write_text('[[benchmark]]\nmatch = ""\nbetter = "lower"\n')
    assert "was assumed" not in Report(folder.path).summary


@pytest.mark.parametrize(
    "commits, spread, enough",
    [(1, 0.01, False), (3, None, False), (2, 0.01, True), (4, None, True)],
)
def test_too_little_history_is_not_called_good_news(folder, commits, spread, enough):
    folder.add_series([1.0] * commits, spread=spread)
    summary = Report(folder.path).summary
    assert ("No regression is open" in summary) == enough != ("too little history" in summary)


@pytest.mark.parametrize("earlier", [1, 3])
@pytest.mark.parametrize(("factor", "shown"), [(1.2, False), (1.5, True), (3, True)])
def test_noise_that_is_only_assumed_hides_no_large_jump(folder, earlier, factor, shown):
    for n, time in enumerate([*(1 + n / 1000 for n in range(earlier)), factor]):
        folder.add_gpu(n, {"S": ([["8"]], [time])}, copy=3e12 * (1 + n % 2 / 2))
    report = Report(folder.path)
    assert [change.commit for change in report.findings.changes] == [earlier] * shown
    assert ("No regression is open" in report.summary) != shown


@pytest.mark.parametrize(("slowdown", "lead"), [(5, "time"), (1.1, "peak_memory")])
def test_a_new_copy_is_headed_by_its_time_if_that_doubled(folder, slowdown, lead):
    for n, (time, peak) in enumerate(held((1e-3, 2**14), (slowdown * 1e-3, 2**27))):
        rows = {"S.track_time": row([time], spread=0.002), "S.track_peak_memory": row([peak])}
        folder.add(n, rows)
    assert Report(folder.path).names("open") == [f"S.track_{lead}"]


def test_a_case_that_was_never_committed_is_not_missed(folder):
    for n in range(5):
        folder.add_gpu(n, {"S": ([["8"]], [1.0])})
    folder.add_gpu(5, {"Example": ([["8"]], [1.0])}, header={"label": "unversioned"})
    standing = Report(folder.path).standing
    assert (standing.tone, standing.judged, standing.cases) == ("good", 1, 1)


def test_cases_that_the_newest_commit_left_out_are_counted(folder):
    for n in range(5):
        folder.add(n, {name: row([1.0]) for name in ["time_a", "time_b"][: 2 - (n == 4)]})
    assert (
        "1 of 2 cases could be judged at the newest commit (not run: 1)"
        in Report(folder.path).summary
    )


def test_wide_samples_do_not_hide_steady_medians(folder):
    folder.add_series(
        [value * (1 + n % 3 / 200) for n, value in enumerate(held(1, 1.3, commits=10))], spread=0.9
    )
    assert Report(folder.path).fates == [(10, "open", None)]


@pytest.mark.parametrize(
    "values", [[9.27, 7.0, 9.08], [9.2, 9.3, 9.27, 12.0, 9.08], [9.0, 9.8, 8.8, 8.8, 8.8, 8.8]]
)
def test_one_outlier_is_never_confirmed(folder, values):
    folder.add_series(values, spread=0.002)
    assert [
        change for change in Report(folder.path).findings.confirmed if abs(change.size) > 0.05
    ] == []


@pytest.mark.parametrize(
    "slowdown, at, found", [(0, 0, []), (0.03, 9, [9]), (0.1, 12, [12]), (0.03, 23, [23])]
)
def test_a_change_of_card_is_no_change_of_code(folder, command, slowdown, at, found):
    for n in range(24):
        time = [1, 1.019, 0.995, 1.012][n // 6] * (1 + n % 3 / 1000) * (1 + slowdown * (n >= at))
        folder.add_gpu(n, {"S": ([["8"]], [time])}, header={"card": f"card{n // 6}"})
    assert [change.commit for change in Report(folder.path).findings.changes] == found
    for n in (6, 9, 12, 18, 23):
        assert command("check", commit_id(n - 1), commit_id(n)).status == (n in found)


def test_among_commits_of_one_date_a_child_follows_its_parent(folder):
    for n, parent, started in (0, 90, 0), (1, 0, 5), (2, 1, 4), (3, 91, 1):
        rows = {"time_x": row([1.0], started=EPOCH + started)}
        header = {"version": 1, "backend": "host", "model": "", "driver": "", "cupy": ""}
        folder.add(
            min(n, 1), rows, commit=commit_id(n), lookback=header | {"parents": [commit_id(parent)]}
        )
    assert [c.id for c in Report(folder.path).history.commits] == list(map(commit_id, range(4)))


def test_real_results_are_right_outside_a_clone(folder, command, tmp_path):
    sample = shutil.copytree(H200_RESULTS, tmp_path / "sample")
    report = Report(sample)
    order = [commit.id[:8] for commit in report.history.commits]
    assert order[5:9] == ["f56436b2", "9dec8e3a", "05bd7b81", "2e8c5e01"]
    assert report.fates == [(order.index("ddb28f84"), "fixed", order.index("f56436b2"))]
    result = command("check", "dd422b6c", "27cce557", "--results", sample, "--format", "json")
    slower = [c["params"] for c in json.loads(result.out)["cases"] if c["verdict"] == "slower"]
    assert result.status == 1 and "mean_length=2048, size=16777216" in slower
