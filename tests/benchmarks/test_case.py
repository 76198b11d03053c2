"""One case on the host: what is called when, and what each kind of trouble becomes."""

import asyncio
import logging
import sys
import types
import warnings

import numpy as np
import pytest
from asv_runner.benchmarks import mark

from benchmarks import Benchmark
from benchmarks.harness.case.benchmark import Peer, PeerMissingError
from benchmarks.harness.case.measuring import measure_case
from benchmarks.harness.case.params import combinations
from benchmarks.harness.record.case import Value
from benchmarks.harness.record.flags import Flag
from benchmarks.harness.timing.host import Host
from benchmarks.harness.timing.sampling import QUICK


def measure(params=(), peers=False, backend=None, **members):
    cls = type("Sample", (Benchmark,), {"run": lambda self, *params: None, **members})
    *_, outcome = measure_case(cls, params, backend or Host(), quick=True, peers=peers)
    return outcome


def raiser(error):
    def method(*args):
        raise error

    return method


def test_the_answer_is_checked_first_and_last_and_the_input_is_restored_before_every_call():
    log = []
    names = ("setup", "restore", "run", "check", "teardown")
    outcome = measure((5,), **{n: lambda self, size, n=n: log.append((n, size)) for n in names})
    calls = log.count(("run", 5)) - 1
    assert calls >= QUICK.warm_calls + len(outcome.main.samples)
    order = ["setup", "restore", "run", "check", *["restore", "run"] * calls, "check", "teardown"]
    assert log == [(name, 5) for name in order]


def test_bytes_and_items_are_stored_as_plain_integers():
    outcome = measure(setup=lambda self: vars(self).update(bytes=np.int64(80), items=1e3))
    assert repr(outcome.facts.amounts) == "{'bytes': 80, 'items': 1000}"


@pytest.mark.parametrize("amount", ["many", -1, float("nan")])
def test_bytes_that_are_no_amount_fail_the_case(amount):
    outcome = measure(bytes=amount)
    assert outcome.main.failed and "self.bytes must be" in outcome.main.error


@pytest.mark.parametrize("verdict", [False, np.False_])
def test_a_wrong_answer_is_a_failure_and_not_a_time(verdict):
    outcome = measure(check=lambda self: verdict)
    assert outcome.main.failed and "wrong answer" in outcome.main.error


class OutOfMemoryError(RuntimeError):
    """As PyTorch's."""


@pytest.mark.parametrize(
    "error", [NotImplementedError("no dtype"), MemoryError(), OutOfMemoryError()]
)
def test_setup_can_skip(error):
    outcome = measure(setup=raiser(error))
    assert outcome.main.skipped and outcome.notes[0].startswith("Skipped")


@pytest.mark.parametrize("error", [NotImplementedError(), MemoryError(), SystemExit(0)])
def test_the_timed_call_cannot_skip_or_exit(error):
    torn_down = []
    outcome = measure(run=raiser(error), teardown=lambda self: torn_down.append(True))
    assert outcome.main.failed and torn_down
    assert type(error).__name__ in outcome.main.error and "test_case.py, line" in outcome.main.error


def test_disturbances_are_stored_with_the_case():
    class Busy(Host):
        def disturbances(self):
            return Flag.SHARED | Flag.THROTTLED

    flags = measure(backend=Busy()).facts.flags
    assert Flag.SHARED | Flag.THROTTLED | Flag.QUICK in flags


def test_no_trouble_with_a_peer_fails_our_case():
    peers = {
        "peer_wrong": lambda: Peer(lambda: 3, lambda answer: answer == 2),
        "peer_absent": raiser(PeerMissingError("Absent is missing")),
        "peer_unfit": raiser(NotImplementedError()),
        "peer_right": lambda: Peer(lambda: 2, lambda answer: answer == 2),
    }
    outcome = measure(peers=True, _peers=lambda self: peers)
    timed = {name: value.measured for name, value in outcome.facts.peers.items()}
    assert timed == {"wrong": False, "right": True}
    assert outcome.main.measured and not outcome.main.error
    assert "wrong answer" in outcome.notes[0] and outcome.notes[1:] == ["Absent is missing"]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"params": [1, 2], "quick_params": [3]}, r"quick_params gives \(3,\)"),
        ({"params": [1, 1]}, "same value twice"),
        ({"setup_cache": lambda self: None}, "use setup"),
        ({"track_case_size": lambda self: 1}, "rename it"),
    ],
)
def test_a_malformed_class_is_refused_when_it_is_defined(members, message):
    with pytest.raises((TypeError, ValueError), match=message):
        type("Sample", (Benchmark,), {"run": print, **members})


async def coroutine(self):
    await asyncio.sleep(0)
    self.ends.append(1)


def generator(self):
    yield
    self.ends.append(1)


async def async_generator(self):
    yield
    self.ends.append(1)


@pytest.mark.parametrize("run", [coroutine, generator, async_generator, lambda s: generator(s)])
def test_a_lazy_call_is_run_to_its_end_each_time(run):
    calls, ends = [], []
    outcome = measure(run=run, ends=ends, restore=lambda self: calls.append(1))
    assert outcome.main.error == "" and len(ends) == len(calls) > 3


def test_the_other_methods_may_be_async_too():
    async def setup(self):
        self.items = 5

    async def check(self):
        return False

    assert measure(setup=setup).facts.amounts["items"] == 5
    assert "wrong answer" in measure(check=check).main.error


def test_an_answer_that_goes_wrong_later_keeps_its_time_and_is_flagged():
    answers = iter([True, False])
    outcome = measure(check=lambda self: next(answers))
    assert outcome.main.measured and outcome.facts.flags & Flag.STALE
    assert "Sample passed its check after the first call, but not" in outcome.notes[0]


@pytest.mark.filterwarnings("always")
def test_warnings_become_notes_once_each():
    def run(self):
        warnings.warn("slow\x07 path\r\nhere", RuntimeWarning, stacklevel=1)
        logging.getLogger("compiler").warning("gave up after %d", 8)

    first, second = (note.partition(" (")[0] for note in measure(run=run).notes)
    assert first == "Sample warns: RuntimeWarning: slow path here"
    assert second == "Sample warns: gave up after 8"


@pytest.mark.parametrize(
    ("members", "skipped"),
    [
        ({"run": mark.skip_for_params([(1,)])(raiser(OSError()))}, True),
        ({"run": mark.skip_for_params([(2,)])(lambda self, n: None)}, False),
        ({"run": mark.skip_benchmark(raiser(OSError()))}, True),
        ({"run": mark.skip_benchmark_if(False)(lambda self, n: None)}, False),
        ({"setup": mark.skip_params_if([(1,)], True)(raiser(OSError()))}, True),
        ({"skip_params": [(1,)]}, True),
        ({"run": raiser(mark.SkipNotImplemented("not here"))}, True),
    ],
)
def test_the_skip_marks_of_asv_work(members, skipped):
    outcome = measure((1,), **members)
    assert outcome.main.error == "" and (outcome.main.skipped) == skipped
    assert [note[:8] for note in outcome.notes] == ["Skipped:"] * skipped


def test_the_setup_of_a_module_surrounds_that_of_its_class(monkeypatch):
    log, module = [], types.ModuleType("with_steps")
    module.setup, module.tearDown = lambda n: log.append(n), lambda: log.append("module")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    steps = {name: lambda self, n, name=name: log.append(name) for name in ("setup", "teardown")}
    assert measure((3,), __module__=module.__name__, **steps).main.error == ""
    assert log == [3, "setup", "teardown", "module"]


def test_a_peer_method_is_restored_timed_and_checked_like_our_own_call():
    def writing(answer):
        return lambda self, n: self.out.append(answer * n)

    members = {
        "restore": lambda self, n: vars(self).update(out=[]),
        "check": lambda self, n: self.out == [6],
        "run": writing(2),
        "peer_same": writing(2),
        "peer_wrong": writing(5),
        "peer_returns": lambda self, n: [6],
        "peer_unfit": raiser(NotImplementedError()),
        "peer_device": 1,
    }
    outcome = measure((3,), peers=True, **members)
    timed = {name: value.measured for name, value in outcome.facts.peers.items()}
    assert timed == {"returns": True, "same": True, "wrong": False}
    assert not measure((3,), **members).facts.peers


def test_a_number_of_one_s_own_is_taken_after_the_first_call_and_fails_alone():
    calls = []
    outcome = measure(
        (4,),
        run=lambda self, n: calls.append(n),
        check=lambda self, n: self.track_sum(n) >= 4,
        track_sum=lambda self, n: np.int64(sum(calls)),
        track_text=lambda self, n: "many",
        track_unfit=raiser(NotImplementedError()),
    )
    values = outcome.series
    assert outcome.main.measured and values["sum"] == Value(4) and values["unfit"].skipped
    assert values["text"].failed and "must return a number" in values["text"].error


def test_a_warm_cache_gives_a_series_of_its_own():
    warm, other = measure(cache="warm"), measure(cache="hot")
    assert warm.series["time_warm"].measured and "time" not in warm.series
    assert other.series["time"].measured and "neither 'cold' nor 'warm'" in other.notes[0]


@pytest.mark.parametrize(
    ("members", "precision"),
    [
        ({"x": np.ones(1, "float16"), "index": np.ones(1, int)}, "float16"),
        ({"x": np.ones(1, "float16"), "y": np.ones(1, "float32")}, ""),
        ({"x": np.ones(1, "float32"), "precision": "tf32"}, "tf32"),
    ],
)
def test_the_precision_is_named_or_plain_to_see_or_else_unknown(members, precision):
    facts = measure(setup=lambda self: vars(self).update(members, flops=8)).facts
    assert facts.precision == precision


@pytest.mark.parametrize(
    ("run", "names", "cases"),
    [
        (lambda self, shape: None, ["shape"], [((1, 2),), ((3, 4),)]),
        (lambda self, *params: None, ["shape"], [((1, 2),), ((3, 4),)]),
        (lambda self, a, b: None, ["a"], [(1, 3), (1, 4), (2, 3), (2, 4)]),
    ],
)
def test_shapes_under_one_parameter_are_its_values(run, names, cases):
    cls = type("S", (Benchmark,), {"run": run, "params": [(1, 2), (3, 4)], "param_names": names})
    assert combinations(cls.params) == combinations(type("T", (cls,), {}).params) == cases
