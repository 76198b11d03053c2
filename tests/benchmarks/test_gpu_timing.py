"""Device timing. Which events come out in what order is tested; how long things take is not."""

import time

import pytest

from benchmarks import Benchmark, inputs, scan
from benchmarks.harness.case import measure_case
from benchmarks.harness.format.stored import FLAGS_ROW, Flag
from benchmarks.harness.gpu import Gpu
from benchmarks.harness.sampling import QUICK
from benchmarks.harness.stock import supervise

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def gpu():
    return Gpu()


def test_a_call_that_synchronises_finishes_and_is_flagged(gpu):
    samples = gpu.time(gpu.synchronize, None, QUICK)
    assert len(samples.values) >= QUICK.least
    assert Flag.SYNCHRONISES in samples.flags


def test_a_launch_that_outlasts_the_longest_spin_is_flagged(gpu):
    def call():
        time.sleep(0.01)
        gpu.bare_launch()

    assert Flag.SYNCHRONISES in gpu.time(call, None, QUICK).flags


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
    assert outcome.error == "" and outcome.values["track_time"]["samples"]


def test_cupy_is_timed_as_a_peer_and_the_others_are_timed_or_named(gpu):
    *_, outcome = measure_case(scan.Scan, ("int32", 2**16), gpu, quick=True, peers=True)
    assert outcome.values["track_peer_cupy"]["samples"]
    for row, name in (("track_peer_cub", "CUB"), ("track_peer_torch", "PyTorch")):
        assert outcome.values.get(row) or f"{name} is missing" in " ".join(outcome.notes)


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
    cases = [event for event in supervise(suite, plan) if event["event"] == "case"]
    assert [case["values"]["track_time"] is None for case in cases] == [False, True, False]
    assert cases[2]["values"][FLAGS_ROW] & Flag.QUICK
