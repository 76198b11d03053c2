"""Our benchmark classes and their inputs, on the host path."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import primitives
from benchmarks import (
    base,
    bincount,
    cast,
    costs,
    counts,
    drawn,
    extremes,
    inputs,
    radix_sort,
    reduce,
    run_length,
    scan,
    sweeps,
)
from benchmarks import segmented as segmented_sums
from benchmarks import segmented_sort as segmented
from benchmarks.harness.case import measuring as harness
from benchmarks.harness.case.benchmark import PeerMissingError
from benchmarks.harness.timing.host import Host
from benchmarks.harness.timing.sampling import Rule
from benchmarks.peers import cub

N = 4096
SMALL_CASES = [
    (scan.Scan, ("float16", N), 4 * N),
    (scan.Scan, ("uint8", N), 2 * N),
    (scan.ScanAxis, ("4x16x64", 1), 8 * N),
    (scan.ScanView, ("32x128", None, "transposed"), 8 * N),
    (scan.ScanWidth, ("float16", 32, 0, 2 * N), 4 * N),
    (scan.ScanBatch, ("uint8", 4, 32, N), 2 * N),
    (scan.ScanLayout, ("float32", 32, "in place", 4 * N), 8 * N),
    (scan.ScanLayout, ("uint8", 32, "padded", N), 2 * N),
    (scan.ScanWidening, ("uint8 to int32", 32, 4 * N), 5 * N),
    (reduce.SumBatch, ("float16", 4, 32, 2 * N), 2 * N + N // 2),
    (reduce.SumWidth, ("uint8", 32, 1, N), N + N // 32),
    (reduce.Sum, ("int32", N), 4 * N + 4),
    (reduce.SumView, ("32x128", 0, "offset"), 4 * N + 4 * 128),
    (reduce.Inner, ("float16", N), 4 * N + 2),
    (reduce.InnerView, ("32x128", 1, "strided"), 8 * N + 4 * 32),
    (extremes.ArgMax, ("float16", "32x128 1"), 2 * N + 8 * 32),
    (extremes.RunningMax, ("int32", f"{N} flat"), 8 * N),
    (segmented_sums.SegmentedReduce, ("float16", 1, N), 8 * N + 4),
    (segmented_sums.SegmentedScan, ("float32", 1, N), 12 * N + 4),
    (run_length.RunLength, (1, N), 12 * N),
    (bincount.Bincount, (256, "skewed", N), 4 * N + 1024),
    (bincount.BincountDtype, ("uint8", N), N + 1024),
    (cast.Cast, ("float32 to float16", N), 6 * N),
    (cast.Cast, ("int64 to int8", N), 9 * N),
    (radix_sort.RadixSort, ("float32 normal", N), 16 * N),
    (radix_sort.RadixSortSkew, ("int64", "clustered", N), 24 * N),
    (radix_sort.RadixSortWidth, ("uint8", None, N), 2 * N),
    (radix_sort.RadixSortRows, (64, 64), 16 * N),
    (drawn.RadixSortDrawn, (f"int32 few {N}",), 16 * N),
    (drawn.RadixSortDrawn, (f"int64 exponential {N}",), 24 * N),
    (drawn.RadixSortDrawn, (f"int32 nearly-sorted {N}",), 16 * N),
    (drawn.ScanDrawn, ("int64 4x16x64 padded 1",), 16 * N),
    (segmented.SegmentedSort, (32, N), 16 * N),
    (segmented.SegmentedSortShape, ("mostly-empty", N), 16 * N),
]
each_small_case = pytest.mark.parametrize(
    ("cls", "params", "size"), SMALL_CASES, ids=[f"{c.__name__}{p}" for c, p, _ in SMALL_CASES]
)


@pytest.fixture(autouse=True)
def few_samples(monkeypatch):
    for name in ("case.measuring.QUICK", "case.extras.PEER"):
        monkeypatch.setattr(
            f"benchmarks.harness.{name}", Rule(least=1, enough=1, most=1, seconds=0, error=0)
        )


def measure(cls, params, peers=False):
    *_, outcome = harness.measure_case(cls, params, Host(), quick=True, peers=peers)
    return outcome


def measure_or_skip(cls, params, peers=False):
    outcome = measure(cls, params, peers)
    if outcome.notes and "this commit has no" in outcome.notes[0]:
        pytest.skip(outcome.notes[0])
    return outcome


@each_small_case
def test_a_case_passes_its_check_and_counts_each_byte_once(cls, params, size):
    outcome = measure_or_skip(cls, params, peers=True)
    assert outcome.main.error == ""
    assert (outcome.facts.amounts["bytes"], outcome.facts.amounts["items"]) == (size, N)
    assert outcome.facts.peers["numpy"].samples


def test_a_scan_that_is_off_from_its_first_row_on_fails_and_a_rounded_one_passes():
    class Shifted(scan.ScanAxis):
        def run(self, *params):
            super().run(*params)
            self.out += 1

    assert "wrong answer" in measure(Shifted, ("64x64", 0)).main.error
    case = scan.ScanWidth._on(Host())
    case.setup("float16", 2, 0, 2 * N)
    case.x[:] = 0.875
    case.run()
    assert not case.has_right_steps(0)
    case.check()


@each_small_case
def test_one_wrong_element_fails_a_case(cls, params, size):
    class Faulty(cls):
        def run(self, *params):
            super().run(*params)
            self.outputs[-1].flat[-1] = 1 if self.outputs[-1].flat[-1] == 0 else 0

    outcome = measure_or_skip(Faulty, params)
    assert outcome.main.failed and "wrong answer" in outcome.main.error


def test_a_primitive_that_the_commit_lacks_is_skipped(monkeypatch):
    monkeypatch.delattr(primitives, "array_scan")
    lacks_function = measure(scan.Scan, ("int32", N))
    monkeypatch.setitem(sys.modules, "primitives", None)
    lacks_package = measure(scan.Scan, ("int32", N))
    for outcome in (lacks_function, lacks_package):
        assert outcome.notes == ["Skipped: this commit has no primitives.array_scan"]


def test_the_host_skips_large_cases():
    assert "stops at 2^20" in measure(scan.Scan, ("int32", 2 * base.HOST_LIMIT)).notes[0]


def test_wall_time_and_the_first_call_are_measured(monkeypatch):
    monkeypatch.setenv("LOOKBACK_BACKEND", "host")
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    assert measure(costs.WallTime, ("sum",)).main.samples
    assert measure(costs.FirstCall, ("sum", "warm")).main.samples
    assert costs.Scratch.track_time is None


@pytest.mark.parametrize("name", counts.DeviceCount.params)
def test_a_count_in_an_array_is_measured_beside_the_plain_call(name, monkeypatch):
    monkeypatch.setitem(costs.LARGE, name, (*costs.TYPICAL[name], N))
    outcome = measure(counts.DeviceCount, (name,), peers=True)
    assert outcome.main.measured and outcome.facts.references["plain"].samples


def test_views_are_what_their_names_say():
    def operand(view):
        return costs.prepared(Host(), scan.ScanView, "32x128", 0, view).x

    assert operand("aligned").flags.c_contiguous and operand("aligned").ctypes.data % 16 == 0
    assert operand("offset").flags.c_contiguous and operand("offset").ctypes.data % 16 == 4
    assert operand("transposed").strides == (4, 128)
    assert operand("strided").strides == (1024, 8)


def test_float_summands_add_up_without_rounding():
    x, y = (inputs.summands(np, 2**22, "float32", seed) for seed in (0, 1))
    assert (np.cumsum(x * y) == np.cumsum(x * y, dtype="float64")).all()
    # Sums stay exact below 2^24 steps, which a random walk of the largest size is far from.
    for values, step in ((x, 1 / 8), (x * y, 1 / 64)):
        assert 10 * values.std() * max(sweeps.SIZES) ** 0.5 < 2**24 * step
        assert abs(values.mean()) < 0.002


@pytest.mark.parametrize("shape", [1, 2, 100, 2**16, "power-law", "mostly-empty"])
def test_segments_tile_the_array(shape):
    offsets = inputs.segment_offsets(2**16, shape)
    lengths = np.diff(offsets)
    assert (offsets[0], offsets[-1]) == (0, 2**16) and lengths.min() >= 0
    if isinstance(shape, int):
        assert lengths.mean() == pytest.approx(shape, rel=0.05)
    elif shape == "power-law":
        assert np.median(lengths) <= 2 and lengths.max() > 1000
    else:
        assert (lengths == 0).mean() > 0.9


def test_key_distributions_are_what_their_names_say():
    def keys(distribution):
        return inputs.sort_keys(np, N, "int64", distribution)

    assert keys("40-bit").min() >= 0 and int(keys("40-bit").max()).bit_length() == 40
    assert (keys("sorted")[1:] > keys("sorted")[:-1]).all()
    assert len(np.unique(keys("constant"))) == 1
    assert len(np.unique(keys("clustered") >> 16)) == 16
    assert np.unpackbits(keys("skewed").view("uint8")).mean() == pytest.approx(1 / 16, rel=0.05)
    assert inputs.sort_keys(np, N, "float32", "normal").std() == pytest.approx(1, rel=0.05)


def test_cub_without_nvcc_is_named_as_missing(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(PeerMissingError, match="CUB is missing: nvcc"):
        cub.toolchain.__wrapped__()


def test_the_suite_uses_only_public_names_of_the_primitives():
    sources = "".join(path.read_text() for path in Path(base.__file__).parent.rglob("*.py"))
    assert not re.search(r"^\s*(from|import) (primitives|reports)", sources, re.MULTILINE)
