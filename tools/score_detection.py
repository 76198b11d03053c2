"""Score step detection against asv's: `python -m tools.score_detection`.

A hit is a regression reported within two commits of the step. Everything else reported is a false
alarm. docs/changes.md describes the series.
"""

import argparse
import itertools
from collections.abc import Callable, Iterable

import numpy as np
from numpy.random import Generator

from reports.analysis.detect import moves_of_machine
from reports.analysis.scale import Floats
from reports.analysis.steps import fit_series

LENGTH = 100
KINDS = list(itertools.product([0.005, 0.02], [0.02, 0.05, 0.10], ["middle", "end"]))
SERIES_A_MACHINE = 20
SCATTER = 0.01

Shape = tuple[int, int]  # series, commits
NoiseMaker = Callable[[Generator, Shape], tuple[Floats, Floats | float]]
Steps = list[tuple[int, bool]]  # where, and whether slower
Detector = Callable[[Iterable[Floats]], list[Steps]]


def make_series(rng: Generator, noise: float, step: float, place: str) -> tuple[Floats, int]:
    at = int(rng.integers(30, 70) if place == "middle" else rng.integers(LENGTH - 3, LENGTH))
    values = 1e-3 * (1 + noise * rng.standard_normal(LENGTH))
    values[at:] *= 1 + step
    slow = rng.random(LENGTH) < 0.03
    values[slow] *= rng.uniform(1.1, 1.5, slow.sum())
    return values, at


def remembering(rng: Generator, shape: Shape, memory: float) -> Floats:
    """Each value keeps this much of the last, and adds noise of deviation 1."""
    noise = rng.standard_normal(shape)
    noise[:, 0] /= np.sqrt(1 - memory**2)
    for t in range(1, shape[1]):
        noise[:, t] += memory * noise[:, t - 1]
    return noise


def wanders(memory: float, white: float = 0.0) -> NoiseMaker:
    def make(rng: Generator, shape: Shape) -> tuple[Floats, Floats | float]:
        noise = remembering(rng, shape, memory) + white * rng.standard_normal(shape)
        return noise, np.hypot(1, white)

    return make


def changes_size(first: float, last: float, gradually: bool) -> NoiseMaker:
    def make(rng: Generator, shape: Shape) -> tuple[Floats, Floats | float]:
        along = np.linspace(0, 1, shape[1])
        if not gradually:
            along = (along > rng.uniform(0.2, 0.85, (shape[0], 1))).astype(float)
        scatter = first * (last / first) ** along
        return scatter * rng.standard_normal(shape), scatter

    return make


def two_speeds(share: float, spell: int | None) -> NoiseMaker:
    """This share of the values is 30% slow, in spells of this mean length, or else at random."""

    def make(rng: Generator, shape: Shape) -> tuple[Floats, Floats | float]:
        stay = 1 - 1 / spell if spell else share
        enter, draws = share * (1 - stay) / (1 - share), rng.random(shape)
        slow = draws < share
        for t in range(1, shape[1]):
            slow[:, t] = draws[:, t] < np.where(slow[:, t - 1], stay, enter)
        return rng.standard_normal(shape) + slow * np.log(1.3) / SCATTER, 1

    return make


def all_at_once(memory: float, spikes: float) -> NoiseMaker:
    def make(rng: Generator, shape: Shape) -> tuple[Floats, Floats | float]:
        shared = remembering(rng, (1, shape[1]), memory)
        shared += (rng.random(shape[1]) < spikes) * rng.uniform(5, 30, shape[1])
        return shared + 0.5 * rng.standard_normal(shape), np.hypot(1, 0.5)

    return make


#: Each makes the noise of one machine's series, and gives its local scatter, in units of SCATTER.
NOISES: dict[str, NoiseMaker] = {
    "steady": wanders(0),
    "wanders, memory 0.7": wanders(0.7),
    "wanders, memory 0.95": wanders(0.95),
    "wanders under white noise": wanders(0.9, white=2),
    "grows at once": changes_size(0.5, 6, False),
    "shrinks at once": changes_size(6, 0.5, False),
    "grows gradually": changes_size(0.5, 5, True),
    "shrinks gradually": changes_size(5, 0.5, True),
    "heavy tails, t(3)": lambda rng, shape: (rng.standard_t(3, shape), 1.2),
    "heavy tails, t(2)": lambda rng, shape: (rng.standard_t(2, shape), 1.3),
    "two speeds, a quarter slow": two_speeds(0.25, None),
    "two speeds, half slow": two_speeds(0.5, None),
    "two speeds, in spells": two_speeds(0.25, 3),
    "all cases at once, spikes": all_at_once(0, 0.05),
    "all cases at once, wanders": all_at_once(0.7, 0),
}


def lookback_steps(machine: Iterable[Floats]) -> list[Steps]:
    """What goes into changes.json, for each series of one machine."""
    fits = [fit_series(np.log(values)) for values in machine]
    return [
        [(move.at, move.after > move.before) for move in moves if not move.faint]
        for moves in moves_of_machine(fits, [0.01] * len(fits))
    ]


def asv_steps(machine: Iterable[Floats]) -> list[Steps]:
    from asv import step_detect

    found = []
    for values in machine:
        steps = step_detect.detect_steps(list(values))
        regressions = step_detect.detect_regressions(steps, threshold=0.01)[2] or []
        found.append([(at, True) for _, at, _, _ in regressions])
    return found


def is_hit(found: Steps, at: int) -> bool:
    return any(slower and abs(where - at) <= 2 for where, slower in found)


def score(detector: Detector, repeats: int, seed: int) -> tuple[float, float, float]:
    """Precision, recall, and the share of series with no step that raise an alarm."""
    rng = np.random.default_rng(seed)
    stepped = [make_series(rng, *kind) for kind in KINDS * repeats]
    flat = [make_series(rng, noise, 0, "middle")[0] for noise in [0.005, 0.02] * 2 * repeats]
    found = detector([values for values, _ in stepped])
    hits = sum(is_hit(steps, at) for steps, (_, at) in zip(found, stepped, strict=True))
    return (
        hits / sum(map(len, found)),
        hits / len(stepped),
        float(np.mean(list(map(bool, detector(flat))))),
    )


def score_noise(
    detector: Detector, name: str, machines: int, seed: int, series: int = SERIES_A_MACHINE
) -> tuple[float, float]:
    """The share of unchanged series that raise an alarm, and of plain steps that are placed."""
    rng = np.random.default_rng([seed, list(NOISES).index(name)])
    alarms: list[bool] = []
    hits: list[bool] = []
    for _ in range(machines):
        shape = series, int(rng.integers(100, 201))
        alarms += map(bool, detector(np.exp(SCATTER * NOISES[name](rng, shape)[0])))
        noise, scatter = NOISES[name](rng, shape)
        at = rng.integers(10, shape[1] - 10, (series, 1))
        size = 10 * np.take_along_axis(np.broadcast_to(scatter, shape), at, axis=1)
        found = detector(np.exp(SCATTER * (noise + size * (np.arange(shape[1]) >= at))))
        hits += map(is_hit, found, at.ravel().tolist())
    return float(np.mean(alarms)), float(np.mean(hits))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=200, help="series of each of the 12 kinds")
    parser.add_argument("--machines", type=int, default=25, help="for each kind of noise")
    parser.add_argument("--series", type=int, default=SERIES_A_MACHINE, help="on each machine")
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--without-asv", action="store_true")
    options = parser.parse_args()
    detectors = {"lookback": lookback_steps} | ({} if options.without_asv else {"asv": asv_steps})
    print(f"{'':10}{'precision':>10}{'recall':>8}{'alarms with no step':>21}")
    for label, detector in detectors.items():
        precision, recall, alarms = score(detector, options.repeats, options.seed)
        print(f"{label:10}{precision:10.3f}{recall:8.3f}{alarms:21.2%}")
    print(f"\n{'':28}" + "".join(f"{label + ' alarms':>17}{'placed':>8}" for label in detectors))
    for name in NOISES:
        scores = (
            score_noise(detector, name, options.machines, options.seed, options.series)
            for detector in detectors.values()
        )
        print(f"{name:28}" + "".join(f"{a:17.1%}{h:8.1%}" for a, h in scores), flush=True)
