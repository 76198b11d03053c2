"""Device timing. Which events come out in what order is tested; how long things take is not."""

import time

import pytest

from benchmarks import Benchmark, inputs, scan
from benchmarks.harness.case.measuring import measure_case
from benchmarks.harness.record.flags import Flag
from benchmarks.harness.timing.gpu import Gpu
from benchmarks.harness.timing.sampling import QUICK
from tests.benchmarks.sweeping import supervise

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def gpu():
    return Gpu()


def test_a_call_that_synchronises_finishes_and_is_flagged(gpu):
    samples = gpu.time(gpu.synchronize, None, QUICK)
    assert samples.values == samples.loop.values
    assert Flag.SYNCHRONISES | Flag.WALL in samples.flags


def test_a_call_that_is_slow_to_queue_still_gets_its_gpu_time(gpu):
    def call():
        time.sleep(0.01)
        gpu.bare_launch()

    samples = gpu.time(call, None, QUICK)
    assert not samples.flags & (Flag.SYNCHRONISES | Flag.WALL) and max(samples.values) < 1e-3


def test_in_place_work_always_starts_from_the_restored_input(gpu):
    seen = gpu.xp.zeros(1, "int32")
    value = gpu.xp.zeros(1, "int32")

    def call():
        gpu.xp.maximum(seen, value, out=seen)
        gpu.xp.add(value, 1, out=value)

    samples = gpu.time(call, lambda: value.fill(7), QUICK)
    assert int(seen[0]) == 7
    assert all(seconds > 0 for seconds in samples.values)


def test_random_bits_are_seeded_and_evenly_spread(gpu):
    first, again, other = (inputs.random_bits(gpu.xp, 1 << 16, "uint8", s).get() for s in (0, 0, 1))
    assert (first == again).all() and (first != other).mean() > 0.99
    assert abs(first.mean() - 127.5) < 1.5


def test_a_pytorch_call_is_timed_like_any_other(gpu):
    torch = pytest.importorskip("torch")

    class Double(Benchmark):
        def setup(self):
            self.x = torch.ones(1 << 20, device="cuda")

        def run(self):
            self.y = 2 * self.x

        def check(self):
            return (self.y == 2).all()

    *_, outcome = measure_case(Double, (), gpu, quick=True, peers=False)
    assert outcome.main.error == "" and outcome.main.samples


@pytest.mark.parametrize("peer", ["cupy", "cub", "torch"])
def test_a_peer_is_timed(gpu, peer):
    *_, outcome = measure_case(scan.Scan, ("int32", 2**16), gpu, quick=True, peers=True)
    if missing := [note for note in outcome.notes if f"{peer} is missing" in note.lower()]:
        pytest.skip(missing[0])
    assert outcome.facts.peers[peer].samples


def test_a_fault_on_the_gpu_costs_only_its_own_case(make_suite, monkeypatch):
    monkeypatch.delenv("LOOKBACK_BACKEND", raising=False)
    suite, plan = make_suite(
        """
        def run(self, what):
            if what == "trap":
                source = 'extern "C" __global__ void stop() { __trap(); }'
                self.xp.RawKernel(source, "stop")((1,), (1,), ())
        """,
        ["fine", "trap", "fine again"],
    )
    cases = supervise(suite, plan)
    assert [case.main.failed for case in cases] == [False, True, False]
    assert cases[2].facts.flags & Flag.QUICK
