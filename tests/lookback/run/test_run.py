"""`lookback run`, end to end on the host."""

import json
import math
import os
import shutil
import signal
import time
from importlib.util import find_spec

import pytest

from lookback.run import runner
from lookback.store.platform import Platform
from lookback.system.installation import own_version
from lookback_bench.harness.record.machine import Hardware

pytestmark = pytest.mark.usefixtures("no_report")
ONE, TWO, THREE = ("1",), ("2",), ("3",)


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".asv" not in path.parts)
    return {path: path.read_bytes() for path in paths}


def test_a_clean_tree_is_stored_as_its_commit_and_only_what_is_missing_is_measured(project):
    status, output = project.lookback("run", "--quick")
    assert status == 0 and "No GPU is used" in output and "GB/s" in output
    quick = project.stored()[project.first]
    assert quick.run.label is None and quick.run.subject == "First"
    assert quick.run.hardware.backend == "host" and quick.run.copy_bandwidth > 0
    assert (quick.cases[ONE].amounts["bytes"], quick.cases[ONE].amounts["items"]) == (10, 1)
    assert len(quick.row()["samples"][0]) >= 3
    assert math.isnan(quick.values()[1]) and TWO not in quick.cases

    assert "1 already stored" in project.lookback("run", "--quick")[1]
    # A quick result is not good enough for a full run.
    assert "2 measured." in project.lookback("run", "--bench", r"\(1\)", "--bench", r"\(3\)")[1]
    assert set(project.stored()[project.first].cases) == {ONE, THREE}
    assert "1 measured." in project.lookback("run", "--quick", "--force")[1]


def test_a_dirty_tree_never_touches_the_clean_commit_or_mixes_with_other_edits(project):
    project.library(11)
    project.lookback("run", "--bench", r"\(2\)")
    label = f"{project.first}-dirty"
    assert list(project.stored()) == [label]
    assert project.stored()[label].cases[TWO].amounts["bytes"] == 11
    assert project.stored()[label].data["commit_hash"] != project.first

    project.library(12)
    project.lookback("run", "--quick")
    assert {
        params: case.amounts["bytes"] for params, case in project.stored()[label].cases.items()
    } == {ONE: 12}


def test_a_range_measures_each_commit_and_leaves_the_checkout_alone(project, monkeypatch):
    (project.root / "library.py").unlink()
    without = project.commit("Remove the library")
    project.library(20)
    second = project.commit("Bring it back")
    project.library(21)
    # As an editable install would, this offers the working tree's library to every commit.
    monkeypatch.setenv("PYTHONPATH", f"{project.root}:{os.environ.get('PYTHONPATH', '')}")
    before = files_in(project.root)

    status, output = project.lookback("run", f"{project.first}..HEAD", "--quick")
    stored = project.stored()
    assert status == 0 and set(stored) == {without, second}
    assert stored[second].cases[ONE].amounts["bytes"] == 20 and stored[second].run.parents == (
        without,
    )
    assert math.isnan(stored[without].values()[0]) and "Skipped: no library" in output
    assert ONE in stored[without].cases
    assert files_in(project.root) == before


def test_a_failing_case_gives_status_1_and_costs_only_itself(project):
    project.library(10, work="1 / (size - 2)")
    status, output = project.lookback("run")
    assert status == 1 and "FAILED work.Work.track_time(2): ZeroDivisionError" in output
    (stored,) = project.stored().values()
    assert [value is None for value in stored.values()] == [False, True, False]


def test_an_interrupted_run_keeps_what_it_finished_and_resumes(project, tmp_path, monkeypatch):
    stuck = tmp_path / "stuck"
    wait = f"open({str(stuck)!r}, 'w').write(str(os.getpid())), time.sleep(600)"
    project.library(10, work=f"size == 2 and 'STICK' in os.environ and ({wait})")
    commit = project.commit("Stick on request")
    with project.start("run", STICK="1") as run:
        while run.poll() is None and not (
            stuck.exists() and stuck.read_text() and project.stored()
        ):
            time.sleep(0.02)
        run.send_signal(signal.SIGTERM)
        table, errors = run.communicate()
    assert run.returncode == 130 and "resume" in errors and "Traceback" not in errors
    assert "GB/s" in table
    finished = project.stored()[commit].values()[0]

    assert "2 measured, 1 already stored" in project.lookback("run")[1]
    assert project.stored()[commit].values()[0] == finished


def test_plain_asv_benchmarks_are_run_by_asv_into_the_same_file(project):
    project.write(
        "benchmarks/plain.py",
        """
        import library

        def track_revision(scale):
            return library.REVISION / scale

        track_revision.params = [0, 1, 2]

        def time_work():
            library.work(1)
        """,
    )
    commit = project.commit("Add plain benchmarks")
    status, output = project.lookback("run", "--quick", "--bench", r"\([01]\)|time_work")
    stored = project.stored()[commit]
    assert status == 1 and "FAILED plain.track_revision(0): ZeroDivisionError" in output
    assert repr(stored.values("plain.track_revision")) == "[None, 10.0, nan]"
    assert stored.row("plain.time_work")["samples"][0] and ONE in stored.cases


def test_a_project_with_an_extension_is_built_and_a_broken_commit_costs_only_itself(project):
    if not (find_spec("pip") and find_spec("setuptools")):
        pytest.skip("needs pip and setuptools")
    project.write("setup.py", "raise SystemExit('ext_modules do not compile')")
    broken = project.commit("Break the build")
    project.write(
        "setup.py",
        """
        from setuptools import setup
        open("library.py", "a").write("\\nREVISION = 77")
        setup(name="sample", py_modules=["library"], ext_modules=[])
        """,
    )
    mended = project.commit("Mend the build")
    status, output = project.lookback("run", "HEAD~2..", "--quick")
    assert status == 1 and "ext_modules do not compile" in output
    assert project.stored()[broken].values()[0] is None
    assert project.stored()[mended].cases[ONE].amounts["bytes"] == 77
    assert "77" not in (project.root / "library.py").read_text()


def test_a_project_without_git_is_labelled_with_its_version(project):
    shutil.rmtree(project.root / ".git")
    project.write("pyproject.toml", '[project]\nversion = "3.1"')
    assert project.lookback("run", "--quick")[0] == 0
    assert list(project.stored()) == ["3.1"]
    status, output = project.lookback("run", "HEAD")
    assert status == 2 and "without a git repository" in output


def test_peers_are_timed_in_the_same_run_and_missing_ones_are_named(empty_project):
    arguments = ("run", "--bench", r"Scan\.track_time\('int32', 1024\)")
    status, output = empty_project.lookback(*arguments, "--peers")
    assert status == 0 and "Missing here, or with no such call: CUB, CuPy, PyTorch" in output
    table = (empty_project.root / ".asv/report/peers.md").read_text()
    assert "| size | time | wall time | first call | GB/s | items/s | of copy | NumPy | vs" in table

    def peers():
        (stored,) = empty_project.stored().values()
        return stored.run.case("scan.Scan.track_time", ("'int32'", "1024")).peers

    assert list(peers()) == ["numpy"]
    empty_project.lookback(*arguments, "--force")
    assert peers() == {}  # they would be from another run than the new time


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "'nowhere' is not a commit"),
        (["--", "--all"], "'--all' is not a commit"),
        (["HEAD~5.."], "whose first commit is HEAD~0"),
        (["HEAD..HEAD"], "holds no commits"),
        (["--bench", "("], "no regular expression"),
        (["--bench", "absent"], "names look like work.Work.track_time(1)"),
        (["--bench", "3", "--quick"], "leave out --quick"),
        (["--results", "library.py"], "is not a folder"),
        (["--results", "library.py/below"], "Not a directory"),
    ],
)
def test_bad_arguments_give_status_2_and_the_cause(project, arguments, message):
    status, output = project.lookback("run", *arguments)
    assert status == 2 and message in output


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("asv.conf.json", "{", "cannot use"),
        ("asv.conf.json", "[]", "cannot use"),
        ("asv.conf.json", '{"version": "1", "repo": "."}', 'an object with "version": 1'),
        ("asv.conf.json", json.dumps({"version": 1, "repo": 5}), "repo must be a string"),
        ("asv.conf.json", '{"version": 1, "repo": ".", "benchmark_dir": "x"}', "no __init__.py"),
        ("benchmarks/work.py", "\nimport absent", "'absent' (\"benchmarks/work.py\", line 2"),
        ("benchmarks/work.py", "", "no benchmarks"),
    ],
)
def test_a_broken_project_gives_status_2_and_the_cause(project, file, text, message):
    project.write(file, text)
    status, output = project.lookback("run")
    assert status == 2 and message in output and "Traceback" not in output


def test_an_unusable_gpu_is_an_error_for_run_and_doctor(project, monkeypatch):
    monkeypatch.setenv("LOOKBACK_BACKEND", "cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    for command in ("run", "doctor"):
        status, output = project.lookback(command)
        assert status == 2 and "hides every GPU" in output
    assert not project.results.exists()


def test_a_run_on_a_gpu_records_the_libraries_that_nothing_imports(project, monkeypatch):
    installed = runner.installed_versions() | {"nvidia-cublas": "13.1", "unused": "1"}
    monkeypatch.setattr(runner, "installed_versions", lambda: installed)
    assert Platform(Hardware("host", "CPU"), installed).cuda_libraries == {}
    on_gpu = Platform(Hardware("cuda", "H200"), installed).cuda_libraries
    monkeypatch.setattr(Platform, "cuda_libraries", on_gpu)
    assert project.lookback("run")[0] == 0
    [file] = project.results.glob("*/*-*.json")
    recorded = json.loads(file.read_text())["lookback"]["dependencies"]
    assert recorded["nvidia-cublas"] == "13.1" and "unused" not in recorded


def test_the_version_and_short_help_are_offered(empty_project):
    assert empty_project.lookback("--version") == (0, f"Lookback {own_version()}\n")
    status, output = empty_project.lookback("run", "-h")
    assert status == 0 and "scheduler" in output


def test_the_harness_does_a_slow_import_while_the_benchmarks_are_found(
    project, tmp_path, monkeypatch
):
    # The first import goes on only once a second process has begun the same.
    library = f"""
        import os, time
        os.mkdir("{tmp_path}/marks/" + str(os.getpid()))
        for _ in range(3000):
            if len(os.listdir("{tmp_path}/marks")) > 1:
                break
            time.sleep(0.02)
        else:
            raise SystemExit("it was imported alone")
    """
    (tmp_path / "marks").mkdir()
    project.write("../site/triton/__init__.py", library)
    monkeypatch.setenv("ASV_PYTHONPATH", str(tmp_path / "site"))
    project.write("benchmarks/first.py", "import triton")
    status, output = project.lookback("run", "--quick")
    assert status == 0 and "1 measured" in output


def test_a_table_is_printed_in_an_ascii_locale(project):
    project.library(10, work="time.sleep(1e-5)")
    run = project.start("run", "--quick", PYTHONIOENCODING="ascii")
    output, errors = run.communicate()
    assert run.returncode == 0 and "GB/s" in output, errors


def test_doctor_shows_each_part(empty_project, monkeypatch, tmp_path):
    monkeypatch.setenv("LOOKBACK_CACHE_DIR", str(tmp_path / "cache"))
    status, output = empty_project.lookback("doctor")
    topics = {line.split()[0] for line in output.splitlines() if line}
    assert status == 0 and topics >= {"GPU", "Driver", "CuPy", "Compiler", "Cache"}
    assert f"{tmp_path / 'cache'} (0 files" in output


@pytest.mark.parametrize("method", ["track_steps(self, *cache)", "setup_cache(self)"])
def test_printing_buys_a_plain_benchmark_no_time(project, no_report, method):
    project.write("asv.conf.json", '{"version": 1, "repo": "."}')
    suite = f"""
        import time
        class Solver:
            timeout = 1
            def track_steps(self, *cache): return 1
            def {method}:
                for step in range(200):
                    print(step, flush=True)
                    time.sleep(0.1)
                return step
    """
    project.write("benchmarks/work.py", suite)
    status, said = project.lookback("run", "--quick")
    assert status == 1 and "timed out" in said
