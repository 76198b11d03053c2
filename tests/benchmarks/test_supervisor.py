"""Real worker processes that crash, hang and print."""

from dataclasses import replace

import pytest

from benchmarks.harness.errors import SweepError
from tests.benchmarks.sweeping import supervise


@pytest.fixture(autouse=True)
def on_host(monkeypatch):
    monkeypatch.setenv("LOOKBACK_BACKEND", "host")


def test_a_crash_or_a_hang_costs_only_its_own_case(make_suite):
    body = """
        def setup(self, what):
            print('{"event": "fatal", "text": "only talk"}', flush=True)

        def run(self, what):
            if what == "crash":
                os.kill(os.getpid(), 9)
            if what == "hang":
                time.sleep(600)
        """
    suite, plan = make_suite(body, ["talk", "crash", "hang", "fine"])
    plan.jobs[2] = replace(plan.jobs[2], timeout=0.3)
    talk, crash, hang, fine = supervise(suite, plan)
    assert talk.main.samples and fine.main.samples
    assert crash.main.failed and "died (Killed)" in crash.main.error
    assert hang.main.failed and "timed out after 0.3 s" in hang.main.error


def test_a_peer_that_crashes_leaves_our_time(make_suite):
    body = """
        def run(self):
            pass

        def _peers(self):
            return {"peer_rash": lambda: os._exit(3)}
        """
    (case,) = supervise(*make_suite(body, peers=True))
    assert case.main.samples
    assert "exit status 3" in case.notes[0]


def test_a_debug_build_is_never_measured(make_suite, monkeypatch):
    monkeypatch.setenv("LOOKBACK_BUILD", "debug")
    body = 'def run(self): assert os.environ["LOOKBACK_BUILD"] == "native"'
    (case,) = supervise(*make_suite(body))
    assert case.main.error == ""


def test_an_unusable_back_end_stops_the_sweep(make_suite, monkeypatch):
    monkeypatch.setenv("LOOKBACK_BACKEND", "abacus")
    with pytest.raises(SweepError, match="use cuda or host"):
        list(supervise(*make_suite("def run(self): pass")))
