import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from lookback.init import starter
from tests.reports.folders import Repository

INSTALLED = Path(__file__).parents[3] / ".github" / "workflows" / "benchmarks.yml"
TEXT = starter.render_workflow(
    gpu_install=".[cuda13,profile]",
    report_install=".",
    from_checkout=False,
    branch="main",
    results=starter.RESULTS,
)
WORKFLOW = yaml.safe_load(TEXT)


def test_this_repository_runs_the_workflow_that_it_ships():
    assert INSTALLED.read_text() == TEXT


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_finds_nothing():
    done = subprocess.run(["actionlint", INSTALLED], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def gpu_jobs(event, action="", source="ours", label=""):
    """The jobs that this event starts on the GPU runner."""
    context = {
        "github.event_name": event,
        "github.event.action": action,
        "github.event.pull_request.head.repo.full_name": source,
        "github.event.label.name": label,
        "github.repository": "ours",
    }
    started = []
    for name, job in WORKFLOW["jobs"].items():
        condition = job["if"].replace("&&", "and").replace("||", "or")
        for key, value in context.items():
            condition = condition.replace(key, repr(value))
        if "GPU_RUNNER" in job["runs-on"] and eval(condition):
            assert "permissions" not in job  # so it has the workflow's, which only read
            started.append(name)
    return started


def test_a_fork_reaches_the_gpu_runner_only_when_a_maintainer_asks():
    assert WORKFLOW["permissions"] == {"contents": "read"}
    assert "pull_request_target" not in TEXT
    assert gpu_jobs("push") == ["measure"]
    assert gpu_jobs("pull_request", "synchronize") == ["gate"]
    assert gpu_jobs("pull_request", "labeled", "fork", "run-benchmarks") == ["gate"]
    assert gpu_jobs("pull_request", "labeled", "fork", "bug") == []
    for action in ("opened", "synchronize", "reopened"):
        assert gpu_jobs("pull_request", action, "fork", "run-benchmarks") == []


def test_results_gather_on_their_own_branch(tmp_path):
    origin = Repository(tmp_path / "origin")
    commit = origin.commit("Start", {"code.py": ""})
    steps = {step.get("name"): step for step in WORKFLOW["jobs"]["publish"]["steps"]}
    for run in ("first", "second"):
        checkout, new = tmp_path / run, tmp_path / f"{run}-temp" / "new-results" / "gpu"
        origin.git("clone", "--quiet", ".", checkout)
        new.mkdir(parents=True)
        (new / f"{run}.json").write_text("{}")
        env = {**os.environ, **WORKFLOW["env"], "RUNNER_TEMP": new.parents[1], "GITHUB_SHA": commit}
        script = steps["Keep the results"]["run"]
        subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=checkout, env=env, check=True)
    files = ["gpu/first.json", "gpu/second.json"]
    assert origin.git("ls-tree", "-r", "--name-only", "benchmark-results").split() == files
    assert all((checkout / ".asv" / "results" / file).exists() for file in files)
