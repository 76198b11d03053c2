"""A check that could not see a change must not look like one that found none."""

import json

import pytest

from lookback.gate import render
from lookback.gate.verdicts import Comparison
from lookback_bench.harness.record.flags import Flag
from tests.reports.folders import commit_id

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture
def kept_in_suite(project):
    """Three commits, of which the second changes code that lies among the benchmarks."""
    project.write("benchmarks/work.py", "from .kernel import COST\ndef track_cost(): return COST")
    for cost in (1, 4, 4):
        project.write("benchmarks/kernel.py", f"COST = {cost}")
        project.commit(f"Costs {cost}")
    return project


def test_code_inside_the_suite_is_each_commits_own(kept_in_suite):
    kept_in_suite.write("benchmarks/kernel.py", "COST = 9")
    status, output = kept_in_suite.lookback("check", "HEAD~2", "HEAD", "--run")
    assert status == 1 and "+300%" in output
    assert "edited between the commits: benchmarks/kernel.py. If that changed" in output
    output = kept_in_suite.lookback("check", "HEAD~1", "HEAD", "--run", "--format", "json")[1]
    found = json.JSONDecoder().raw_decode(output)[0]
    assert found["passed"] and found["edited"] == found["unmeasured"] == []


def test_a_pull_requests_comment_carries_what_the_log_said():
    comparison = Comparison("a", "b", [], unmeasured=["<b>.py"], notes=["Mind | this"])
    text = render.as_markdown(comparison)
    assert "differ in &lt;b&gt;.py" in text and "| Mind \\| this |" in text


def test_calls_that_stop_doing_the_work_fail(project):
    suite = """
        import library
        from lookback_bench import Benchmark

        class Work(Benchmark):
            calls = 0
            def run(self): self.calls += 1
            def check(self): return self.calls <= library.REVISION
    """
    project.write("benchmarks/work.py", suite)
    for honest_calls in (10**9, 1):
        project.library(honest_calls)
        project.commit(f"Works {honest_calls} times")
    status, output = project.lookback("check", "HEAD~1", "HEAD", "--run", "--threshold", "900")
    assert status == 1 and "its check now fails after the timed calls" in output


@pytest.mark.parametrize(
    ("stale", "time", "verdict", "status"),
    [
        ((0, 1), 0.1, "failing", 1),
        ((0, 1), 1, "failing", 1),
        ((0, 1), 2, "failing", 1),
        ((1, 1), 0.1, "faster", 0),  # as a call that works in place always is
        ((1, 0), 1, "same", 0),
    ],
)
def test_stored_times_that_turn_stale_fail(folder, command, stale, time, verdict, status):
    for n, seconds in enumerate([1e-3, 1e-3 * time]):
        folder.add_gpu(n, {"S": ([["8"]], [seconds])}, flags=int(Flag.STALE) * stale[n])
    result = command("check", commit_id(0), commit_id(1), "--format", "json")
    assert (json.loads(result.out)["cases"][0]["verdict"], result.status) == (verdict, status)
