"""Score step detection against asv's: `python -m tests.reports.score_detection`.

Each series has 100 commits, 0.5% or 2% noise, 3% of points 10% to 50% slow, and one step of 2%,
5% or 10%, either mid-series or within the last three commits. A hit is a regression reported
within two commits of the step. Everything else reported is a false alarm.
"""

import argparse
import itertools

import numpy as np

from reports.analysis.detect import find_moves
from reports.analysis.steps import fit_series

LENGTH = 100
KINDS = list(itertools.product([0.005, 0.02], [0.02, 0.05, 0.10], ["middle", "end"]))


def make_series(rng, noise, step, place):
    at = int(rng.integers(30, 70) if place == "middle" else rng.integers(LENGTH - 3, LENGTH))
    values = 1e-3 * (1 + noise * rng.standard_normal(LENGTH))
    values[at:] *= 1 + step
    slow = rng.random(LENGTH) < 0.03
    values[slow] *= rng.uniform(1.1, 1.5, slow.sum())
    return values, at


def lookback_steps(values):
    """What goes into changes.json."""
    moves = find_moves(fit_series(np.log(values)))
    return [(move.at, move.after > move.before) for move in moves if move.shape != "vague"]


def asv_steps(values):
    from asv import step_detect

    steps = step_detect.detect_steps(list(values))
    regressions = step_detect.detect_regressions(steps, threshold=0.01)[2] or []
    return [(at, True) for _, at, _, _ in regressions]


def score(detector, repeats, seed):
    """Precision, recall, and the share of series with no step that raise an alarm."""
    rng = np.random.default_rng(seed)
    hits = reported = alarms = 0
    for noise, step, place in KINDS * repeats:
        values, at = make_series(rng, noise, step, place)
        found = detector(values)
        reported += len(found)
        hits += any(slower and abs(where - at) <= 2 for where, slower in found)
    for noise in [0.005, 0.02] * 2 * repeats:
        alarms += bool(detector(make_series(rng, noise, 0, "middle")[0]))
    return hits / reported, hits / (len(KINDS) * repeats), alarms / (4 * repeats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=200, help="series of each of the 12 kinds")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"{'':10}{'precision':>10}{'recall':>8}{'alarms with no step':>21}")
    for name, detector in [("lookback", lookback_steps), ("asv", asv_steps)]:
        precision, recall, alarms = score(detector, options.repeats, options.seed)
        print(f"{name:10}{precision:10.3f}{recall:8.3f}{alarms:21.2%}")
