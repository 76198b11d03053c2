"""Time `lookback report` on a made-up GPU history: `python -m tests.reports.measure_scale`.

Prints the report's wall time, peak memory and size for each number of commits.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.reports.folders import Folder, commit_id

SIZES = [2**power for power in range(10, 29, 2)]
PARAMS = [["'int32'", "'float32'", "'float64'"], [str(size) for size in SIZES]]


def write_history(path, commits, classes=10, seed=0):
    """30 cases a class, with noise, outliers, and a step in one class every 25 commits or so."""
    rng = np.random.default_rng(seed)
    folder = Folder(path)
    names = [f"family{n}.Primitive{n}" for n in range(classes)]
    described = {"unit": "seconds", "param_names": ["dtype", "size"]}
    folder.describe(**{f"{name}.track_time": described for name in names})
    levels = 5e-6 + 8 * np.array(SIZES) / rng.uniform(1.5e12, 2.8e12, (classes, 3, 1))
    for number in range(commits):
        if rng.random() < 0.04:
            levels[rng.integers(classes), :, 4:] *= rng.choice([0.9, 0.95, 1.03, 1.1])
        times = levels * (1 + (0.003 + 5e-8 / levels) * rng.standard_normal(levels.shape))
        times *= np.where(rng.random(levels.shape) < 0.01, rng.uniform(1.1, 1.5), 1)
        sweeps = {name: (PARAMS, t.ravel().tolist()) for name, t in zip(names, times, strict=True)}
        header = {"subject": f"Change number {number}", "parents": [commit_id(number - 1)]}
        folder.add_gpu(
            number, sweeps, "NVIDIA H100 80GB HBM3", header=header, env="existing-py3.12"
        )


def measure(commits, classes):
    with tempfile.TemporaryDirectory() as scratch:
        results, out = Path(scratch, "results"), Path(scratch, "report")
        write_history(results, commits, classes)
        start = time.perf_counter()
        command = [sys.executable, "-m", "lookback", "report", "--results", results, "--out", out]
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
