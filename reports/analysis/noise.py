"""How far a value moves from one process to the next when the code has not changed."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from lookback_bench.harness.record.series import Clock
from reports.results.folder import Source

NOISE_FLOOR = 2e-4  # exact series (bytes, counts) still need a scale
DEFAULT_NOISE = 0.015
ASSUMED_DOF = 30  # an assumed noise is trusted as if this many values had shown it
LEARNT_DOF = 8  # from so many values on, the history knows the noise better than any assumption
SHORT_SECONDS = 30e-6  # briefer calls are noisier, and are not pooled with the rest

HOST_NOISE = 0.08  # array code on a CPU shares caches and memory with whatever else runs
GPU_NOISE = 0.004
_GPU_JITTER_SECONDS = 0.15e-6
_LEAST_PAIRS = 16
_MOST_MOVES = 50_000  # more would cost memory, and tell no more
_FEW_VALUES_MARGIN = 1.5  # a few values often agree better than the next ones will
_POOLED_MARGIN = 1.5  # for cases noisier than the rest
_MOST_POOLED = 0.15  # cases that move apart by more than this were moved by the code
_MOST_CASES = 0.75
_ONE_SIGMA = 0.16  # this share of a normal lies more than one deviation below its centre
_NORMAL_QUARTER = 0.319  # a quarter of a normal lies this near its centre


@dataclass(frozen=True)
class Noise:
    """Relative standard deviations: the one seen in `dof` differences, and the one assumed."""

    seen: float
    dof: int
    assumed: float

    def reach(self, chance: float) -> float:
        """The distance that a value exceeds, in one direction, with only this chance.

        A few values can only bound the noise loosely, so then a cautious assumption serves.
        """
        guess = critical_t(ASSUMED_DOF, chance) * max(self.assumed, _FEW_VALUES_MARGIN * self.seen)
        return min(critical_t(self.dof, chance) * self.seen, guess) if self.dof > 1 else guess

    @property
    def typical(self) -> float:
        return self.seen if self.dof > 3 else max(self.seen, self.assumed)


@functools.lru_cache(maxsize=4096)
def critical_t(dof: float, chance: float) -> float:
    return -float(special.stdtrit(dof, chance))


def assumed_noise(points: pd.DataFrame, machine: Source, units: ArrayLike) -> NDArray[np.float64]:
    """The noise to expect of each point of one machine before its own history says more.

    Samples from one process cannot show it. What does is how differently the cases move between
    the same two commits. `points` is sorted by case, then commit; `units` has each one's.
    """
    value = points["value"].to_numpy()
    size = np.where(value > 0, value, np.nan)
    unit = np.asarray(units, object)
    timed = unit == "seconds"
    backend, clock = machine.backend, points["clock"].to_numpy()
    # Of a class's own numbers, and of other projects', nothing is known but the unit.
    by_host = (clock != Clock.NONE) | (backend == "host") | (timed & (backend == "cuda"))
    usual = np.where(by_host & (unit != "bytes"), HOST_NOISE, DEFAULT_NOISE)
    on_gpu = clock == Clock.GPU
    jitter = max(_GPU_JITTER_SECONDS, machine.tick / 2)
    usual[on_gpu] = np.hypot(GPU_NOISE, jitter / size[on_gpu])

    moves = np.diff(np.log(size), prepend=np.nan)
    moves[1:][np.diff(points["case"].to_numpy()) != 0] = np.nan
    commits = points["commit"].to_numpy()
    groups = (pd.factorize(unit)[0] * 2 + on_gpu) * 2 + (timed & (size < SHORT_SECONDS))
    noise = usual.copy()
    for group in np.unique(groups):
        members = groups == group
        known = np.flatnonzero(members & ~np.isnan(moves))
        newest = known[np.argsort(commits[known], kind="stable")[-_MOST_MOVES:]]
        pooled = _scatter(moves[newest], commits[newest])
        if not math.isnan(pooled):
            # Many cases that all held still show a host to be quieter than hosts can be.
            held = max(np.quantile(np.abs(moves[newest]), _MOST_CASES), DEFAULT_NOISE)
            least = np.minimum(usual[members], held) if backend == "host" else usual[members]
            noise[members] = np.maximum(least, min(_POOLED_MARGIN * pooled, _MOST_POOLED))
    noise = np.hypot(np.nan_to_num(noise, nan=DEFAULT_NOISE), timed * _machine_noise(points))
    return np.hypot(noise, np.nan_to_num(relative_error(points)))


def _machine_noise(points: pd.DataFrame) -> float:
    """What moves all cases at once shows in the copy bandwidth, which no commit changes."""
    copies = points[points["copy"] > 0].groupby("commit")["copy"].median().to_numpy()
    return float(np.median(np.abs(np.diff(np.log(copies))))) if len(copies) > 1 else 0.0


def relative_error(points: pd.DataFrame) -> NDArray[np.float64]:
    size = points["value"].abs()
    return np.asarray(points["error"] / size.where(size > 0), float)


def _scatter(move: NDArray[np.float64], commit: NDArray[np.integer]) -> float:
    """The lesser of two estimates, each of which a real change to many cases can inflate.

    One is a low quantile of the gaps between cases, which a change of one size leaves alone. The
    other is how far cases move in the rarer direction, since noise goes both ways.
    """
    gaps = np.concatenate(
        [np.abs(move[k:] - move[:-k])[commit[k:] == commit[:-k]] for k in range(1, 5)]
    )
    if len(gaps) < _LEAST_PAIRS:
        return math.nan
    by_gaps = np.quantile(gaps, 0.25) / (2 * _NORMAL_QUARTER)  # a gap holds four values' noise
    down, up = np.quantile(move, [_ONE_SIGMA, 1 - _ONE_SIGMA])
    by_direction = _FEW_VALUES_MARGIN * max(min(-down, up), 0) / math.sqrt(2)
    return float(min(by_gaps, by_direction))
