"""One real sweep of classes that try to change each other, and the names of their cases."""

import functools
import os
import textwrap

import pytest

from benchmarks.harness.asv.sweep import finished_cases, supervisor
from benchmarks.harness.case.params import find_case, labels
from benchmarks.harness.process.events import Job, Plan

FILES = {
    "suite/__init__": "from benchmarks import Benchmark",
    # Stands for a slow library, which reads a variable as it is imported.
    "numba": "import os; IMPORTER, MODE = os.getpid(), int(os.environ.get('NUMBA_MODE', 0))",
    "suite/first": """
        import os, time, warnings, numba
        from . import Benchmark
        time.set_by_module = True
        warnings.warn("old \\x1b[31mstyle")

        class Pid(Benchmark):
            params = list({"a", "b", "c"})
            def setup(self, name):
                assert "LEFT" not in os.environ
                os.environ["LEFT"] = "1"
                time.set_by_class = True
                self.bytes, self.items = os.getpid(), ord(name)
            def run(self, name): pass

        class Alone(Pid):
            isolate = True
    """,
    "suite/second": """
        import os, time, numba
        from . import Benchmark

        class Later(Benchmark):
            def run(self):
                assert not hasattr(time, "set_by_module") and not hasattr(time, "set_by_class")
                self.items = numba.IMPORTER == os.getppid()
    """,
    "suite/third": """
        import os
        os.environ["NUMBA_MODE"] = "7"
        import numba
        from . import Benchmark

        class Configured(Benchmark):
            def run(self): self.items = numba.MODE
    """,
    "suite/broken": "import absent",
    "suite/fatal": "import os; os._exit(4)",
}
JOBS = [
    *(("first", "Pid", repr(name)) for name in "cabz"),
    *(("first", "Alone", repr(name)) for name in "ab"),
    ("broken", "Any"),
    ("fatal", "Any"),
    ("second", "Later"),
    ("third", "Configured"),
]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    root = tmp_path_factory.mktemp("isolation")
    (root / "suite").mkdir()
    for name, text in FILES.items():
        (root / f"{name}.py").write_text(textwrap.dedent(text))
    jobs = [Job(f"suite.{m}", c, "time", p, 60) for m, c, *p in JOBS]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOKBACK_BACKEND", "host")
        patch.syspath_prepend(root)
        with supervisor(root / "suite") as client:
            done = finished_cases(client, Plan(jobs, quick=True, versions=True))
    for case in done:
        case.record.versions = case.versions
    return {job: case.record for job, case in zip(JOBS, done, strict=True)}


def amounts(cases, cls, name):
    found = (case.facts.amounts.get(name) for job, case in cases.items() if cls in job)
    return [amount for amount in found if amount is not None]


def test_a_class_shares_a_process_unless_it_is_isolated(cases):
    shared, alone = amounts(cases, "Pid", "bytes"), amounts(cases, "Alone", "bytes")
    assert (len(shared), len(set(shared)), len({*shared, *alone, os.getpid()})) == (3, 1, 4)


def test_no_class_or_module_reaches_another_but_the_slow_import_is_shared(cases):
    assert cases["second", "Later"].main.error == "" and amounts(cases, "Later", "items") == [1]


def test_a_module_that_configures_a_library_imports_it_itself(cases):
    assert amounts(cases, "Configured", "items") == [7]


def test_cases_are_matched_by_their_parameters(cases):
    assert amounts(cases, "Pid", "items") == list(map(ord, "cab"))
    absent = cases["first", "Pid", "'z'"]
    assert absent.main.skipped and "no case with these" in absent.notes[-1]


def test_a_module_that_cannot_be_imported_fails_only_its_own_cases(cases):
    assert "No module named 'absent' (broken.py, line 1)" in cases["broken", "Any"].main.error
    assert "exit status 4" in cases["fatal", "Any"].main.error


def test_a_warning_on_import_is_passed_on_as_plain_text(cases):
    (note,) = cases["first", "Pid", "'a'"].notes
    assert note == "first warns: UserWarning: old style (first.py, line 5)"


def test_the_versions_of_what_was_imported_are_found(cases):
    import numpy

    versions = cases["second", "Later"].versions
    assert versions["numpy"] == numpy.__version__ and "pandas" not in versions


def test_a_value_is_found_whatever_its_address_or_order():
    twins, other = [lambda: 1, lambda: 2], functools.partial(labels, 1)
    params = [twins, [other, {"x", "y"}]]
    (_, second), (partial, _) = labels(params)
    assert "0x" not in second + partial and find_case(params, [second, partial]) == (
        twins[1],
        other,
    )
    for text in ("{'x', 'y'}", "{'y', 'x'}"):
        assert find_case(params, [second, text]) == (twins[1], {"x", "y"})
    assert find_case(params, [second]) is None and find_case([], []) == ()
