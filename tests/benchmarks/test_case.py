"""One case on the host: what is called when, and what each kind of trouble becomes."""

import numpy as np
import pytest

from benchmarks import Benchmark
from benchmarks.harness.benchmark import Peer, PeerMissingError
from benchmarks.harness.case import measure_case
from benchmarks.harness.format.stored import FLAGS_ROW, Flag
from benchmarks.harness.host import Host


def measure(params=(), peers=False, backend=None, **members):
    cls = type("Sample", (Benchmark,), {"run": lambda self, *params: None, **members})
    *_, outcome = measure_case(cls, params, backend or Host(), quick=True, peers=peers)
    return outcome


def raiser(error):
    def method(*args):
        raise error

    return method


def test_the_answer_is_checked_once_and_the_input_is_restored_before_every_call():
    log = []
    names = ("setup", "restore", "run", "check", "teardown")
    outcome = measure((5,), **{n: lambda self, size, n=n: log.append((n, size)) for n in names})
    calls = 1 + len(outcome.values["track_time"]["samples"])  # one is the warm-up
    order = ["setup", "restore", "run", "check", *["restore", "run"] * calls, "teardown"]
    assert log == [(name, 5) for name in order]


def test_bytes_and_items_are_stored_as_plain_integers():
    outcome = measure(setup=lambda self: vars(self).update(bytes=np.int64(80), items=1e3))
    assert [repr(outcome.values[row]) for row in ("track_case_bytes", "track_case_items")] == [
        "80",
        "1000",
    ]


@pytest.mark.parametrize("amount", ["many", -1, float("nan")])
def test_bytes_that_are_no_amount_fail_the_case(amount):
    outcome = measure(bytes=amount)
    assert outcome.values["track_time"] is None and "self.bytes must be" in outcome.error


@pytest.mark.parametrize("verdict", [False, np.False_])
def test_a_wrong_answer_is_a_failure_and_not_a_time(verdict):
    outcome = measure(check=lambda self: verdict)
    assert outcome.values["track_time"] is None and "wrong answer" in outcome.error


class OutOfMemoryError(RuntimeError):
    """As PyTorch's."""


@pytest.mark.parametrize(
    "error", [NotImplementedError("no dtype"), MemoryError(), OutOfMemoryError()]
)
def test_setup_can_skip(error):
    outcome = measure(setup=raiser(error))
    assert "track_time" not in outcome.values and outcome.notes[0].startswith("Skipped")


@pytest.mark.parametrize("error", [NotImplementedError(), MemoryError(), SystemExit(0)])
def test_the_timed_call_cannot_skip_or_exit(error):
    torn_down = []
    outcome = measure(run=raiser(error), teardown=lambda self: torn_down.append(True))
    assert outcome.values["track_time"] is None and torn_down
    assert type(error).__name__ in outcome.error and "test_case.py, line" in outcome.error


def test_disturbances_are_stored_with_the_case():
    class Busy(Host):
        def disturbances(self):
            return Flag.SHARED | Flag.THROTTLED

    flags = Flag(measure(backend=Busy()).values[FLAGS_ROW])
    assert Flag.SHARED | Flag.THROTTLED | Flag.QUICK in flags


def test_no_trouble_with_a_peer_fails_our_case():
    peers = {
        "peer_wrong": lambda: Peer(lambda: 3, lambda answer: answer == 2),
        "peer_absent": raiser(PeerMissingError("Absent is missing")),
        "peer_unfit": raiser(NotImplementedError()),
        "peer_right": lambda: Peer(lambda: 2, lambda answer: answer == 2),
    }
    outcome = measure(peers=True, _peers=lambda self: peers)
    timed = {row: bool(value) for row, value in outcome.values.items() if "peer" in row}
    assert timed == {"track_peer_wrong": False, "track_peer_right": True}
    assert outcome.values["track_time"] and not outcome.error
    assert "wrong answer" in outcome.notes[0] and outcome.notes[1:] == ["Absent is missing"]


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"params": [1, 2], "quick_params": [3]}, r"quick_params gives \(3,\)"),
        ({"params": [1, 1]}, "same value twice"),
        ({"setup_cache": lambda self: None}, "use setup"),
    ],
)
def test_a_malformed_class_is_refused_when_it_is_defined(members, message):
    with pytest.raises((TypeError, ValueError), match=message):
        type("Sample", (Benchmark,), {"run": print, **members})
