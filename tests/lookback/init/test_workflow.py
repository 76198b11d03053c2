import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from lookback.init import starter
from tests.reports.folders import Repository

INSTALLED = Path(__file__).parents[3] / ".github" / "workflows" / "benchmarks.yml"
TEXT = starter.render_workflow(
    gpu_install=".[cuda13,profile]",
    report_install=".",
    install_project=False,
    pytest=False,
    folder=".",
    branch="main",
    results=".asv/results",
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
        if "GPU_RUNNER" not in job["runs-on"]:
            continue
        condition = job["if"].replace("&&", "and").replace("||", "or")
        for key, value in context.items():
            condition = condition.replace(key, repr(value))
        if eval(condition):
            assert "permissions" not in job  # so it has the workflow's, which only read
            started.append(name)
    return started


def test_a_fork_reaches_the_gpu_runner_only_when_a_maintainer_asks():
    assert WORKFLOW["permissions"] == {"contents": "read"}
    assert "pull_request_target" not in TEXT
    assert gpu_jobs("push") == ["measure"]
    assert gpu_jobs("pull_request", "synchronize") == ["compare-on-gpu"]
    assert gpu_jobs("pull_request", "labeled", "fork", "run-benchmarks") == ["compare-on-gpu"]
    for source in ("fork", "ours"):
        assert gpu_jobs("pull_request", "labeled", source, "bug") == []
    for action in ("opened", "synchronize", "reopened"):
        assert gpu_jobs("pull_request", action, "fork", "run-benchmarks") == []


def test_a_merge_queue_is_measured_and_gets_its_verdict():
    assert "merge_group" in WORKFLOW[True]  # as YAML reads `on`
    assert gpu_jobs("merge_group", "checks_requested", source="") == ["compare-on-gpu"]
    assert "github.event_name != 'push'" in WORKFLOW["jobs"]["gate"]["if"]


def test_results_gather_on_their_own_branch(tmp_path):
    origin = Repository(tmp_path / "origin")
    commit = origin.commit("Start", {"code.py": ""})
    steps = {step.get("name"): step for step in WORKFLOW["jobs"]["keep"]["steps"]}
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


def run_step(job, name, folder, **env):
    (script,) = [step["run"] for step in WORKFLOW["jobs"][job]["steps"] if step.get("name") == name]
    env = {**os.environ, **env, "PATH": f"{folder}/bin:{os.environ['PATH']}"}
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=env).returncode


def stand_in(folder, name, script):
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/bash\n{script}\n")
    (folder / "bin" / name).chmod(0o755)


# Gives the next of the prepared answers, and notes each write in place of making it.
GH = """
if [[ $* == *body=@* ]]; then echo "$4 $2" >> writes; exit; fi
head -n 1 answers | jq -r "${@: -1}" && sed -i 1d answers
"""


@pytest.fixture
def github(tmp_path):
    if not shutil.which("jq"):
        pytest.skip("needs jq")
    stand_in(tmp_path, "gh", GH)
    stand_in(tmp_path, "sleep", "")

    def run(job, name, answers, **env):
        (tmp_path / "answers").write_text("".join(f"{json.dumps(one)}\n" for one in answers))
        return run_step(
            job, name, tmp_path, GITHUB_REPOSITORY="a/b", COMMIT="abc", NUMBER="7", **env
        )

    return run


@pytest.mark.parametrize(
    ("result", "polls", "passes"),
    [
        ("success", [], True),
        ("failure", [], False),
        ("cancelled", [], False),
        ("skipped", [["skipped"]], False),  # a fork's next push
        ("skipped", [["success", "skipped"]], True),  # an unrelated label
        ("skipped", [["success", None, "skipped"], ["success", "failure", "skipped"]], False),
    ],
)
def test_the_gate_passes_only_on_a_comparison_that_passed(github, result, polls, passes):
    assert "always()" in WORKFLOW["jobs"]["gate"]["if"]
    answers = [{"check_runs": [{"id": i, "conclusion": c} for i, c in enumerate(p)]} for p in polls]
    assert (
        github("gate", "Require a comparison that passed", answers, RESULT=result) == 0
    ) == passes


def test_one_comment_is_posted_and_then_kept_up_to_date(github, tmp_path):
    def comment(number, login):
        return {"id": number, "user": {"login": login}, "body": "<!-- lookback -->\nOld"}

    (tmp_path / "verdict.md").write_text("### Benchmarks: failed `$(id)`\n")
    lookalike, ours = comment(1, "someone"), comment(2, "github-actions[bot]")
    for head, comments in (("abc", [lookalike]), ("abc", [ours, lookalike]), ("later", [ours])):
        assert (
            github("comment", "Post or update the comment", [{"head": {"sha": head}}, comments])
            == 0
        )
    writes = (tmp_path / "writes").read_text().splitlines()
    assert writes == ["POST repos/a/b/issues/7/comments", "PATCH repos/a/b/issues/comments/2"]
    assert "failed `$(id)`" in (tmp_path / "comment.md").read_text()


def test_asv_measures_a_clone_whose_configuration_names_two_branches(tmp_path):
    origin, clone = Repository(tmp_path / "origin"), tmp_path / "clone"
    origin.git("symbolic-ref", "HEAD", "refs/heads/main")
    config = {"version": 1, "repo": ".", "branches": ["main", "stable"], "results_dir": "out"}
    config["environment_type"] = "existing"
    files = {"asv.conf.json": json.dumps(config), "benchmarks/__init__.py": ""}
    commit = origin.commit("Start", files | {"benchmarks/b.py": "def track_one(): return 1"})
    origin.git("branch", "stable")
    origin.git("clone", "--quiet", ".", clone)
    stand_in(clone, "nvidia-smi", "echo NVIDIA Test")
    stand_in(clone, "asv", f'"{sys.executable}" -m asv "$@"')
    assert run_step("measure", "Measure", clone, HOME=str(tmp_path), GITHUB_SHA=commit) == 0
    assert list(clone.glob(f"out/NVIDIA-Test/{commit[:8]}-*.json"))
