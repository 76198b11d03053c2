"""What runs of two commits read for one series, and how far apart that puts them.

Samples from one process share its luck (memory placement, clocks), so each pair of processes
counts as one observation.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from lookback.gate.luck import Luck
from lookback_bench.harness.record.kernels import Breakdown
from lookback_bench.harness.record.series import Clock
from reports.analysis.noise import NOISE_FLOOR, Noise, critical_t
from reports.analysis.scale import Floats, Scale
from reports.analysis.verdicts import Difference
from reports.results.folder import FAILED, OK, SKIPPED

FEWEST_PAIRS = 3
DISTURBED = 0.005  # the `excess` from which samples show that something was added to most of them

_LEAST_NOISE_SHARE = 0.25  # of the assumed noise, which is cautious
_MOST_LEAST_NOISE = 0.01  # or a cautious assumption would outweigh any number of steady readings
_BEST_SHARE = 0.25  # of a change; the best of a few readings is a rough measure of it
_MOST_DISTURBED = 0.08  # beyond it, the calls themselves differ
_LAUNCH_LUCK = 0.2e-6  # seconds


@dataclass(frozen=True)
class Reading:
    """One series of one case in one process."""

    status: int
    value: float
    assumed: float  # the noise to expect from one process to the next
    error: str = ""
    sampled: bool = True  # False for a bare value, such as a count of bytes
    kernels: Breakdown | None = None
    doubt: str = ""  # why the timed calls may not have done the work
    clock: int = 0
    #: How far two commits of the same code may stay apart, however often they are measured.
    bias: float = 0.0
    absent: bool = False  # the commit has no such case
    restless: bool = False  # it may be off by more than its samples show, so one is not enough
    excess: float = 0.0  # of its median over its quickest samples, as a share of those
    launch: float = 0.0  # seconds for an empty one in its context, if the call may have many

    @property
    def is_usable(self) -> bool:
        return self.status == OK and math.isfinite(self.value)


@dataclass
class Readings:
    """Those of one series, round by round. A side that lacks it has none."""

    base: list[Reading] = field(default_factory=list)
    head: list[Reading] = field(default_factory=list)

    def __add__(self, other: "Readings") -> "Readings":
        return Readings(self.base + other.base, self.head + other.head)

    @property
    def breakages(self) -> list[Reading]:
        """The head's readings that have no right value, unless the base has the same trouble."""
        if any(reading.status == FAILED for reading in self.base):
            return []
        works = bool(self.base) and all(reading.is_usable for reading in self.base)
        trusted = works and not any(reading.doubt for reading in self.base)
        return [
            reading
            for reading in self.head
            if reading.status == FAILED
            or (works and not reading.is_usable and not reading.absent)
            or (trusted and reading.doubt)
        ]

    @property
    def pairs(self) -> list[tuple[Reading, Reading]]:
        both = zip(self.base, self.head, strict=False)
        return [(a, b) for a, b in both if a.is_usable and b.is_usable and a.clock == b.clock]

    @property
    def assumed(self) -> float:
        return float(np.median([reading.assumed for pair in self.pairs for reading in pair]))

    @property
    def bias(self) -> float:
        return max(reading.bias for pair in self.pairs for reading in pair)

    @property
    def is_restless(self) -> bool:
        return any(reading.restless for pair in self.pairs for reading in pair)

    @property
    def is_exact(self) -> bool:
        """Whether it is a bare value that each commit gave every time."""
        old, new = zip(*self.pairs, strict=True)
        repeats = len({r.value for r in old}) == len({r.value for r in new}) == 1
        return repeats and len(new) > 1 and not any(reading.sampled for reading in new)

    @property
    def least_noise(self) -> float:
        """A few readings can agree by luck, or because the timer is coarse."""
        if self.is_exact:
            return NOISE_FLOOR
        return min(max(self.assumed * _LEAST_NOISE_SHARE, NOISE_FLOOR), _MOST_LEAST_NOISE)

    @property
    def seen_noise(self) -> float:
        """Of one process, as the pairs show it."""
        _, old, new = self.scaled()
        return max(
            math.sqrt(len(old) * (new - old).var() / max(len(old) - 1, 1) / 2), self.least_noise
        )

    @property
    def likely_noise(self) -> float:
        return min(self.seen_noise, self.assumed) if len(self.pairs) > 1 else self.assumed

    @property
    def _disturbance(self) -> float:
        """Some GPUs add a few percent to most samples of a call. Only the base can show that,
        since at the head it may be the very slowdown."""
        most = max((old.excess for old, _ in self.pairs), default=0.0)
        return most if DISTURBED < most < _MOST_DISTURBED else 0.0

    def _table(self, disturbance: float) -> tuple[Floats, Floats]:
        """A row for each pair: its values, less as much excess as the machine may add, and its
        empty launches."""
        readings = [reading for pair in self.pairs for reading in pair]
        values = [r.value / (1 + min(r.excess, disturbance)) for r in readings]
        return np.reshape(values, (-1, 2)), np.reshape([r.launch for r in readings], (-1, 2))

    @property
    def luck(self) -> Luck:
        return Luck.of(*self._table(self._disturbance))

    def _values(self, of: "Readings") -> Floats:
        """Less what these readings show the machine to add."""
        return self.luck.removed(*of._table(self._disturbance))

    @property
    def levels(self) -> tuple[float, float]:
        old, new = np.median(self._values(self), axis=0).tolist()
        return old, new

    def scaled(self) -> tuple[Scale, Floats, Floats]:
        values = self._values(self)
        scale = Scale.of(values.ravel())
        return scale, scale.forward(values[:, 0]), scale.forward(values[:, 1])

    def harm(self, worse: int) -> float:
        """The larger of two estimates, so that one disturbed process cannot mask a change."""
        _, old, new = self.scaled()
        old, new = worse * old, worse * new
        hidden = max(-self.luck.unknown, 0.0) if worse > 0 else 0.0
        return float(max(np.median(new - old), new.min() - old.min())) + hidden

    def best_agree(self, difference: Difference, worse: int) -> bool:
        """Whether each side's best reading shows the change too.

        Where processes run at two speeds, one side can draw the slower several times in a row.
        """
        _, old, new = self.scaled()
        best = worse * ((worse * new).min() - (worse * old).min())
        return bool(best / difference.size > _BEST_SHARE)

    def may_be_launch_luck(self, difference: Difference) -> bool:
        """Even where no empty launch shows it, as for a single kernel or on another stream."""
        head = [new for _, new in self.pairs]
        launches = max(sum(k.launches for k in r.kernels.kernels) if r.kernels else 1 for r in head)
        seconds = abs(difference.change()) * level_of(self.base)
        return head[-1].clock == Clock.GPU and seconds < _LAUNCH_LUCK * (launches + 2)

    def rough_difference(self, chance: float) -> Difference:
        """From readings that chose the series, or are few, and so confirm nothing."""
        scale, old, new = self.scaled()
        gaps, count = new - old, len(old)
        noise = Noise(self.seen_noise, count - 1, self.assumed)
        before = float(np.median(old))
        margin = noise.reach(chance) * math.sqrt(2 / count)
        return Difference(scale, before, before + float(np.median(gaps)), margin)

    def clearest_difference(self, earlier: "Readings", chance: float) -> Difference | None:
        """None if there are too few pairs."""
        found = self._differences(earlier, chance)
        return min(found, key=lambda d: d.margin - abs(d.size), default=None)

    def _differences(self, earlier: "Readings", chance: float) -> Iterator[Difference]:
        """Student's intervals, and with enough readings Yuen's, which shrugs off an outlier a side.

        One kind takes the sides apart, and has more degrees of freedom. The other takes them in
        pairs, and is blind to what the machine does to both. The `earlier` readings were picked
        for their difference, so they may only widen or steady an interval, and not move it.
        """
        scale, old, new = self.scaled()
        spare = self._values(earlier)
        more_old, more_new = scale.forward(spare[(spare > 0).all(axis=1)]).T
        apart, paired = [(old, more_old), (new, more_new)], [(new - old, more_new - more_old)]
        for sides in (apart, paired):
            for cut, helped in (0, True), (0, False), (1, False):
                if (count := len(old) - 2 * cut) < FEWEST_PAIRS:
                    break
                kept = [np.sort(own)[cut : cut + count] for own, _ in sides]
                spread = [
                    np.append(np.clip(own, middle[0], middle[-1]), more if helped else [])
                    for (own, more), middle in zip(sides, kept, strict=True)
                ]
                dof = sum(len(side) - 2 * cut - 1 for side in spread)
                variance = len(sides) * sum(len(side) * side.var() for side in spread) / dof
                error = math.sqrt(max(variance, 2 * self.least_noise**2) / count)
                size = kept[-1].mean() - (kept[0].mean() if sides is apart else 0)
                before = float(np.sort(old)[cut : cut + count].mean())
                margin = math.hypot(critical_t(dof, chance) * error, self.bias)
                yield Difference(scale, before, before + float(size), margin)


def level_of(readings: Sequence[Reading]) -> float:
    values = [reading.value for reading in readings if reading.is_usable]
    return float(np.median(values)) if values else math.nan


def status_of(readings: Sequence[Reading]) -> int | None:
    statuses = {reading.status for reading in readings}
    return next((status for status in (OK, FAILED, SKIPPED) if status in statuses), None)


def error_of(readings: Sequence[Reading]) -> str:
    """Why the newest of these readings that has no value has none."""
    return next((r.error for r in reversed(readings) if r.status != OK and r.error), "")
