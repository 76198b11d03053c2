"""Calls that run at two speeds, by the luck of their CUDA context."""

import numpy as np
import pytest

from lookback.gate.luck import Luck
from lookback.gate.readings import Reading
from lookback.gate.rerun import compare_by_running
from lookback.gate.search import find_culprit
from lookback_bench.harness.record.kernels import Breakdown, Kernel
from lookback_bench.harness.record.series import Clock
from reports.results.folder import OK
from tests.lookback.gate.simulation import SimulatedMeasurer

QUICK, SLOW = 1.35e-6, 1.44e-6  # an empty launch on an H200
KERNELS = Breakdown((Kernel("k", 2e-4, 0, 100),), True)


class Contexts(SimulatedMeasurer):
    """A slow one adds `luck` to a call, whose true time is 272 us times `work(commit)`."""

    def __init__(self, work, seed, luck=0.045):
        super().__init__(None, [0], seed=seed)
        self.work, self.luck = work, luck

    def _read(self, commit, n):
        slow = self.rng.random() < 0.5
        value = 272e-6 * self.work(commit) * (1 + self.luck * slow) * self.rng.normal(1, 0.004)
        launch = (SLOW if slow else QUICK) * self.rng.normal(1, 0.01)
        return Reading(OK, value, 0.004, kernels=KERNELS, clock=Clock.GPU, launch=launch)


def checks(more, luck):
    def work(commit):
        return 1 + more * (commit == "head")

    measurers = (Contexts(work, seed, luck) for seed in range(30))
    return [compare_by_running(measurer, "base", "head")[0] for measurer in measurers]


@pytest.mark.parametrize("luck", [0.045, 0])
@pytest.mark.parametrize("more", [0.025, 0.045])
def test_a_slowdown_that_luck_could_hide_is_named_at_its_size(more, luck):
    named = [verdict.change for verdict in checks(more, luck=luck) if verdict.word == "slower"]
    assert len(named) >= 29 and named == pytest.approx([more] * len(named), abs=0.012)


@pytest.mark.parametrize("luck", [0.045, 0])
def test_unchanged_code_is_the_same(luck):
    assert {verdict.word for verdict in checks(0, luck=luck)} == {"same"}


def test_the_cost_is_unknown_until_one_commit_has_met_both_kinds():
    values, launches = np.array([[284, 284], [272, 284]]), np.array([[SLOW, QUICK], [QUICK, QUICK]])
    assert Luck.of(values[:1], launches[:1]).unknown < -0.045
    luck = Luck.of(values, launches)
    assert luck.unknown == 0
    assert luck.removed(values, launches) == pytest.approx(np.array([[272, 284], [272, 284]]))
    assert Luck.of(values, launches * [1, 0]) == Luck()


def test_bisection_is_not_led_astray():
    line = {f"c{n}": (f"c{n - 1}",) if n else () for n in range(9)}
    for seed in range(8):
        measurer = Contexts(lambda commit, seed=seed: 1 + 0.045 * (commit > f"c{seed}"), seed)
        assert find_culprit(measurer, line, "c0", "c8", print).commit == f"c{seed + 1}"
