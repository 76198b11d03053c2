"""Rivals, FLOPs, memory and a class's own numbers, from a user's class to the table and the CSV."""

import inspect
import sys
from types import SimpleNamespace

import pytest

from benchmarks import Benchmark
from benchmarks.harness import rows
from lookback.run.checkout import Revision
from lookback.run.collector import Collector, Request
from lookback.run.launch import sweep
from lookback.run.store import Platform
from lookback.run.table import Table
from reports import load_results
from reports.results import stored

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


def test_one_job_gives_a_time_and_its_series_and_only_the_time_takes_companions():
    plan = {"module": "m", "class": "A", "method": "track_time"}
    rows = ("track_peak_memory", "track_time")
    definition = {"params": [["1", "2"]], "timeout": 1, "lookback": plan}
    definitions = {f"m.A.{row}": {**definition, "name": f"m.A.{row}"} for row in rows}

    class Harness:
        def events(self, plan):
            assert [job["params"] for job in plan["jobs"]] == [("1",), ("2",)]
            for number in range(2):
                values = {"track_time": 1.0, "track_peak_memory": 512, "track_case_bytes": 8}
                yield {"event": "case", "values": values, "error": "", "notes": []}
                yield {"event": "kernels", "number": number, "kernels": {"a": 1}, "notes": []}

    selection = {"m.A.track_peak_memory": [0, 1], "m.A.track_time": [1]}
    found = [(m.index, m.values or m.kernels) for m in sweep(Harness(), definitions, selection, {})]
    assert found == [
        (0, {"track_peak_memory": 512}),
        (1, {"track_time": 1.0, "track_case_bytes": 8}),
        (1, {"track_peak_memory": 512}),
        (1, {"a": 1}),
    ]


def test_on_a_gpu_peak_memory_is_a_benchmark_and_a_column(tmp_path, monkeypatch):
    from asv_runner.discovery import _get_benchmark

    class Work(Benchmark):
        params = [1, 2]

        def run(self, size):
            pass

    assert Work.track_peak_memory is None or rows.probe().backend == "cuda"
    gpu = stored.Hardware("cuda", "H200")
    monkeypatch.setattr(rows, "probe", lambda: gpu)
    methods = inspect.getmembers(Work, inspect.isfunction)
    found = (_get_benchmark(name, sys.modules[__name__], Work, f) for name, f in methods)
    definitions = {
        each.name: {key: v for key, v in vars(each).items() if key[0] != "_" and not callable(v)}
        for each in filter(None, found)
    }
    collector = Collector(Request(tmp_path), Platform(gpu), Revision("a" * 40, 0), definitions)
    values = {"track_time": 1e-3, "track_case_flags": 0, "track_peak_memory": 3 << 20}
    events = [{"event": "case", "values": values, "error": "", "notes": []}] * 2
    for case in sweep(SimpleNamespace(events=lambda _: events), definitions, collector.todo(), {}):
        collector.add(case)
    collector.save()

    text = Table(collector.outcome.path, definitions, collector.outcome.selection).plain()
    assert text.count("3.00 MiB") == 2 and "peak memory" in text and "track_peak" not in text
    table = load_results(tmp_path)
    assert table[table["unit"] == "bytes"]["value"].tolist() == [3 << 20] * 2
