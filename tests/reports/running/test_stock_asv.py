"""asv's own commands on harness classes, and on a folder that `lookback run` has written to."""

import os
import subprocess
import sys

import pytest

from reports.running.installation import HOME, shipped_suite


@pytest.fixture
def asv(project, tmp_path):
    (tmp_path / "lookback_bench").symlink_to(shipped_suite())
    path = f"{tmp_path}:{project.root}:{os.environ.get('PYTHONPATH', '')}"
    env = {**os.environ, "HOME": str(tmp_path), "ASV_PYTHONPATH": path}
    env["PYTHONDONTWRITEBYTECODE"] = "1"

    def run(*args, cwd=project.root):
        command = [sys.executable, "-m", "asv", *args]
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


def test_asv_stores_the_same_rows_as_lookback_run_and_publishes_both(project, asv, no_report):
    project.library(10, work="1 / (size - 2)")
    other = "from . import work\nclass Other(work.Work):\n    params, quick_params = [7], None"
    project.write("benchmarks/other.py", other)
    commit = project.commit("Add a second class, and a failing case")
    assert asv("machine", "--yes")[0] == 0

    status, output = asv("run", "--set-commit-hash", commit, "--record-samples", "--show-stderr")
    assert status == 2 and "ZeroDivisionError" in output
    stock = project.stored()[commit]
    assert [value is None for value in stock.values()] == [False, True, False]
    assert len(stock.row()["samples"][0]) >= 3 and stock.row()["stats_q_25"][0] > 0
    flags = stock.values("work.Work.track_case_flags")
    assert max(flags) / min(flags) < 1.001  # so that `asv continuous` never reports a flag
    assert stock.run.case("other.Other.track_time", ("7",)).items == 7

    project.library(11)
    assert project.lookback("run")[0] == 0
    ours = project.stored()[f"{commit}-dirty"]
    assert ours.run.hardware == stock.run.hardware and stock.run.copy_bandwidth > 0
    for name in {*ours.data["results"], *stock.data["results"]}:
        assert all(ours.row(name)[key] == stock.row(name)[key] for key in ("params", "version"))

    status, output = asv("publish")
    assert status == 0, output
    assert list((project.root / ".asv/html/graphs").rglob("work.Work.track_time.json"))


def test_asv_accepts_our_configuration_and_suite(asv):
    status, output = asv("check", "--python=same", cwd=HOME)
    assert status == 0 and "No problems found" in output
