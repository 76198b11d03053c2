"""What the second pass records of a call: its Python functions, its counts and its lines."""

import itertools
import json
import sys
import time
from dataclasses import replace

import pytest

from benchmarks.harness.asv.breakdowns import MOST_FUNCTIONS, Reader, Writer
from benchmarks.harness.case.single_call import class_for
from benchmarks.harness.case.tracing import trace_case
from benchmarks.harness.record.kernels import Breakdown, Kernel
from benchmarks.harness.record.profile import Function, Place, Profile, Site
from benchmarks.harness.sources import TREE_VARIABLE
from benchmarks.harness.timing import host, places, python_calls
from benchmarks.harness.timing.gpu import Gpu
from benchmarks.harness.timing.host import Host

HERE = "tests/benchmarks/test_profile.py"


@pytest.fixture
def spend(monkeypatch):
    """A made-up clock, which moves only by this. To a profile it is a library's function."""
    now = [0.0]
    for module in (python_calls, host):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])
    names = {"now": now}
    exec("def spend(seconds): now[0] += seconds", names)
    return names["spend"]


def traced(call, backend=None, restore=None):
    trace = trace_case(class_for("Sample", call, restore), (), backend or Host())
    assert not trace.notes
    return trace.kernels


def functions(call, **options):
    found = traced(call, **options).profile.functions
    return {
        f.place.function.rpartition(".")[2]: (f.calls, f.library_calls, f.seconds) for f in found
    }


def here():
    return f"{HERE}:{sys._getframe(1).f_lineno}"


def test_a_function_has_the_time_of_its_libraries_but_not_of_what_they_call_back(spend):
    def key(item):
        spend(1e-4)
        return item

    def outer():
        spend(2e-4)
        return sorted([spend(1e-5) or n for n in range(3)], key=key)

    found = functions(outer, restore=lambda: spend(1.0))
    assert list(found) == ["key", "outer"] and found["key"] == (3, 3, 3e-4)
    assert found["outer"][::2] == (1, 2.3e-4)


def test_a_stall_that_keeps_coming_counts_and_a_hiccup_does_not(spend):
    calls = itertools.count()

    def stalls():
        if next(calls) % 8 == 0:
            spend(8e-4)

    def hiccups():
        spend(8e-4 if next(calls) % 8 == 0 else 1e-6)

    assert functions(stalls)["stalls"] == (1, 1.125, 1e-4)
    assert functions(hiccups)["hiccups"][2] == 1e-6


def test_what_profiling_adds_is_taken_off_where_it_was_added(spend, monkeypatch):
    clock = python_calls.perf_counter
    monkeypatch.setattr(python_calls, "perf_counter", lambda: spend(1e-6) or clock())

    def busy():
        for _ in range(500):
            len("")

    found = functions(lambda: (busy(), spend(1e-4)))
    assert found["busy"][2] < 2e-6 and found["<lambda>"][2] == pytest.approx(1e-4, rel=0.02)


def test_calls_are_counted_exactly_through_errors_and_generators():
    def items():
        yield 1

    def fails():
        raise KeyError

    def call():
        try:
            fails()
        except KeyError:
            time.time()
        return [*items()]

    found = functions(call)
    assert [found[name][:2] for name in ("call", "fails", "items")] == [(1, 1), (1, 0), (2, 0)]
    assert traced(call).profile.counts["python_calls"] == 5 and sys.getprofile() is None


def test_a_call_of_too_many_calls_is_given_up(monkeypatch):
    monkeypatch.setattr(python_calls, "MOST_EVENTS", 100)
    assert traced(lambda: [len("") for _ in range(100)]).profile == Profile()
    assert traced(lambda: [len("") for _ in range(30)]).profile.counts["python_calls"] >= 31


def test_graph_breaks_and_recompiles_are_those_of_the_call_and_have_their_lines():
    torch = pytest.importorskip("torch")

    def broken(x):
        x = x + 1
        print(end="")
        return x * 2

    def in_a_loop(x):
        for _ in range(2):
            x = x + 1
            print(end="")
        return x

    def by_name(x, name):
        return x * len(name)

    x, plain = torch.ones(2), (broken, in_a_loop, by_name)
    first, second, third = (torch.compile(each, backend="eager") for each in plain)
    third(x, "a"), third(x, "bb")
    calls = lambda: first(x), lambda: second(x), lambda: third(x, "ccc")
    profiles = [traced(call).profile for call in calls]
    counts = [(each.counts["graph_breaks"], each.counts["recompiles"]) for each in profiles]
    assert counts == [(1, 0), (1, 0), (0, 2)]
    sites = profiles[0].graph_breaks, profiles[1].graph_breaks, profiles[2].recompiles
    lines = [site.places[0].line for (site,) in sites]
    assert [n - f.__code__.co_firstlineno for n, f in zip(lines, plain, strict=True)] == [2, 3, 0]
    compiled = {each.co_name for each in torch._dynamo.utils.get_compilation_metrics()}
    assert "hear" not in compiled


def test_a_file_that_pip_built_is_named_by_its_source(tmp_path, monkeypatch):
    monkeypatch.setenv(TREE_VARIABLE, str(tmp_path / "tree"))
    for name in ("tree/src/pkg/ops.py", "tree/build/lib/pkg/ops.py", "tree/ops.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    files = "built/pkg/ops.py", "tree/ops.py", "built/other/ops.py", "caches/x.py"
    found = [places.own_path(str(tmp_path / name)) for name in files]
    assert found == ["src/pkg/ops.py", "ops.py", None, None]


def test_a_stack_gives_only_the_project_s_lines_under_their_own_functions():
    stack = [(json.__file__, 1, "dumps"), (__file__, 7, "torch_dynamo_resume_in_f_at_5")]
    stack += [(__file__, 5, "Net.f"), (places.__file__, 1, "ours"), (__file__, 9, "run")]
    found = [(str(place), place.function) for place in places.places_of(stack)]
    assert found == [(f"{HERE}:7", "Net.f"), (f"{HERE}:9", "run")]


@pytest.mark.parametrize("shared", [None, []])
def test_what_is_stored_is_read_back_but_for_the_shortest_functions(shared):
    lines = [Place("a.py", number, f"f{number}", "abcdef") for number in range(20)]
    sites = Site(tuple(lines[:2]), 3, 1e-6), Site((), 1, 2e-7)
    every = tuple(Function(line, 1, 0.125, 1 / (1 + line.line)) for line in lines)
    profile = Profile({"waits": 4, "python_calls": 0}, every, waits=sites)
    kernel = Kernel("k", 1e-6, 0, 4, instructions=9, code="ab", shapes="cd", sites=sites)
    whole = Breakdown((kernel,), True, profile)
    entry, shared = json.loads(json.dumps([Writer(shared).entry(whole), shared]))
    cut = replace(profile, functions=every[:MOST_FUNCTIONS], left_out=every[MOST_FUNCTIONS].seconds)
    assert Reader(shared or ()).breakdown(entry) == replace(whole, profile=cut)
    for damage in ({"waits": [[1, 0, 99]]}, {"counts": [-1]}, {"functions": [[[1, 2], 1, 1, 1]]}):
        with pytest.raises((LookupError, TypeError, ValueError)):
            Reader(shared or ()).breakdown(entry | damage)


@pytest.mark.gpu
def test_pytorch_s_kernels_copies_and_waits_have_their_lines_even_on_the_way_back():
    torch = pytest.importorskip("torch")
    pytest.importorskip("cupti")
    x, lines = torch.ones(256, 256, device="cuda", requires_grad=True), {}

    def step():
        y, lines["product"] = x @ x, here()
        loss, lines["sum"] = y.sum(), here()
        _, lines["backward"] = loss.backward(), here()
        _, lines["item"] = loss.item(), here()

    found = traced(step, Gpu())
    sites = [site for kernel in found.kernels for site in kernel.sites]
    assert {str(site.places[0]) for site in sites} == set(lines.values())
    assert all(kernel.code and kernel.instructions for kernel in found.kernels if kernel.threads)
    counts, (wait,) = found.profile.counts, found.profile.waits
    assert (str(wait.places[0]), counts["waits"], counts["copies"]) == (lines["item"], 1, 1)
    assert counts["launches"] + 1 == sum(kernel.launches for kernel in found.kernels)
    assert counts["allocations"] >= 4 and counts["driver_allocations"] == 0
