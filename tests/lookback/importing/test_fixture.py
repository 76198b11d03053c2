"""The pytest plugin, in real runs of pytest."""

import dataclasses
import itertools
import os
import re
import subprocess
import sys

import pytest

from lookback.importing import fixture_results
from lookback.system.installation import HOME
from lookback_bench.harness.record.case import Facts, Record, Value
from lookback_bench.harness.record.kernels import Breakdown, Kernel
from pytest_lookback.fixture import axes_of
from reports import load_results

TESTS = """
    import time
    import pytest
    import reports

    @pytest.mark.parametrize("size", [1, 4])
    @pytest.mark.parametrize("kind", ["a"])
    def test_sleep(lookback, size, kind):
        assert reports.MINE
        found = lookback(lambda: time.sleep(size / 1000), bytes=size * 1000)
        assert found.seconds >= size / 1000

    def test_several(lookback):
        lookback(int, name="ours")
        lookback(int, cache="warm")
        with pytest.raises(ValueError, match="its own name"):
            lookback(int, name="ours")

    def test_wrong_answer(lookback):
        lookback(int)
        assert False

    def test_raises(lookback):
        lookback(lambda: 1 / 0)

    @pytest.fixture
    def broken():
        raise RuntimeError

    def test_no_input(broken, lookback):
        pass

    @pytest.mark.skip
    def test_skipped(lookback):
        pass

    @pytest.mark.parametrize("lookback", [30])
    def test_its_own_parameter(lookback):
        assert False
"""


def run_pytest(*args, path=(), **options):
    path = os.pathsep.join(map(str, [*path, HOME, *os.environ.get("PYTHONPATH", "").split(":")]))
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": path.rstrip(":")}
    command = [sys.executable, "-P", "-m", "pytest", "-p", "pytest_lookback.plugin", *args]
    done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    return done.returncode, done.stdout + done.stderr


def test_results_are_shown_and_stored_with_how_each_test_ended(project):
    project.write("reports/__init__.py", "MINE = True")
    project.write("tests/test_ops.py", TESTS)
    commit = project.commit("Tests")
    status, said = run_pytest("--lookback-store", "-o", "pythonpath=..", cwd="tests")
    assert status == 1 and f"Stored under {commit[:8]} in" in said
    assert "tests.test_ops.test_sleep\n  kind  size" in said and "GB/s" in said

    table = load_results(project.results)
    assert set(table["commit"]) == {commit}
    is_wall = table["benchmark"].str.endswith("track_wall_time")
    assert table[is_wall & (table["params"] == "kind=a, size=4")]["value"].item() >= 4e-3
    table = table[~is_wall]
    names = (name.split(".", 2)[2].removesuffix(".track_time") for name in table["benchmark"])
    assert sorted(zip(names, table["params"], table["status"], strict=True)) == [
        ("test_no_input", "", "failed"),
        ("test_raises", "", "failed"),
        ("test_several.ours", "", "ok"),
        ("test_several.warm", "", "ok"),
        ("test_skipped", "", "skipped"),
        ("test_sleep", "kind=a, size=1", "ok"),
        ("test_sleep", "kind=a, size=4", "ok"),
        ("test_wrong_answer", "", "failed"),
    ]
    sweep = table[table["params"] == "kind=a, size=4"].iloc[0]
    assert sweep["value"] >= 4e-3 and sweep["gb_per_s"] == pytest.approx(4e-6 / sweep["value"])


def finish(project, revision, seconds):
    """What the plugin does at the end of a run with one test."""
    samples = [seconds * (1 + n / 1000) for n in range(12)]
    series = {"time": Value.of(samples), "peak_memory": Value(4096)}
    kernels = Breakdown((Kernel("fused", seconds, 0, 1),), complete=True)
    record = Record(series, Facts(amounts={"bytes": 1e6}, copy=Value(1e-12)), kernels)
    probe = {"backend": "cuda", "model": "H200", "driver": "1", "cupy": "2", "problem": ""}
    test = {
        "path": str(project.root / "test_a.py"),
        "id": "test_a.py::test_a",
        "axes": {},
        "outcome": "passed",
        "cases": [{"series": [], "record": dataclasses.asdict(record)}],
        "probe": probe | {"gpus": "uuid"},
    }
    return fixture_results.finish(str(project.root), [test], revision)


def test_the_gate_judges_uncommitted_code_which_is_not_stored_as_a_commit(project):
    said, _ = finish(project, fixture_results.revision(project.root), 1e-5)
    assert re.search(r"10.1 µs +10.0 µs +99.5 +10% +4.00 KiB", said)
    project.write("untracked.py", "")
    assert "uncommitted" in finish(project, fixture_results.revision(project.root), 2e-5)[0]
    assert project.stored().keys() == {project.first, f"{project.first}-dirty"}
    assert project.stored()[project.first].values("test_a.test_a.track_peak_memory") == [4096]
    status, said = project.lookback("check", "HEAD", f"{project.first[:8]}-dirty")
    assert status == 1 and "fused" in said


@pytest.mark.parametrize("change", [lambda p: p.library(11), lambda p: p.commit("Second")])
def test_a_change_during_the_run_stores_nothing(project, change):
    revision = fixture_results.revision(project.root)
    change(project)
    assert "changed while the tests ran" in finish(project, revision, 1.0)[1]
    assert not project.stored()


def test_a_stale_installed_copy_is_not_stored_as_the_commit(project, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/library.py").write_text("def work(size): return 'old'")
    project.write("tests/test_work.py", "import library\ndef test_work(lookback): lookback(int)")
    project.commit("Tests")
    status, said = run_pytest("--lookback-store", path=[tmp_path / "site"])
    assert status == 3 and "library was imported from" in said and not project.stored()


def test_storing_without_a_repository_is_refused_before_any_test_runs(empty_project):
    status, said = run_pytest("--lookback-store")
    assert status == 4 and "not a git repository" in said


def test_a_run_that_does_not_use_the_fixture_loads_nothing_of_ours(empty_project):
    empty_project.write("lookback.py", "MINE = True")
    test = """
        import sys, lookback

        def test_alone():
            ours = {"numpy", "cupy", "torch", "lookback_bench", "reports", "primitives", "asv"}
            assert lookback.MINE and not ours & sys.modules.keys()
    """
    empty_project.write("test_alone.py", test)
    status, said = run_pytest("-W", "error", "-q")
    assert status == 0 and "lookback" not in said


def test_under_xdist_nothing_else_runs_while_a_call_is_measured(empty_project):
    pytest.importorskip("xdist")
    test = """
        import time, pytest

        def work(name):
            start = time.monotonic()
            time.sleep(0.005)
            with open("log", "a") as log:
                print(start, time.monotonic(), name, file=log)

        @pytest.mark.parametrize("n", range(12))
        def test_mixed(request, n):
            if n % 6 == 0:
                request.getfixturevalue("lookback")(lambda: work("timed"))
            for _ in range(4):
                work("plain")

        def test_last(lookback):
            lookback(lambda: work("timed"))
    """
    empty_project.write("test_turns.py", test)
    status, said = run_pytest("-p", "xdist.plugin", "-n", "2")
    assert status == 0 and "test_turns.test_mixed" in said and "test_turns.test_last" in said
    lines = map(str.split, (empty_project.root / "log").read_text().splitlines())
    spans = sorted((float(start), float(end), name) for start, end, name in lines)
    overlaps = [(a[2], b[2]) for a, b in itertools.combinations(spans, 2) if b[0] < a[1]]
    assert set(overlaps) <= {("plain", "plain")}
    assert not empty_project.results.exists()


class dtype:  # as PyTorch names it
    def __str__(self):
        return "torch.float16"


def closure():
    return lambda: None


@pytest.mark.parametrize(
    ("value", "label"),
    [((2, (3, "x")), "(2, (3, 'x'))"), (dtype(), "torch.float16"), (closure, "closure")],
)
def test_a_value_with_a_lasting_name_is_a_parameter(request, value, label):
    assert axes_of(request.node)["value"] == label


@pytest.mark.parametrize("value", [closure(), object(), {"a", "b"}, "x" * 99], ids=list("abcd"))
def test_pytests_id_stands_for_any_other_value(request, value):
    assert axes_of(request.node) == {"id": repr(request.node.callspec.id)}


def test_a_run_of_the_same_tests_gives_the_same_names(empty_project, no_report, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    suite = """
        import numpy, pytest
        @pytest.mark.parametrize("b", [numpy.int64(2)])
        @pytest.mark.parametrize("a", [numpy.dtype("int8"), [0] * 99])
        def test_a(lookback, a, b): lookback(int, name="ours", cache="warm")
    """
    empty_project.write("tests/test_ops.py", suite)
    empty_project.git("init", "--quiet")
    empty_project.commit("Tests")
    assert empty_project.lookback("run", "--quick", "--results", "../ran")[0] == 0
    assert run_pytest("--lookback-store")[0] == 0
    ran, stored = (load_results(f)[["benchmark", "params"]] for f in ("../ran", ".asv/results"))
    assert ran.values.tolist() == stored.values.tolist()
    assert set(ran["params"]) == {"a=int8, b=2", "id=a1 of 99-2"}
