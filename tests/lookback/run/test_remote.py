"""A `repo` that is a URL."""

import json

import pytest

from lookback.checkout.project import Project
from lookback_bench.harness.errors import UserError
from tests.reports.folders import Repository


def configure(project, repo, /, **more):
    project.write("asv.conf.json", json.dumps({"version": 1, "repo": str(repo), **more}))


def head():
    with Project.open() as opened:
        return opened.repo, opened.revision("HEAD").commit


def test_another_repository_is_cloned_and_kept_up_to_date(project, tmp_path, no_report):
    upstream = Repository(tmp_path / "upstream")
    first = upstream.commit("Start", {"library.py": "REVISION = 77\ndef work(size): pass"})
    configure(project, (tmp_path / "upstream").as_uri())
    assert project.lookback("run", "--quick")[0] == 0
    assert project.stored()[first].cases["1",].amounts["bytes"] == 77

    second = upstream.commit("Next", {"more.py": ""})
    assert head()[1] == second
    assert f"no values for '{second}'" in project.lookback("check", "HEAD~1", "HEAD")[1]
    upstream.git("branch", "stable", first)
    configure(project, (tmp_path / "upstream").as_uri(), branches=["stable"])
    assert head()[1] == first


def test_a_fork_is_measured_and_not_what_it_was_forked_from(project, tmp_path):
    project.git("clone", "--quiet", "--bare", ".", str(tmp_path / "upstream.git"))
    configure(project, tmp_path / "upstream.git")
    own = project.commit("Mine")
    assert head() == (project.root, own)


def test_a_repository_that_cannot_be_had_is_an_error_unless_its_package_is_here(project):
    configure(project, "../nowhere", project="Sample")
    with pytest.raises(UserError, match="cannot fetch ../nowhere"):
        head()
    project.write("src/sample/__init__.py", "")
    assert head() == (project.root, project.first)
