"""`lookback init`."""

import json
from importlib import metadata
from types import SimpleNamespace

import pytest
import yaml

from lookback.init import install, starter
from lookback_bench.harness.errors import UserError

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
    assert "ASV_PYTHONPATH" not in env  # it would put the unbuilt checkout first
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


def test_a_suite_in_a_subfolder_is_adopted_and_two_need_a_choice(repository, monkeypatch):
    repository.write("bench/asv.conf.json", '{"version": 1, "repo": ".."}')
    repository.write("tests/data/asv.conf.json", "{}")
    status, output = repository.lookback("init", "--from", URL)
    workflow = yaml.safe_load((repository.root / starter.WORKFLOW).read_text())
    assert status == 0 and "--quick` in bench" in output
    assert not (repository.root / "asv.conf.json").exists()
    assert (repository.root / "bench/benchmarks/example.py").exists()
    assert workflow["defaults"]["run"]["working-directory"] == "bench"
    assert workflow["jobs"]["measure"]["steps"][-1]["with"]["path"] == "bench/results"

    repository.write("other/asv.conf.json", '{"version": 1, "repo": ".."}')
    status, output = repository.lookback("init", "--from", URL)
    assert status == 2 and "suites in bench and other" in output
    monkeypatch.chdir("other")
    assert repository.lookback("init", "--from", URL)[0] == 0


def test_the_workflow_installs_a_package_after_all_that_its_build_needs(project, monkeypatch):
    backend = 'requires = ["tool"]\nbuild-backend = "backend"\nbackend-path = ["."]'
    project.write("pyproject.toml", f'[build-system]\n{backend}\n[project]\ndependencies = ["lib"]')
    project.write(
        "backend.py", "def get_requires_for_build_wheel(config_settings): return ['late']"
    )
    project.write("requirements.txt", "")
    project.write("lookback.toml", "[run]\nbuild = ['touch built']")
    matrix = {"pip+extra": ["1.2"], "pip+absent": [None], "conda-only": []}
    project.write("asv.conf.json", json.dumps({"version": 1, "repo": ".", "matrix": matrix}))
    calls = []
    monkeypatch.setattr(install, "_pip", lambda _, *words: calls.append(words))
    install.install()
    assert (project.root / "built").exists()
    assert calls[:3] == [
        ("extra==1.2", "lib", "tool", f"--requirement={project.root}/requirements.txt"),
        ("late",),
        ("--no-build-isolation", str(project.root)),
    ]


def test_the_workflow_imports_loose_modules_from_the_checkout(project, tmp_path, monkeypatch):
    project.write("pyproject.toml", "[tool.ruff]")
    config = {"version": 1, "repo": ".", "matrix": {"env_nobuild": {"A": "1"}}}
    project.write("asv.conf.json", json.dumps(config))
    monkeypatch.setenv("GITHUB_ENV", str(tmp_path / "env"))
    monkeypatch.setattr(install, "_pip", lambda *_: None)
    install.install()
    path = f"{project.root}/src:{project.root}"
    assert (tmp_path / "env").read_text() == f"A=1\nASV_PYTHONPATH={path}\n"


def test_a_pytest_suite_gets_only_a_workflow_that_installs_what_its_tests_need(
    repository, monkeypatch
):
    repository.write("py/tests/test_speed.py", "def test_a(benchmark): benchmark(int)")
    lists = """
        [project.optional-dependencies]
        benchmarks = ["a"]
        docs = ["b"]
        [dependency-groups]
        base = ["c"]
        tests = [{include-group = "base"}, "d"]
        dev = ["e"]
    """
    repository.write("py/pyproject.toml", lists)
    repository.write("py/requirements-test.txt", "")
    repository.commit("Start")
    monkeypatch.chdir("py/tests")
    assert repository.lookback("init", "--from", URL)[0] == 0
    assert repository.git("status", "--short") == "?? .github/"
    workflow = yaml.safe_load((repository.root / starter.WORKFLOW).read_text())
    *_, measure, upload = workflow["jobs"]["measure"]["steps"]
    assert (measure["run"], upload["with"]["path"]) == ("lookback run HEAD", "py/.asv/results")
    assert workflow["defaults"]["run"]["working-directory"] == "py"

    calls, folder = [], repository.root / "py"
    builder = SimpleNamespace(build_system_requires=[], get_requires_for_build=lambda _: [])
    monkeypatch.setattr(install, "ProjectBuilder", lambda _: builder)
    monkeypatch.setattr(install, "_pip", lambda _, *words: calls.append(words))
    versions = {"cupti-python": "13.4.0", "nvidia-cuda-cupti": "13.2.86"}
    monkeypatch.setattr(
        install, "metadata", SimpleNamespace(**vars(metadata) | {"version": versions.get})
    )
    install.install()
    assert [call for call in calls if call] == [
        ("pytest", "pytest-benchmark", "c", "d", f"--requirement={folder}/requirements-test.txt"),
        ("--no-build-isolation", f"{folder}[benchmarks]"),
        ("cupti-python", "nvidia-cuda-cupti==13.2.86"),
    ]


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
