"""Calls whose GPU time alone would mislead, each against its true figure."""

import collections
import ctypes
import itertools
import statistics
import struct
import subprocess
import sys
import time

import pytest

from benchmarks import measure

pytestmark = pytest.mark.gpu


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    pytest.importorskip("cupti")
    with module.no_grad():
        yield module


def in_a_loop(torch, call, number):
    def once():
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(number):
            call()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / number

    return statistics.median(once() for _ in range(5))


def host_work(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def layers(torch, count):
    model = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(count))).cuda()
    x = torch.randn(16, 64, device="cuda")
    return lambda: model(x)


def test_host_work_moves_the_wall_time_and_not_the_gpu_time(torch):
    call = layers(torch, 20)
    plain, slowed = measure(call), measure(lambda: (host_work(1e-3), call()))
    print(plain, slowed, sep="\n")
    assert slowed.seconds == pytest.approx(plain.seconds, rel=0.05)
    assert slowed.wall_seconds > 1e-3 + plain.wall_seconds / 2
    assert "limited by the host" in str(slowed)


def test_a_call_that_is_slow_to_queue_has_a_true_gpu_time(torch):
    few, many = measure(layers(torch, 20)), measure(layers(torch, 200))
    print(few, many, sep="\n")
    assert not {"wall", "synchronises"} & set(many.flags)
    assert many.seconds == pytest.approx(10 * few.seconds, rel=0.1)
    assert many.kernel_seconds < many.seconds < many.wall_seconds


@pytest.mark.parametrize("count", [20, 3000])
def test_a_call_that_waits_or_fills_the_queue_has_its_wall_time(torch, count):
    call = layers(torch, count)
    found = measure(lambda: call().sum().item() if count == 20 else call())
    print(found)
    assert {"wall", "synchronises"} <= set(found.flags) and "by the wall clock" in str(found)
    assert found.seconds == found.wall_seconds > found.kernel_seconds > 0


def test_a_stall_on_every_eighth_call_counts(torch):
    x, calls = torch.ones(1024, device="cuda"), itertools.count(1)

    def call():
        return x + x, host_work(5e-3 * (next(calls) % 8 == 0))

    # The host's pace decides what the eight launches add, so the quickest of each are compared.
    found, plain = zip(*[(measure(call), in_a_loop(torch, call, 8)) for _ in range(5)], strict=True)
    print(*found, plain, sep="\n")
    quickest = min(each.wall_seconds for each in found)
    assert quickest > 5e-3 / 8 and quickest == pytest.approx(min(plain), rel=0.05)
    assert max(each.seconds for each in found) < 10e-6


def test_lines_loaded_with_evict_last_are_cold_too(torch):
    import cupy

    source = """
    extern "C" __global__ void chase(const unsigned* next, unsigned* out, int keep) {
      unsigned long long policy;
      if (keep) asm("createpolicy.fractional.L2::evict_last.b64 %0;" : "=l"(policy));
      else asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
      unsigned at = 0;
      for (int i = 0; i < 400; ++i)
        asm volatile("ld.global.L2::cache_hint.u32 %0, [%1], %2;"
                     : "=r"(at) : "l"(next + at), "l"(policy));
      *out = at;
    }"""
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("needs sm_80 for cache hints")
    kernel, out = cupy.RawKernel(source, "chase"), cupy.zeros(1, "uint32")
    steps = cupy.arange(1024, 1024 + 2**20, dtype="uint32")

    def timed(keep, cache):
        call = lambda: kernel((1,), (1,), (steps, out, cupy.int32(keep)))  # noqa: E731
        return measure(call, cache=cache).seconds

    plain, hinted, warm = timed(0, "cold"), timed(1, "cold"), timed(1, "warm")
    print(plain, hinted, warm)
    assert hinted == pytest.approx(plain, rel=0.05) and warm < 0.8 * plain

    # The other way to keep lines: a stream's window, all of whose accesses persist.
    driver, stream = ctypes.CDLL("libcuda.so.1"), cupy.cuda.Stream()
    window = struct.pack("PNfii36x", steps.data.ptr, steps.nbytes, 1.0, 2, 0)
    assert not driver.cuStreamSetAttribute(ctypes.c_void_p(stream.ptr), 1, window)
    source = source.replace(".L2::cache_hint", "").replace("[%1], %2", "[%1]")
    kernel = cupy.RawKernel(source, "chase")
    with stream:
        assert timed(0, "cold") == pytest.approx(plain, rel=0.05)


def test_a_small_call_shows_its_kernel_s_own_time_and_is_steady(torch):
    found = [measure(torch.ones(2**n, device="cuda").neg_) for n in range(8, 20)]
    print(*found, sep="\n")
    assert all(0.5e-6 < each.seconds - each.kernel_seconds < 3.5e-6 for each in found)
    assert "in kernels" in str(found[0]) and sum("unsteady" in f.flags for f in found) <= 1


def test_work_that_cannot_have_been_done_is_flagged(torch):
    x = torch.ones(2**26, device="cuda")
    honest = measure(x.neg_, bytes=2 * x.nbytes)
    for call in (lambda: x, x[:1024].neg_):
        found = measure(call, bytes=2 * x.nbytes)
        assert "impossible" in found.flags and "remembered" in " ".join(found.notes)
    assert "impossible" not in honest.flags


@pytest.mark.parametrize("library", ["torch", "cupy", "driver"])
def test_what_each_call_keeps_is_retained_and_a_cache_is_not(torch, library):
    import cupy

    size = 2 << 20 if library == "driver" else 8192
    make = {
        "torch": lambda: torch.ones(size, dtype=torch.uint8, device="cuda"),
        "cupy": lambda: cupy.ones(size, "uint8"),
        "driver": lambda: cupy.cuda.Memory(size),
    }[library]
    kept, cache = [], collections.deque(maxlen=100)
    calls = make, lambda: kept.append(make()), lambda: cache.append(make())
    assert [measure(call).retained_memory for call in calls] == [0, size, 0]
    kept.clear()


def test_garbage_that_is_freed_meanwhile_hides_no_leak(torch):
    garbage, kept = [torch.ones(2**28, device="cuda")], []

    def call():
        kept.append(torch.ones(2048, device="cuda"))
        if len(kept) == 3:
            garbage.clear()

    assert measure(call).retained_memory == 8192
    kept.clear()


def test_the_first_call_is_timed_to_the_end_of_its_work(torch):
    cycles = [int(4e8)]
    assert measure(lambda: torch.cuda._sleep(cycles.pop() if cycles else 1000)).first_seconds > 0.1


@pytest.mark.parametrize("earlier", [1 << 30, 1 << 20])
def test_pytorch_s_peak_is_left_as_it_was_found(torch, earlier):
    x = torch.ones(1 << 24, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    torch.empty(earlier, dtype=torch.uint8, device="cuda")
    peak = torch.cuda.max_memory_allocated()
    assert measure(lambda: x + x).peak_memory == x.nbytes
    assert torch.cuda.max_memory_allocated() == pytest.approx(peak, abs=2 << 20)


def test_the_wall_time_of_a_transformer_agrees_with_a_plain_loop(torch):
    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True, device="cuda").eval()
    for shape in (1, 1, 512), (32, 512, 512):
        x = torch.randn(shape, device="cuda")
        pairs = []
        for _ in range(9):
            ours = measure(lambda x=x: layer(x)).wall_seconds
            # `measure` ends in a wait, and a host that has slept is slow for a while.
            host_work(0.2)
            pairs.append((ours, in_a_loop(torch, lambda x=x: layer(x), 16)))
        # A shared host's pace can change by half within a pair, so only the quickest are alike.
        ours, plain = map(min, zip(*pairs, strict=True))
        assert ours == pytest.approx(plain, rel=0.1), pairs


SCRIPT = """
import sys, torch
from benchmarks import measure
from benchmarks.harness.timing.profiling import slows_launches

x, graph, idle = torch.ones(1024, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
for each in (graph, idle):
    with torch.cuda.graph(each):
        x.neg_()
idle.replay()
assert measure(x.neg_).kernels and not slows_launches()
if sys.argv[1] == "graph":
    idle.replay()
    assert measure(graph.replay).kernels and "CUDA graph" in measure(graph.replay).notes[0]
    from primitives import profiler as kernel_profiler
    kernel_profiler.enable()
    kernel_profiler.disable()
    graph.replay()
else:
    with torch.profiler.profile():
        x.neg_()
    found = measure(x.neg_)
    assert found.kernel_seconds is None and "torch.profiler" in " ".join(found.notes), found.notes
torch.cuda.synchronize()
"""


@pytest.mark.parametrize("what", ["graph", "profiler"])
def test_cupti_leaves_when_it_safely_can_and_a_note_says_when_it_is_blind(torch, what):
    done = subprocess.run([sys.executable, "-c", SCRIPT, what], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_an_empty_launch_is_timed_only_beside_many_small_ones(torch):
    small, large = torch.ones(1024, device="cuda"), torch.ones(1 << 27, device="cuda")
    many = measure(lambda: [small.neg_() for _ in range(40)])
    assert 0.3 * many.seconds < 40 * many.record.facts.empty_launch < 1.1 * many.seconds
    assert measure(large.neg_).record.facts.empty_launch == 0
