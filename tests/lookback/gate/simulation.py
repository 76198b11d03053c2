"""Machines with made-up noise, for the gate: `python -m tests.lookback.gate.simulation`.

Prints how often a check of 300 unchanged cases fails, and how many of 20 slowed cases it names.
"""

import tempfile
from pathlib import Path

import numpy as np

from lookback.gate.readings import Reading
from lookback.gate.rerun import compare_by_running
from lookback.gate.stored import compare_stored
from reports.analysis.history import History, Track
from reports.results.folder import FAILED, OK, SKIPPED, read_folder
from reports.results.suite import Suite
from reports.settings import Settings
from tests.reports.folders import Folder, commit_id, row


class SimulatedMeasurer:
    """`cost(commit, n)` is case n's true time, or None if it fails, or NaN if it is skipped."""

    track = Track("simulated", "py")

    def __init__(self, cost, noise, outliers=0.0, seed=0, assumed=0.005):
        self.cost, self.noise, self.outliers, self.assumed = cost, noise, outliers, assumed
        self.rng = np.random.default_rng(seed)
        self.calls = []
        suite = Suite({})
        for n in range(len(noise)):
            suite.number("time_x", (str(n),))
        self.cases = suite.cases

    def policy(self, case):
        return Settings().policy(case)

    def measure(self, first, second, cases, kernels=False):
        return self._measure(first, cases), self._measure(second, cases)

    def _measure(self, commit, cases):
        self.calls.append((commit, cases))
        return {case: self._read(commit, int(case.reprs[0])) for case in cases or self.cases}

    def _read(self, commit, n):
        value = self.cost(commit, n)
        if value is None:
            return Reading(FAILED, np.nan, self.assumed, "wrong answer")
        value *= 1 + self.noise[n] * self.rng.standard_normal()
        if self.rng.random() < self.outliers:
            value *= self.rng.uniform(1.1, 1.5)
        if np.isnan(value):
            return Reading(SKIPPED, value, self.assumed, "too large")
        return Reading(OK, value, self.assumed)


def gpu_noise(rng):
    """200 long cases with 0.03% to 0.5% from process to process, and 100 short with 1% to 2%."""
    return np.concatenate([rng.uniform(0.0003, 0.005, 200), rng.uniform(0.01, 0.02, 100)])


def check_by_running(seed, slowdown, outliers):
    def cost(commit, n):
        return 1e-3 * (1 + slowdown * (commit == "head" and n < 20))

    measurer = SimulatedMeasurer(cost, gpu_noise(np.random.default_rng(seed)), outliers, seed)
    return compare_by_running(measurer, "base", "head")


def check_stored(seed, slowdown, outliers, commits=30):
    rng = np.random.default_rng(seed)
    noise = gpu_noise(rng)
    levels = np.where(noise < 0.01, 1e-3, 8e-6)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Folder(Path(scratch))
        for number in range(commits):
            values = levels * (1 + noise * rng.standard_normal(300))
            values *= np.where(rng.random(300) < outliers, rng.uniform(1.1, 1.5, 300), 1)
            values[:20] *= 1 + slowdown * (number == commits - 1)
            folder.add(number, {"time_x": row(values.tolist(), [map(str, range(300))])})
        history = History(read_folder(folder.path), Settings())
    return compare_stored(history, commit_id(commits - 2), commit_id(commits - 1), []).verdicts


def slower_cases(verdicts):
    return {int(v.case.reprs[0]) for v in verdicts if v.word == "slower"}


if __name__ == "__main__":
    for name, check, checks in ("--run", check_by_running, 200), ("stored", check_stored, 100):
        for outliers in (0.0, 0.03):
            alarms = sum(bool(slower_cases(check(seed, 0, outliers))) for seed in range(checks))
            named = {
                size: np.mean(
                    [len(slower_cases(check(s, size, outliers)) & {*range(20)}) for s in range(10)]
                )
                for size in (0.03, 1.0)
            }
            print(
                f"{name}, {outliers:.0%} outliers: {alarms} false alarms in {checks} checks; "
                f"named {named[0.03] / 20:.0%} of cases 3% slower, {named[1.0] / 20:.0%} at 2x"
            )
