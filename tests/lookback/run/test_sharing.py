"""Runs that share a GPU and a results folder, and runs that are killed."""

import pytest

from tests.lookback.processes import fit_two_gpus, is_running, until, words_in


def test_two_runs_take_turns_on_a_gpu_and_measure_nothing_twice(project, tmp_path, monkeypatch):
    fit_two_gpus(project, tmp_path, monkeypatch)
    commits = [project.commit(f"Commit {number}") for number in range(3)]
    runs = [project.start("run", *commits[:2]), project.start("run", *commits[:0:-1])]
    outputs = ["".join(run.communicate()) for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert "waiting for another measurement on this GPU" in "".join(outputs)
    assert set(project.stored()) == set(commits) and words_in(tmp_path / "log") == ["0"] * 3
    report = (project.root / ".asv/report/results.csv").read_text()
    assert all(report.count(commit) == 1 for commit in commits)
    assert list(tmp_path.glob("*.lock")) == []


@pytest.mark.parametrize("bench", ["Work", "time_plain"])
def test_a_killed_run_leaves_nothing_measuring(project, tmp_path, bench):
    stuck = tmp_path / "stuck"
    project.library(10, f"open({str(stuck)!r}, 'w').write(str(os.getpid())), time.sleep(600)")
    project.write("benchmarks/plain.py", "import library\ndef time_plain(): library.work(1)")
    with project.start("run", "--bench", bench) as run:
        (pid,) = until(lambda: words_in(stuck))
        assert is_running(pid)
        run.kill()
    until(lambda: not is_running(pid))
