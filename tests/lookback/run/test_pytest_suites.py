"""pytest suites, measured as they are."""

import json
import statistics
import time

import pytest

from lookback.checkout.pytest_files import find_tests
from lookback_bench.harness.asv.reading import read_kernels
from lookback_bench.harness.record.flags import Flag
from reports import load_results


@pytest.fixture
def tests(empty_project, no_report, monkeypatch):
    """A repository with no asv.conf.json. Only the plugins that a test names are loaded."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    empty_project.git("init", "--quiet")
    empty_project.library(1)
    return empty_project


def stored(project, column="value"):
    table = load_results(project.results)
    table = table[~table["benchmark"].str.contains("wall_time|_memory")]
    names = (name.rpartition("test_ops.")[2] for name in table["benchmark"])
    cases = (f"{n} {p}".replace(".track_time", "").strip() for n, p in zip(names, table["params"]))  # noqa: B905
    return dict(zip(cases, table[column], strict=True))


KINDS = """
    import os, time, unittest
    import numpy, pytest

    def sleep(ms):
        time.sleep(ms / 1000)
        return ms

    @pytest.fixture(scope="module")
    def slow_setup():
        os.environ["MODE"] = sleep(30) and "on"
        with open("data.txt") as file:
            yield int(file.read())

    @pytest.mark.parametrize("ms, word", [(numpy.int64(1), "a"), (4, "b")])
    def test_call(benchmark, slow_setup, ms, word):
        assert benchmark(sleep, ms=ms) == ms and os.environ["MODE"] == "on"
        assert benchmark.stats["median"] == benchmark.stats.stats.median >= ms / 1000
        benchmark.extra_info.update(bytes=numpy.int64(4000), rows=slow_setup, tool="text")

    def test_pedantic(benchmark):
        opened = []
        def setup():
            assert sleep(10) and not opened
            opened.append(1)
            return ([2],), {}
        call = lambda queue: sleep(queue.pop())
        assert benchmark.pedantic(call, setup=setup, teardown=lambda _: opened.pop(), rounds=5) == 2
        assert not opened

    def test_once(benchmark):
        queue = [3]
        assert benchmark.pedantic(lambda: sleep(queue.pop())) == 3

    @pytest.mark.benchmark
    class TestMarked(unittest.TestCase):
        def setUp(self): sleep(30)
        def test_whole(self): sleep(2)

    def test_written(lookback):
        assert lookback(lambda: sleep(1), name="a").seconds >= 1e-3
        lookback(lambda: sleep(3), cache="warm")

    def test_computed(lookback):
        for ms in (2,):
            lookback(lambda: sleep(ms), name=f"ms{ms}")

    @pytest.mark.parametrize("how", ["wrong", "raises", "skips", "dies"])
    def test_ends(wrapped, how):
        wrapped({"raises": lambda: 1 / 0, "dies": os.abort}.get(how, int))
        assert how != "wrong"
        pytest.skip("no data")

    def test_other(): open(os.environ["NEVER"], "w")

    @pytest.mark.parametrize("benchmark", ["MMLU"])
    def test_its_own_parameter(benchmark): open(os.environ["NEVER"], "w")
"""


def test_every_kind_of_benchmark_is_timed_and_no_other_test_runs(tests, tmp_path, monkeypatch):
    pytest.importorskip("pytest_benchmark")
    options = "-p pytest_benchmark.plugin --benchmark-skip -m 'not benchmark' -x -W error"
    tests.write("pytest.ini", f"[pytest]\ntestpaths = elsewhere\naddopts = {options}")
    tests.write(
        "conftest.py", "import pytest\n@pytest.fixture\ndef wrapped(benchmark): yield benchmark"
    )
    tests.write("speed/test_ops.py", KINDS)
    tests.write("speed/test_broken.py", "import nothing  # with cudnn.benchmark on")
    tests.write("data.txt", "7")
    tests.commit("Tests")
    monkeypatch.setenv("NEVER", str(tmp_path / "ran"))
    monkeypatch.chdir("speed")
    status, said = tests.lookback("run", "--quick")
    assert status == 1 and not (tmp_path / "ran").exists()
    for cause in ("AssertionError (test_ops.py", "ZeroDivisionError", "Aborted", "no data"):
        assert cause in said

    found = stored(tests)
    least = {"test_call ms=1, word=a": 1, "test_call ms=4, word=b": 4, "test_pedantic": 2}
    least |= {"test_once": 3, "TestMarked.test_whole": 2, "test_computed.ms2": 2}
    least |= {"test_written.a": 1, "test_written.warm": 3}
    for name, ms in least.items():
        assert ms <= 1e3 * found.pop(name) < ms + (50 if name == "test_once" else 8), name
    assert found.pop("test_call.track_rows ms=1, word=a") == 7
    assert found.pop("test_call.track_rows ms=4, word=b") == 7
    assert {name: stored(tests, "status")[name] for name in found} == {
        "test_ends how=wrong": "failed",
        "test_ends how=raises": "failed",
        "test_ends how=skips": "skipped",
        "test_ends how=dies": "failed",
    }
    name = "test_call ms=4, word=b"
    assert stored(tests, "gb_per_s")[name] == pytest.approx(4e-6 / stored(tests)[name])
    assert "2 already stored" in tests.lookback("run", "--quick", "--bench", "test_call")[1]


WORK = """
    import pytest, library
    from library import newer

    @pytest.mark.parametrize("size", [1])
    def test_work(benchmark, size):
        benchmark.extra_info["revision"] = library.REVISION
        benchmark(library.work, size)

    def test_newer(benchmark):
        benchmark(newer)
"""


def test_a_new_test_measures_each_commits_own_code(tests, tmp_path, monkeypatch):
    first = tests.commit("Start")
    tests.write("library.py", "REVISION = 2\nwork = newer = int")
    tests.write("tests/test_ops.py", WORK)
    second = tests.commit("Tests")
    (tmp_path / "library.py").write_text("REVISION = 99\nwork = newer = int")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    status, said = tests.lookback("run", "--quick", first, second)
    assert status == 1 and "cannot import name 'newer'" in said
    files = tests.stored()
    name = "tests.test_ops.test_work.track_revision"
    assert [files[commit].values(name) for commit in (first, second)] == [[1], [2]]


def test_the_gate_judges_the_same_case_whatever_the_order_of_its_parameters(tests):
    def suite(*marks):
        lines = [f"@pytest.mark.parametrize{mark}" for mark in marks]
        test = "def test_work(benchmark, m, n): benchmark(library.work, m)"
        tests.write("test_ops.py", "\n".join(["import pytest, library", *lines, test]))

    suite(("m", [1]), ("n", [2]))
    tests.library(1, "time.sleep(0.001)")
    tests.commit("Start")
    suite(("n", [2]), ("m", [1]))
    tests.library(2, "time.sleep(0.004)")
    tests.commit("Slower")
    status, said = tests.lookback("check", "HEAD~1", "HEAD", "--run", "--format", "json")
    cases = json.JSONDecoder().raw_decode(said)[0]["cases"]
    assert status == 1
    assert {(case["params"], case["verdict"]) for case in cases} == {("m=1, n=2", "slower")}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("test_ops.py", "import nothing\ndef test_a(benchmark): pass", "No module named 'nothing'"),
        ("conftest.py", "1 / 0", "ZeroDivisionError"),
        ("pytest.ini", "[pytest]\naddopts = --absent", "unrecognized arguments: --absent"),
    ],
)
def test_a_suite_that_cannot_be_collected_stops_the_run(tests, name, text, cause):
    tests.write("test_ops.py", "def test_a(benchmark): pass")
    tests.write(name, text)
    tests.commit("Tests")
    status, said = tests.lookback("run")
    assert status == 2 and cause in said


def test_files_with_benchmarks_are_found_whatever_their_names(empty_project):
    plain = "def test_a(benchmark): pass"
    files = {
        "benchmarking/bench_core.py": plain,
        "tests/test_marked.py": "pytestmark = pytest.mark.benchmark()",
        "tests/conftest.py": "@pytest.fixture(name='timed')\ndef make(benchmark): pass",
        "tests/test_wrapped.py": "def test_a(timed): pass",
        "tests/test_cut.py": "def test_a(benchmark",
        "tests/benchmarks/test_inherited.py": "class TestA(Base): pass",
        "tests/test_plain.py": "def test_a(): pass",
        "benchmarking/script.py": "def main(benchmark): pass",
        "third_party/tests/test_theirs.py": plain,
        "finance.py": "def test_signal(lookback): pass",
    }
    for name, text in files.items():
        empty_project.write(name, text)
    found = find_tests(empty_project.root)
    sure = "benchmarking/bench_core", "tests/test_cut", "tests/test_marked", "tests/test_wrapped"
    assert list(found.sure) == [f"{name}.py" for name in sure]
    assert found.possible == ["tests/benchmarks/test_inherited.py"]


PYTORCH = """
    import pytest, torch

    @pytest.fixture(scope="module")
    def arrays():
        return [torch.ones({size}, device="{device}") for _ in range(3)]

    def test_add(benchmark, arrays):
        x, y, out = arrays
        benchmark.extra_info["bytes"] = 3 * x.nbytes
        assert benchmark(torch.add, x, y, out=out)[-1] == 2

    def test_scale(benchmark, arrays):
        x, y, _ = arrays
        result = benchmark.pedantic(torch.Tensor.mul_, setup=lambda: ((y.copy_(x), 3), {{}}))
        assert result[-1] == 3
"""


def in_a_loop(call, wait):
    """The seconds until a call returns, and until its work is done."""
    returned, done = [], []
    for _ in range(9):
        wait()
        start = time.perf_counter()
        for _ in range(10):
            call()
        returned.append(time.perf_counter() - start)
        wait()
        done.append(time.perf_counter() - start)
    return statistics.median(returned) / 10, statistics.median(done) / 10


@pytest.fixture
def torch(monkeypatch):
    """With one thread, since two wait for each other while another test has a core."""
    module = pytest.importorskip("torch")
    threads = module.get_num_threads()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    module.set_num_threads(1)
    yield module
    module.set_num_threads(threads)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_pytest_benchmark_suite_of_pytorch_calls_has_the_right_times(
    tests, monkeypatch, torch, device
):
    on_gpu = device == "cuda"
    pytest.importorskip("pytest_benchmark")
    size = 2**27 if on_gpu else 2**22
    tests.write("pytest.ini", "[pytest]\naddopts = -p pytest_benchmark.plugin --benchmark-disable")
    tests.write("test_ops.py", PYTORCH.format(size=size, device=device))
    commit = tests.commit("Tests")
    monkeypatch.setenv("LOOKBACK_BACKEND", "cuda" if on_gpu else "host")
    status, said = tests.lookback("run")
    print(said)
    assert status == 0, said

    file = tests.stored()[commit]
    x, y, out = (torch.ones(size, device=device) for _ in range(3))
    calls = {"test_add": lambda: torch.add(x, y, out=out), "test_scale": lambda: y.mul_(1.5)}
    for test, call in calls.items():
        name = f"test_ops.{test}.track_time"
        (seconds,) = file.values(name)
        launch, whole = in_a_loop(call, torch.cuda.synchronize if on_gpu else int)
        print(f"{test}: stored {seconds:.3g} s; in a loop {whole:.3g} s; launch {launch:.3g} s")
        if not on_gpu:  # whose cores other tests share
            assert whole / 20 < seconds < 20 * whole
            continue
        assert seconds == pytest.approx(whole, rel=0.15) and seconds > 3 * launch
        assert Flag.WALL not in file.run.case(name, ()).flags
        if (kernels := read_kernels(file.data).get((name, ""))) and kernels.complete:
            assert seconds == pytest.approx(kernels.seconds, rel=0.1)
    assert file.run.case("test_ops.test_add.track_time", ()).amounts == {"bytes": 12 * size}
