"""A value is stored under its own parameters, and a case with none says why."""

import pytest

from lookback.gate.start import open_measurer
from lookback.run.session import Session
from lookback.run.suite import require_cases
from lookback_bench.harness.errors import UserError
from reports.settings import Settings

pytestmark = pytest.mark.usefixtures("no_report")

# Each process that imports this gets the parameters in another order, as it would from a set.
SHUFFLED = """
    import functools, os
    import library
    from lookback_bench import Benchmark

    with open(os.environ["IMPORTS"], "a") as log:
        log.write("x")
        TURN = log.tell() % len(library.SIZES)
    SIZES = library.SIZES[TURN:] + library.SIZES[:TURN]

    def track_size(size, function, letters):
        return size

    track_size.params = SIZES, [functools.partial(lambda: 0)], [frozenset("abcd")]

    class Work(Benchmark):
        version = "2"
        params = SIZES

        def setup(self, size):
            self.items = size

        def run(self, size):
            pass
"""


def test_cases_are_matched_by_parameters_that_differ_by_process_and_commit(
    project, tmp_path, monkeypatch
):
    monkeypatch.setenv("IMPORTS", str(tmp_path / "imports"))
    project.write("library.py", "SIZES = [1, 2, 3, 4, 5]")
    commit = project.commit("Five sizes")
    project.write("library.py", "SIZES = [5, 6]")
    project.write("benchmarks/work.py", SHUFFLED)
    status, output = project.lookback("run", "--quick", commit)
    assert status == 0 and "does not have these parameters at this commit (2 cases)" in output
    stored = project.stored()[commit]
    row = stored.row("work.track_size")
    assert list(map(str, row["result"])) == row["params"][0] and len(row["result"]) == 5
    assert row["params"][1] == ["functools.partial(<function <lambda>>)"]
    assert row["params"][2] == ["frozenset({'a', 'b', 'c', 'd'})"]
    items = {params: case.amounts["items"] for params, case in stored.cases.items()}
    assert items == {(str(size),): size for size in range(1, 6)}


GROWN = """
    from library import REVISION, added
    import library

    def track_old(n):
        if n == 3:
            raise ValueError("\\x1b[31mred\\x1b[0m\\x07\\nFAILED forged")
        return REVISION

    def setup(*params):
        if params == (2,):
            raise NotImplementedError("too odd")
        if params == (1,):
            __import__("warnings").warn("careful")

    def track_new():
        return added()

    def track_either(function):
        return 1

    class Sized:
        params = library.SIZES

        def track_size(self, size):
            return size

    track_old.params, track_either.params = [1, 2, 3], [len, added]
"""


def test_a_commit_that_lacks_an_import_keeps_its_old_cases_and_explains_the_rest(project):
    project.write("library.py", "REVISION, SIZES = 11, [1]\ndef added(): return 1")
    project.write("benchmarks/work.py", GROWN)
    status, output = project.lookback("run", "HEAD")
    stored = project.stored()[project.first]
    assert status == 1 and stored.values("work.track_old")[0] == 10
    assert stored.row("work.track_either")["params"] == [["<built-in function len>"]]
    for line in (
        "FAILED work.track_new: ImportError: cannot import name 'added' from 'library'",
        "FAILED work.Sized.track_size(1): ImportError: AttributeError: module 'library' has no",
        "FAILED work.track_old(3): ValueError: red \n  FAILED forged",
        "Skipped: too odd",
        "UserWarning: careful",
    ):
        assert f"\n{line}" in output
    assert "\x1b" not in output and "/tmp/lookback-" not in output


def test_the_gate_is_told_why_a_case_has_no_value(project, capsys):
    project.write("library.py", "SIZES = [1]")
    project.commit("One size")
    project.write("library.py", "SIZES = [2]")
    suite = "import library\ndef track_size(size): return 1\ntrack_size.params = library.SIZES"
    project.write("benchmarks/work.py", suite)
    with open_measurer(["HEAD"], [], project.results, Settings()) as measurer:
        readings = {case.params: r for case, r in measurer.measure("HEAD", "HEAD", None)[0].items()}
    assert readings["param1=1"].value == 1
    assert "does not have these parameters" in readings["param1=2"].error
    assert "its own code in benchmarks/work.py" in capsys.readouterr().err


def test_a_broken_file_stops_only_a_run_that_may_want_it(project):
    project.write("benchmarks/other.py", "import absent\nclass Sort: pass")
    with Session.open() as session:
        listing = session.runner.listing(session.project.working_tree, print)
    for pattern in ("other", "Sort"):
        with pytest.raises(UserError, match="No module named 'absent'"):
            require_cases(listing, ["Work", pattern], quick=False)
    (note,) = require_cases(listing, ["Work"], quick=False)
    assert note.startswith("other is left out, as it cannot be loaded: ModuleNotFoundError")
