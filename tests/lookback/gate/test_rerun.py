import json
import math

import pytest

from lookback.gate.measurer import _are_wild, _in_pairs
from lookback.gate.rerun import compare_by_running
from lookback.gate.search import find_culprit
from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record.case import Value
from tests.lookback.gate.simulation import SimulatedMeasurer, check_by_running, slower_cases
from tests.reports.folders import Repository

LINE = {f"c{n}": (f"c{n - 1}",) if n else () for n in range(9)}


def words(measurer):
    return [verdict.word for verdict in compare_by_running(measurer, "base", "head")]


def test_identical_code_passes_and_three_percent_is_caught_despite_outliers():
    assert [slower_cases(check_by_running(seed, 0, 0.03)) for seed in range(2)] == [set()] * 2
    named = slower_cases(check_by_running(3, 0.03, 0.03))
    assert len(named) >= 18 and max(named) < 20


def test_commits_take_turns_and_only_suspects_are_rerun():
    measurer = SimulatedMeasurer(
        lambda commit, n: 1.1 if (commit, n) == ("head", 1) else 1, [0.001] * 3
    )
    assert words(measurer) == ["same", "slower", "same"]
    assert [commit for commit, _ in measurer.calls[:6]] == [
        "head",
        "base",
        "base",
        "head",
        "head",
        "base",
    ]
    assert [cases for _, cases in measurer.calls[2:]] == [[measurer.cases[1]]] * 6


def test_a_suspect_that_reruns_clear_is_not_accused():
    measurer = SimulatedMeasurer(lambda commit, n: 1.5 if len(measurer.calls) == 1 else 1, [0.001])
    assert words(measurer) != ["slower"]
    assert len(measurer.calls) > 2


def test_a_run_of_slow_processes_is_no_slowdown_if_one_was_fast():
    def cost(commit, n):
        return 1.5 if commit == "head" and len(measurer.calls) != 4 else 1

    measurer = SimulatedMeasurer(cost, [0.001])
    assert words(measurer) == ["noisy"]


def test_a_count_that_rises_from_zero_is_slower_and_one_that_stays_there_is_the_same():
    measurer = SimulatedMeasurer(lambda commit, n: 512.0 * n * (commit == "head"), [0, 0])
    assert words(measurer) == ["same", "slower"]


def test_one_tick_of_a_coarse_timer_is_no_slowdown():
    measurer = SimulatedMeasurer(
        lambda commit, n: 32e-9 * (80 + (commit == "head")), [0], assumed=0.05
    )
    assert words(measurer) == ["same"]


def test_a_machine_that_keeps_slowing_down_blames_neither_commit():
    measurer = SimulatedMeasurer(lambda commit, n: 1.02 ** len(measurer.calls), [0.001] * 10)
    assert not {"slower", "faster"} & set(words(measurer))


def test_a_failure_must_repeat_and_a_skip_is_listed():
    def cost(commit, n):
        at_head = [None, None if len(measurer.calls) == 1 else 1, math.nan, 0.5]
        return at_head[n] if commit == "head" else 1

    measurer = SimulatedMeasurer(cost, [0.001] * 4)
    assert words(measurer) == ["failing", "noisy", "skipped", "faster"]


@pytest.mark.parametrize("planted", range(1, 9))
def test_bisection_finds_each_commit_among_eight(planted):
    def cost(commit, n):
        return 1.03 if n < 2 and int(commit[1]) >= planted else 1

    measurer = SimulatedMeasurer(cost, [0.002, 0.004, 0.004, 0.02], outliers=0.03, seed=planted)
    assert find_culprit(measurer, LINE, "c0", "c8", print).commit == f"c{planted}"


def test_bisection_enters_a_merged_branch_and_steps_round_a_broken_commit():
    parents = {"a": (), "b": ("a",), "x": ("a",), "y": ("x",), "z": ("y",), "m": ("b", "z")}
    costs = {"a": 1, "b": 1, "x": None, "y": 1, "z": 2, "m": 2}
    measurer = SimulatedMeasurer(lambda commit, n: costs[commit], [0.002])
    culprit = find_culprit(measurer, parents, "a", "m", print)
    assert (culprit.commit, culprit.parent) == ("z", "y")


def test_bisection_finds_a_new_failure():
    measurer = SimulatedMeasurer(lambda commit, n: None if commit >= "c3" else 1, [0.002])
    assert find_culprit(measurer, LINE, "c0", "c8", print).commit == "c3"


@pytest.mark.parametrize(
    "ends, cost, cause",
    [
        (("c8", "c0"), lambda commit: 1, "must be an ancestor"),
        (("c0", "c8"), lambda commit: 1, "nothing to search for"),
        (
            ("c0", "c8"),
            lambda commit: math.nan if commit == "c4" else 1 + (commit > "c4"),
            "c4, c5",
        ),
        (("c0", "c8"), lambda commit: 1.005 ** int(commit[1]), "spread over several"),
    ],
)
def test_bisection_says_so_when_it_has_no_answer(ends, cost, cause):
    with pytest.raises(UserError, match=cause):
        find_culprit(
            SimulatedMeasurer(lambda commit, n: cost(commit), [0.0005]), LINE, *ends, print
        )


def test_bisection_tells_each_step_and_the_range_that_remains():
    times = [1, 1, 1, 1, 1, 1.5, 2, 2, 2]
    measurer, said = SimulatedMeasurer(lambda commit, n: times[int(commit[1])], [0]), []
    with pytest.raises(UserError, match="remains is c4..c6, with 2 suspects: c5, c6"):
        find_culprit(measurer, LINE, "c0", "c8", said.append)
    assert said[:3] == [
        "Watching time_x(0): 1.00 s at c0 (good), 2.00 s at c8 (bad)",
        "c4: 1.00 s: good; 4 suspects left",
        "c6: 2.00 s, 2.00 s: bad; 2 suspects left",
    ]
    assert "1.50 s: undecided" in said[3]


def test_a_case_without_a_value_says_why():
    costs = {"base": [None, None, math.nan], "head": [1, None, math.nan]}
    measurer = SimulatedMeasurer(lambda commit, n: costs[commit][n], [0.001] * 3)
    assert [(v.word, v.note) for v in compare_by_running(measurer, "base", "head")] == [
        ("new", "failed at the base commit: wrong answer"),
        ("still_failing", "wrong answer"),
        ("still_skipped", "too large"),
    ]


SUITE = """
import costs

def track_cost(n):
    return costs.COST if n == 2 else 1.0

track_cost.params = [1, 2]
track_cost.unit = "seconds"
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOOKBACK_BACKEND", "host")
    repo = Repository(tmp_path)
    config = {"version": 1, "repo": ".", "environment_type": "existing"}
    files = {"asv.conf.json": json.dumps(config), "benchmarks/__init__.py": ""}
    repo.commit("Start", {**files, "benchmarks/b.py": SUITE, "costs.py": "COST = 1.0"})
    return repo


def test_check_measures_a_commit_against_the_working_tree(project, command):
    (project.path / "costs.py").write_text("COST = 1.05")
    result = command("check", "HEAD", ".", "--run", "--format", "json", "--keep", ".asv/kept")
    assert len(list(project.path.glob(".asv/kept/*/*/*-py*.json"))) == 8
    whole = json.loads(result.out)
    assert result.status == 1
    assert whole["head"] == whole["base"] + "-dirty"
    assert [(case["verdict"], case["after"]) for case in whole["cases"]] == [
        ("slower", 1.05),
        ("same", 1),
    ]
    assert project.git("status", "--short") == "M costs.py\n?? .asv/"


def test_bisect_names_the_commit_and_leaves_the_checkout_alone(project, command):
    planted = project.commit("Break it", {"costs.py": "COST = 1 / 0 if __name__ else 0\n"})
    project.commit("Carry on")
    suite = "def track_cost():\n    import costs\n    return costs.COST\n"
    tip = project.commit("Import late", {"benchmarks/b.py": suite})
    result = command("bisect", "HEAD~3", "HEAD", "--bench", "cost")
    assert result.status == 0
    assert result.out.startswith(f"First bad commit: {planted} Break it\n")
    assert "ZeroDivisionError" in result.out
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--short")) == (tip, "")


def test_samples_are_held_against_those_of_the_same_moment():
    pace = [3.0e-3, 4.4e-3, 3.3e-3, 4.0e-3, 3.6e-3]
    base, head = Value.of(pace, 8), Value.of([1.07 * each for each in pace], 8)
    (old, error), (new, _) = _in_pairs(base, head), _in_pairs(head, base)
    assert new / old == pytest.approx(1.07) and old == pytest.approx(3.6e-3) and error < 1e-9
    assert _in_pairs(base, Value.of(pace[:3], 8)) == pytest.approx((3.3e-3, 0))
    assert _in_pairs(base, Value.failure("no memory")) is None


@pytest.mark.parametrize(
    ("microseconds", "wild"),
    [
        ([229.8, 237.9, 229.5, 242.8, 235.4, 230.3, 236.7, 229.5], True),
        ([225.0, 228.2, 225.3, 226.3, 225.4, 227.8, 224.6, 226.1], False),
        ([8.8, 8.0, 8.1, 8.0, 8.8, 8.0, 8.0, 8.9], False),
    ],
)
def test_one_round_is_not_enough_for_samples_that_scatter_widely(microseconds, wild):
    assert _are_wild([each * 1e-6 for each in microseconds], microseconds[0] * 1e-6) == wild
