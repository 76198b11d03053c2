"""Small asv results folders, written as asv and Lookback write them."""

import hashlib
import itertools
import json
import subprocess
from pathlib import Path

#: Real ones: ten of this project's commits. The newest has a whole sweep, with peers.
H200_RESULTS = Path(__file__).parents[1] / "released/1b02c1f/sample/results"
COLUMNS = ["result", "params", "version", "started_at", "duration", "stats_ci_99_a"]
COLUMNS += ["stats_ci_99_b", "stats_q_25", "stats_q_75", "stats_number", "stats_repeat", "samples"]
DAY = 86_400_000
EPOCH = 1_700_000_000_000


def commit_id(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def row(values, params=(), version="1", spread=None, started=EPOCH):
    """A format 2 row. With `spread`, each value has 20 samples whose quartiles lie so far off."""
    cells = [values, [list(axis) for axis in params], version, started]
    if spread is not None:
        sides = [[v and v * (1 + side * spread) for v in values] for side in (-1, 1)]
        cells += [1.0, None, None, *sides, [1] * len(values), [20] * len(values)]
    return cells


class Folder:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)

    def describe(self, **benchmarks):
        (self.path / "benchmarks.json").write_text(json.dumps({**benchmarks, "version": 2}))

    def add(self, number, rows, machine="box", env="py3.11", commit=None, name=None, **extra):
        commit = commit or commit_id(number)
        data = {
            "commit_hash": commit,
            "env_name": env,
            "date": EPOCH + number * DAY,
            "params": {"machine": machine},
            "python": "3.11",
            "result_columns": COLUMNS,
            "results": rows,
            "version": 2,
            **extra,
        }
        path = self.path / (name or f"{machine}/{commit[:8]}-{env}.json")
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(data))
        return path

    def add_series(self, values, name="time_x", spread=None):
        for number, value in enumerate(values):
            self.add(number, {name: row([value], spread=spread)})

    def add_gpu(
        self, number, sweeps, model="H100", driver="580", header=(), flags=0, copy=3e12, **extra
    ):
        """`sweeps` maps a class's name to its parameter lists (size last) and its times."""
        rows = {}
        hardware = [["'cuda'"], [repr(model)], [repr(driver)], ["'14'"]]
        for name, (params, times) in sweeps.items():
            sizes = [int(case[-1]) for case in itertools.product(*params)]
            rows[f"{name}.track_time"] = row(times, params, spread=0.002)
            companions = {
                "case_bytes": [8 * size for size in sizes],
                "case_items": sizes,
                "case_flags": flags if isinstance(flags, list) else [flags] * len(sizes),
                "peer_cub": [time and 1.25 * time for time in times],
            }
            for key, values in companions.items():
                rows[f"{name}.track_{key}"] = row(values, params, "lookback1:1")
            rows[f"{name}.track_run_copy"] = row([1 / copy], hardware, "lookback1:1")
        stored = {"version": 1, "backend": "cuda", "model": model, "driver": driver, "cupy": "14"}
        return self.add(number, rows, lookback={**stored, **dict(header)}, **extra)


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        command = ["git", "-C", self.path, *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, subject, files=()):
        for name, text in dict(files).items():
            (self.path / name).parent.mkdir(exist_ok=True)
            (self.path / name).write_text(text)
            self.git("add", name)
        self.git("commit", "--quiet", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")
