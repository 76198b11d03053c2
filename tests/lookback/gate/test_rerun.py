import itertools
import json
import math

import numpy as np
import pytest

from lookback.gate.measurer import _excess, _in_pairs
from lookback.gate.readings import DISTURBED, Reading
from lookback.gate.rerun import compare_by_running
from lookback.gate.search import find_culprit
from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record.case import Value
from lookback_bench.harness.record.kernels import Breakdown, Kernel
from lookback_bench.harness.record.series import Clock
from reports.results.folder import OK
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


class Gpu(SimulatedMeasurer):
    """`samples(commit, rng)` gives one process's, in microseconds."""

    def __init__(self, samples, launches=1, seed=0):
        super().__init__(None, [0], seed=seed)
        self.samples, self.kernels = samples, Breakdown((Kernel("k", 1e-4, 0, launches),), True)

    def _read(self, commit, n):
        seconds = 1e-6 * self.samples(commit, self.rng)
        excess = _excess(seconds)
        facts = {"clock": Clock.GPU, "excess": excess, "restless": excess > DISTURBED}
        return Reading(OK, np.median(seconds), 0.004, kernels=self.kernels, **facts)


def slower_in(checks, *gpu):
    verdicts = (compare_by_running(Gpu(*gpu, seed=seed), "base", "head") for seed in range(checks))
    return sum(verdict.word == "slower" for [verdict] in verdicts)


@pytest.mark.parametrize(("head", "named"), [(228.5, range(18, 21)), (225, [0])])
def test_a_small_change_shows_through_what_the_gpu_adds_to_most_samples(head, named):
    def samples(commit, rng):
        added = rng.uniform(0, rng.choice([2, 10, 20]), 60)
        return (head if commit == "head" else 225) + added

    assert slower_in(20, samples, 1) in named


def test_a_head_that_slows_most_calls_is_not_taken_for_disturbed():
    def samples(commit, rng):
        return rng.normal(225, 0.2, 60) + 6 * (commit == "head") * (np.arange(60) % 4 > 0)

    assert slower_in(5, samples, 1) == 5


def test_a_base_with_a_few_far_quicker_calls_is_judged_by_its_median():
    def samples(commit, rng):
        return rng.normal(225, 0.2, 60) - 100 * (commit == "base") * (np.arange(60) % 8 == 0)

    assert slower_in(5, samples, 1) == 0


@pytest.mark.parametrize(("launches", "unlucky", "named"), [(100, 4, 0), (100, 99, 1), (1, 4, 1)])
def test_a_change_that_the_luck_of_launches_could_make_takes_more_rounds(launches, unlucky, named):
    rounds = itertools.count(1)

    def samples(commit, rng):
        return np.full(12, 344 if commit == "head" and next(rounds) <= unlucky else 329)

    assert slower_in(1, samples, launches) == named
