"""Rivals, FLOPs, memory and a class's own numbers, from a user's class to the table and the CSV."""

import inspect
import sys

import pytest

from benchmarks import Benchmark
from benchmarks.harness.asv import classes
from lookback.checkout.revisions import Revision
from lookback.run.collector import Collector, Request
from lookback.run.table import Table
from lookback.store.definitions import Measured
from lookback.store.platform import Platform
from lookback_bench.harness.probe import Probe
from lookback_bench.harness.record.case import Facts, Record, Value
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.kernels import Breakdown, Kernel
from lookback_bench.harness.record.machine import Hardware
from reports import load_results

SUITE = """
    import time
    import numpy as np
    from lookback_bench import Benchmark

    class Product(Benchmark):
        params, param_names, cache = [(64, 32), (8, 8), (9, 9)], ["shape"], "warm"
        quick_params = params[:2]

        def setup(self, shape):
            self.x = np.ones(shape, "float32")
            self.bytes, self.flops = self.x.nbytes, 2 * shape[0] ** 2 * shape[1]

        def run(self, shape):
            self.out = self.x @ self.x.T

        def peer_slow_loop(self, shape):
            time.sleep(0.002)

        def track_total(self, shape):
            return self.out.sum() / (shape[0] - 8) if shape[0] > 8 else 1 / 0

        track_total.unit = "apples"
"""


def test_they_all_reach_the_table_and_the_csv(project, no_report):
    project.write("benchmarks/work.py", SUITE)
    project.commit("Race a product")
    status, output = project.lookback("run", "--quick", "--peers")
    assert status == 1 and "track_total((8, 8)): ZeroDivisionError" in output
    for words in ("TFLOP/s", "of roof", "slow_loop", "vs best", "in TFLOP/s: float64", "apples"):
        assert words in output
    assert "of copy" not in output and "CUB" not in output

    table = load_results(project.results).set_index(["benchmark", "params"]).sort_index()
    total = table.loc["work.Product.track_total"]
    assert total["status"].tolist() == ["ok", "failed"] and set(total["unit"]) == {"apples"}
    assert total["value"].iloc[0] == pytest.approx(64 * 64 * 32 / 56)
    time = table.loc["work.Product.track_time_warm", "shape=(64, 32)"]
    assert time["tflop_per_s"] == pytest.approx(2 * 64 * 64 * 32 / time["value"] / 1e12)
    assert time["best_peer"] == "slow_loop" and time["vs_best_peer"] * time["value"] >= 0.002


def test_on_a_gpu_a_case_is_one_row_with_its_series_beside_each_other(tmp_path, monkeypatch):
    from asv_runner.discovery import _get_benchmark

    class Work(Benchmark):
        params = [1, 2]

        def run(self, size):
            pass

    assert Work.track_peak_memory is None or classes.probe().backend == "cuda"
    gpu = Hardware("cuda", "H200")
    monkeypatch.setattr(classes, "probe", lambda: Probe("cuda", "H200"))
    methods = inspect.getmembers(Work, inspect.isfunction)
    found = (_get_benchmark(name, sys.modules[__name__], Work, f) for name, f in methods)
    definitions = {
        each.name: {key: v for key, v in vars(each).items() if key[0] != "_" and not callable(v)}
        for each in filter(None, found)
    }
    collector = Collector(Request(tmp_path), Platform(gpu), Revision("a" * 40, 0), definitions)
    ((name, indices),) = collector.todo().items()
    memory = {"peak_memory": Value(3 << 20), "retained_memory": Value(8192)}
    small = {"time": Value(3.7e-6), "wall_time": Value(20e-6)}
    waits = {"time": Value(60e-6), "wall_time": Value(60e-6)}
    for index, times, flags in zip(indices, (small, waits), (0, 80), strict=True):
        kernels = Breakdown((Kernel("add", 1.4e-6 + index * 55e-6, 0, 1),), complete=True)
        record = Record(times | memory, Facts(Flag(flags), first_seconds=0.25), kernels)
        collector.add(Measured(name, index, record))
    collector.save()

    assert collector.outcome.measured == 2 and not collector.todo()
    text = Table(collector.outcome.path, definitions, collector.outcome.selection).plain()
    assert [" ".join(line.split()) for line in text.splitlines()[1:4]] == [
        "param1 GPU time in kernels wall time limited by first call peak memory retained memory "
        "flags",
        "1 3.70 µs 1.40 µs 20.0 µs host 250 ms 3.00 MiB 8.00 KiB",
        "2 60.0 µs (wall) 56.4 µs 60.0 µs 250 ms 3.00 MiB 8.00 KiB synchronises",
    ]
    assert "The host limits 1 case" in text
    table = load_results(tmp_path)
    assert sorted(table[table["unit"] == "bytes"]["value"]) == [8192] * 2 + [3 << 20] * 2
    times = table[table["benchmark"] == name]
    assert times["clock"].tolist() == ["gpu", "wall"] and set(times["first_seconds"]) == {0.25}
