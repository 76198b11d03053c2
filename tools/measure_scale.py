"""Time `lookback report` on a made-up GPU history: `python -m tools.measure_scale`.

Prints the report's wall time, peak memory and size for each number of commits.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SIZES = [2**power for power in range(10, 29, 2)]
PARAMS = [["'int32'", "'float32'", "'float64'"], [str(size) for size in SIZES]]
HARDWARE = {"backend": "cuda", "model": "NVIDIA H100 80GB HBM3", "driver": "580", "cupy": "14"}
COLUMNS = ["result", "params", "version", "stats_q_25", "stats_q_75", "stats_repeat"]


def write_commit(path: Path, number: int, times: dict[str, np.ndarray]) -> None:
    """`times` has each class's, by dtype and size."""
    commit, parent = (hashlib.sha1(b"%d" % n).hexdigest() for n in (number, number - 1))
    sizes = np.tile(SIZES, len(PARAMS[0]))
    rows: dict[str, list[object]] = {}
    for name, table in times.items():
        own = table.ravel()
        samples = [(0.998 * own).tolist(), (1.002 * own).tolist(), [20] * len(own)]
        rows[f"{name}.track_time"] = [own.tolist(), PARAMS, "1", *samples]
        facts = {"case_bytes": 8 * sizes, "case_items": sizes, "case_flags": 0 * sizes}
        for key, values in (facts | {"peer_cub": 1.25 * own}).items():
            rows[f"{name}.track_{key}"] = [values.tolist(), PARAMS, "lookback1:1"]
        hardware = [[repr(value)] for value in HARDWARE.values()]
        rows[f"{name}.track_run_copy"] = [[1 / 3e12], hardware, "lookback1:1"]
    data = {
        "version": 2,
        "commit_hash": commit,
        "env_name": "existing-py3.12",
        "date": 1_700_000_000_000 + number * 86_400_000,
        "params": {"machine": "box"},
        "result_columns": COLUMNS,
        "results": rows,
        "lookback": {"version": 1, **HARDWARE, "subject": f"Change {number}", "parents": [parent]},
    }
    (path / "box" / f"{commit[:8]}.json").write_text(json.dumps(data))


def write_history(path: Path, commits: int, classes: int = 10, seed: int = 0) -> None:
    """30 cases a class, with noise, outliers, and a step in one class every 25 commits or so."""
    rng = np.random.default_rng(seed)
    (path / "box").mkdir(parents=True)
    names = [f"family{n}.Primitive{n}" for n in range(classes)]
    described = {"unit": "seconds", "param_names": ["dtype", "size"]}
    suite = {f"{name}.track_time": described for name in names}
    (path / "benchmarks.json").write_text(json.dumps({**suite, "version": 2}))
    levels = 5e-6 + 8 * np.array(SIZES) / rng.uniform(1.5e12, 2.8e12, (classes, 3, 1))
    for number in range(commits):
        if rng.random() < 0.04:
            levels[rng.integers(classes), :, 4:] *= rng.choice([0.9, 0.95, 1.03, 1.1])
        times = levels * (1 + (0.003 + 5e-8 / levels) * rng.standard_normal(levels.shape))
        times *= np.where(rng.random(levels.shape) < 0.01, rng.uniform(1.1, 1.5), 1)
        write_commit(path, number, dict(zip(names, times, strict=True)))


def measure(commits: int, classes: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        results, out = Path(scratch, "results"), Path(scratch, "report")
        write_history(results, commits, classes)
        start = time.perf_counter()
        command: list[str | Path] = [
            sys.executable,
            "-m",
            "lookback",
            "report",
            "--results",
            results,
            "--out",
            out,
        ]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit("the report failed")
        size = sum(path.stat().st_size for path in out.rglob("*"))
    print(
        f"{commits:,} commits of {30 * classes:,} cases: {seconds:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
        f"{usage.ru_maxrss / 1e3:,.0f} MB of memory, {size / 1e6:,.1f} MB written"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commits", type=int, nargs="*", default=[100, 1000, 10_000])
    parser.add_argument("--classes", type=int, default=10)
    options = parser.parse_args()
    for commits in options.commits:
        measure(commits, options.classes)
