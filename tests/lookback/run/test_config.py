"""The parts of asv.conf.json and lookback.toml that a run follows."""

import json
import os
import shutil

import pytest

from lookback.checkout.config import results_folder
from lookback.checkout.project import Project
from reports import load_results
from reports.settings import settings_file
from tests.released.history import HERE
from tests.reports.folders import Folder, row

pytestmark = pytest.mark.usefixtures("no_report")


def configure(project, **keys):
    project.write("asv.conf.json", json.dumps({"version": 1, "repo": ".", **keys}))


def test_results_go_to_results_dir_if_it_is_named_or_in_use(empty_project):
    root = empty_project.root
    configure(empty_project, results_dir="kept")
    assert results_folder(root) == root / "kept"
    configure(empty_project)
    assert results_folder(root) == root / ".asv/results"
    empty_project.write("results/benchmarks.json", "{}")
    assert results_folder(root) == root / "results"


def test_what_the_release_stored_elsewhere_is_still_found(empty_project):
    root, old = empty_project.root, empty_project.results
    configure(empty_project, results_dir="kept")
    shutil.copytree(HERE / "1b02c1f/results", old)
    assert results_folder(root) == old and not (root / "kept").exists()

    empty_project.write("kept/benchmarks.json", '{"theirs": {}, "version": 2}')
    assert results_folder(root, writing=True) == results_folder(root) == root / "kept"
    released = load_results(HERE / "1b02c1f/results")
    assert load_results(root / "kept").equals(released) and load_results(old).equals(released)
    assert "theirs" in json.loads((root / "kept/benchmarks.json").read_text())


@pytest.mark.parametrize("absolute", [True, False])
def test_the_projects_settings_hold_for_a_results_dir_outside_it(project, monkeypatch, absolute):
    outside = Folder(project.root.parent / "elsewhere")
    configure(project, results_dir=str(outside.path) if absolute else "../elsewhere")
    project.write("lookback.toml", "[[benchmark]]\nmatch = 'score'\nbetter = 'higher'\n")
    project.write("../lookback.toml", "threshold = 99")
    head = project.commit("Lower")
    for number, (commit, score) in enumerate([(project.first, 100), (head, 10)]):
        outside.add(number, {"track_score": row([score], spread=0.001)}, commit=commit)
    assert project.lookback("check", "HEAD~1", "HEAD")[0] == 1
    assert project.lookback("accept", "HEAD", "--why", "Wanted")[0] == 0
    assert "Wanted" in (project.root / "lookback.toml").read_text()

    found = []
    monkeypatch.setattr(
        "reports.report.make_report",
        lambda *_, settings_start, **__: found.append(settings_file(settings_start)),
    )
    assert [project.lookback(*args)[0] for args in (["report"], ["run", "--quick"])] == [0, 0]
    assert found == [project.root / "lookback.toml"] * 2


def test_a_suite_in_a_subfolder_is_pointed_to(project):
    project.write("asv_bench/asv.conf.json", (project.root / "asv.conf.json").read_text())
    (project.root / "asv.conf.json").unlink()
    status, output = project.lookback("run", "HEAD")
    assert status == 2 and output.count("To use yours, run this in asv_bench") == 2


def test_a_checkout_that_git_refuses_is_not_silently_taken_for_a_plain_folder(project, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")  # as in many containers
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with Project.open() as opened:
        (note,) = opened.notes
    assert "belong to no commit" in note and "safe.directory" in note


def test_variables_are_set_and_another_listed_value_has_its_own_history(project, monkeypatch):
    matrix = {"env": {"A": "1"}, "env_nobuild": {"B": ["20", "30"], "GONE": None}}
    configure(project, matrix=matrix, results_dir="kept")
    suite = (
        "import os\ndef track_sum(): return sum(int(os.getenv(n, 0)) for n in ('A', 'B', 'GONE'))"
    )
    project.write("benchmarks/work.py", suite)
    project.write("lookback.toml", """[run]\nbuild = ['test "$A" = 1 -a "$B" != 20']""")
    monkeypatch.setenv("GONE", "500")
    assert "Measuring with B set to '20'" in project.lookback("run")[1]
    monkeypatch.setenv("B", "30")
    assert project.lookback("run")[0] == 0
    table = load_results(project.root / "kept")
    found = dict(zip(table["env"].str.endswith("-B30"), table["value"], strict=True))
    assert found == {False: 21, True: 31}


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("lookback.toml", "[run]\nbuild = 'make'", "build must be a list of commands"),
        ("lookback.toml", "[run]\nbuilds = []", "unknown key 'builds'"),
        ("lookback.toml", "run = 1", "write [run] as a table"),
        ("lookback.toml", "[run]\nbuild = ['echo no compiler; false']", "status 1\n  no compiler"),
        ("asv.conf.json", '{"version": 1, "repo": ".", "matrix": []}', "must be objects"),
        ("asv.conf.json", '{"version": 1, "repo": ".", "matrix": {"env": {"A": 1}}}', "strings"),
    ],
)
def test_bad_options_give_status_2_and_the_cause(project, file, text, message):
    project.write(file, text)
    status, output = project.lookback("run")
    assert status == 2 and message in output
