"""`lookback init`."""

import json
from importlib import metadata
from types import SimpleNamespace

import pytest
import yaml

from lookback.init import starter
from reports.errors import UserError

URL = "git+https://example.invalid/lookback.git@v1"


@pytest.fixture
def repository(empty_project):
    empty_project.git("init", "--quiet")
    return empty_project


def test_what_init_writes_runs_as_it_stands(repository, no_report):
    assert repository.lookback("init", "--from", URL)[0] == 0
    env = yaml.safe_load((repository.root / starter.WORKFLOW).read_text())["env"]
    assert env["GPU_INSTALL"] == f"lookback-gpu[cuda13,profile] @ {URL}"
    assert env["REPORT_INSTALL"] == f"lookback-gpu @ {URL}"
    assert env["ASV_PYTHONPATH"].endswith(":${{ github.workspace }}")
    status, output = repository.lookback("run", "--quick", "--bench", "65536")
    assert status == 0 and "2 measured." in output


def test_nothing_is_overwritten_and_an_unrelated_folder_is_not_adopted(repository):
    repository.write("benchmarks/script.py", "raise SystemExit")
    repository.write(starter.WORKFLOW, "mine")
    repository.lookback("init", "--from", URL)
    assert [path.name for path in (repository.root / "benchmarks").iterdir()] == ["script.py"]
    repository.write("lookback_benchmarks/example.py", "edited")

    status, output = repository.lookback("init", "--from", URL)
    assert status == 0 and "Wrote" not in output
    assert (repository.root / starter.WORKFLOW).read_text() == "mine"
    assert (repository.root / "lookback_benchmarks/example.py").read_text() == "edited"


def test_the_workflow_follows_the_main_branch_and_the_results_folder(repository):
    repository.git("checkout", "--quiet", "-b", "master")
    repository.commit("Start")
    repository.git("checkout", "--quiet", "-b", "topic")
    repository.write("asv.conf.json", '{"version": 1, "repo": ".", "results_dir": "out/asv"}')
    status, output = repository.lookback("init", "--from", URL)
    workflow = yaml.safe_load((repository.root / starter.WORKFLOW).read_text())
    assert workflow[True]["push"]["branches"] == ["master"]  # YAML reads `on` as true
    assert workflow["jobs"]["measure"]["steps"][-1]["with"]["path"] == "out/asv"
    assert status == 0 and "--python=same" in output

    repository.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/2")
    assert starter.main_branch(repository.root) == "release/2"


def test_init_needs_a_repository(empty_project, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(empty_project.root.parent))
    status, output = empty_project.lookback("init")
    assert status == 2 and "git init" in output and not list(empty_project.root.iterdir())


@pytest.mark.parametrize(
    ("origin", "url"),
    [
        ({"url": "file:///wheels/l.whl", "archive_info": {}}, "file:///wheels/l.whl"),
        (
            {"url": "https://example.invalid/l", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "git+https://example.invalid/l@abc",
        ),
    ],
)
def test_the_default_source_is_where_pip_found_this_copy(monkeypatch, origin, url):
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr(metadata, "distribution", lambda name: installed)
    assert starter.source_url(None) == url


def test_a_path_or_a_clone_address_becomes_a_url_for_pip(tmp_path):
    assert starter.source_url(str(tmp_path)) == tmp_path.as_uri()
    assert starter.source_url(URL.removeprefix("git+")) == URL


@pytest.mark.parametrize(
    "source", ["lookback-gpu", "", "https://me:secret@example.invalid/l.git", "https://a b"]
)
def test_a_bare_name_or_a_bad_url_is_refused(source):
    with pytest.raises(UserError) as refusal:
        starter.source_url(source)
    assert "secret" not in str(refusal.value)
