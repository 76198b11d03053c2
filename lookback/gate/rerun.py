"""Judge two commits by measuring them in turn, each time in a fresh process.

Samples from one process share its luck (memory placement, clocks), so each process counts as one
observation. Two rounds over all cases only pick suspects. The verdict on a suspect rests on
further rounds alone, since the rounds that singled it out are biased against it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from lookback.gate.verdicts import word_for_statuses
from reports.analysis.history import Track
from reports.analysis.kernels import explain, typical
from reports.analysis.noise import NOISE_FLOOR, Noise, critical_t
from reports.analysis.scale import Floats, Scale
from reports.analysis.verdicts import Difference, Verdict, Word, chance_each, doubting_stale
from reports.results.folder import FAILED, OK, SKIPPED, STATUS_NAMES
from reports.results.kernels import Breakdown
from reports.results.suite import Case
from reports.settings import Policy

SCREENING_ROUNDS = 2
FEWEST_RERUNS = 3
MOST_RERUNS = 12

# Kernels are recorded once, in the first round that can end in a firm verdict.
_KERNELS_ROUND = SCREENING_ROUNDS + FEWEST_RERUNS - 1
_LOOKS = 2 * (MOST_RERUNS - FEWEST_RERUNS + 1)  # a round's three tests overlap, and count as two
_SUSPECT_SHARE = 0.7  # of the threshold: a few readings may understate a change that counts
_SUSPECT_LOSS, _SUSPECT_GAIN = 1.5, 3  # deviations; a missed gain costs less, and reruns take time
_LEAST_NOISE_SHARE = 0.25  # of the assumed noise, which is cautious
_MOST_LEAST_NOISE = 0.01  # or a cautious assumption would outweigh any number of steady readings
_BEST_SHARE = 0.25  # of a change; the best of a few readings is a rough measure of it
_HOPELESS_MARGIN = 1.5  # times the change: more than luck in the remaining rounds can make up


@dataclass(frozen=True)
class Reading:
    """One case in one process."""

    status: int
    value: float
    assumed: float  # the noise to expect from one process to the next
    error: str = ""
    sampled: bool = True  # False for a bare value, such as a count of bytes
    kernels: Breakdown | None = None
    stale: bool = False  # `check` failed after the timed calls


class Measurer(Protocol):
    track: Track

    def measure(
        self, commit: str, cases: Sequence[Case] | None, kernels: bool = False
    ) -> dict[Case, Reading]:
        """Measure these cases, or all that were selected, in one fresh process."""

    def policy(self, case: Case) -> Policy: ...


@dataclass
class CaseReadings:
    """The readings of one case."""

    base: list[Reading] = field(default_factory=list)
    head: list[Reading] = field(default_factory=list)

    def __add__(self, other: "CaseReadings") -> "CaseReadings":
        return CaseReadings(self.base + other.base, self.head + other.head)

    @property
    def newly_fails(self) -> bool:
        return _failures(self.head) > 0 and not _failures(self.base)

    @property
    def turns_stale(self) -> bool:
        return any(r.stale for r in self.head) and not any(r.stale for r in self.base)

    @property
    def has_values(self) -> bool:
        return bool(len(values_of(self.base)) and len(values_of(self.head)))

    @property
    def assumed(self) -> float:
        return float(np.median([r.assumed for r in self.base + self.head if r.status == OK]))

    @property
    def least_noise(self) -> float:
        """A few readings can agree by luck, or because the timer is coarse."""
        repeats = all(len(set(values_of(side))) == 1 for side in (self.base, self.head))
        if repeats and not any(reading.sampled for reading in self.head):
            return NOISE_FLOOR
        return min(max(self.assumed * _LEAST_NOISE_SHARE, NOISE_FLOOR), _MOST_LEAST_NOISE)

    def scaled(self) -> tuple[Scale, Floats, Floats]:
        old, new = values_of(self.base), values_of(self.head)
        scale = Scale.of(np.concatenate([old, new]))
        return scale, scale.forward(old), scale.forward(new)

    def harm(self, worse: int) -> float:
        """The larger of two estimates, so that one disturbed process cannot mask a change."""
        _, old, new = self.scaled()
        old, new = worse * old, worse * new
        return float(max(np.median(new) - np.median(old), new.min() - old.min()))

    def best_agree(self, difference: Difference, worse: int) -> bool:
        """Whether each side's best reading shows the change too.

        Where processes run at two speeds, one side can draw the slower several times in a row.
        """
        _, old, new = self.scaled()
        best = worse * ((worse * new).min() - (worse * old).min())
        return bool(best / difference.size > _BEST_SHARE)


def values_of(readings: Sequence[Reading]) -> Floats:
    return np.array([r.value for r in readings if r.status == OK and math.isfinite(r.value)])


def level_of(readings: Sequence[Reading]) -> float:
    values = values_of(readings)
    return float(np.median(values)) if len(values) else math.nan


def compare_by_running(
    measurer: Measurer, base: str, head: str, cases: list[Case] | None = None
) -> list[Verdict]:
    records = screen(measurer, base, head, cases)
    suspects = {case: r for case, r in records.items() if suspicion(r, measurer.policy(case))}
    confirmed = confirm(measurer, base, head, suspects)
    chance = chance_each(records)
    verdicts = (
        confirmed.get(case) or _unconfirmed(measurer, case, record, chance)
        for case, record in records.items()
    )
    return [doubting_stale(v) if records[v.case].turns_stale else v for v in verdicts]


def screen(
    measurer: Measurer, base: str, head: str, cases: list[Case] | None = None
) -> dict[Case, CaseReadings]:
    records: dict[Case, CaseReadings] = defaultdict(CaseReadings)
    for number in range(SCREENING_ROUNDS):
        _round(measurer, base, head, cases, records, number)
    return dict(records)


def suspicion(record: CaseReadings, policy: Policy) -> float:
    """How plainly a case changed, in standard errors: plus for worse, zero if not worth a rerun."""
    if record.newly_fails:
        return math.inf
    if not record.has_values:
        return 0.0
    _, old, new = record.scaled()
    noise = min(max(_pooled_sd(old, new), record.least_noise), record.assumed)
    harm, gain = record.harm(policy.worse), policy.worse * float(np.median(old) - np.median(new))
    least = _SUSPECT_SHARE * math.log1p(policy.threshold)
    if harm > max(least, _SUSPECT_LOSS * noise):
        return harm / noise
    return -gain / noise if gain > max(least, _SUSPECT_GAIN * noise) else 0.0


def confirm(
    measurer: Measurer, base: str, head: str, suspects: dict[Case, CaseReadings]
) -> dict[Case, Verdict]:
    """Rerun each suspect until it is confirmed, cleared, or plainly too noisy to say."""
    fresh: dict[Case, CaseReadings] = defaultdict(CaseReadings)
    verdicts: dict[Case, Verdict] = {}
    chance = chance_each(suspects) / _LOOKS
    for rounds in range(1, MOST_RERUNS + 1):
        waiting = [case for case in suspects if case not in verdicts]
        if not waiting:
            break
        _round(measurer, base, head, waiting, fresh, SCREENING_ROUNDS + rounds - 1)
        for case in waiting:
            if verdict := _review(measurer, case, suspects[case], fresh[case], rounds, chance):
                verdicts[case] = verdict
    return verdicts


def _round(
    measurer: Measurer,
    base: str,
    head: str,
    cases: list[Case] | None,
    into: dict[Case, CaseReadings],
    number: int,
) -> None:
    # The order alternates, so that a machine that warms up or slows down treats both alike.
    for is_head in (True, False) if number % 2 else (False, True):
        readings = measurer.measure(head if is_head else base, cases, number == _KERNELS_ROUND)
        for case, reading in readings.items():
            (into[case].head if is_head else into[case].base).append(reading)


def _review(
    measurer: Measurer,
    case: Case,
    earlier: CaseReadings,
    fresh: CaseReadings,
    rounds: int,
    chance: float,
) -> Verdict | None:
    """The verdict after this many reruns, or None to go on."""
    policy, every = measurer.policy(case), earlier + fresh
    if every.newly_fails and _failures(every.head) > 1 and _failures(fresh.head):
        return Verdict(
            case, measurer.track, "failing", level_of(every.base), note=_error(every.head)
        )
    last = rounds == MOST_RERUNS
    if every.newly_fails and rounds < FEWEST_RERUNS:
        return None
    if not fresh.has_values:
        return _unconfirmed(measurer, case, every, chance) if rounds >= FEWEST_RERUNS else None

    way = 1 if not earlier.has_values or suspicion(earlier, policy) >= 0 else -1
    least = _SUSPECT_SHARE * math.log1p(policy.threshold)
    records = [every, fresh] if rounds > 1 else [every]
    if any(record.harm(way * policy.worse) <= least for record in records):
        return _unconfirmed(measurer, case, every, chance)
    if rounds < FEWEST_RERUNS:
        return None

    differences = _differences(fresh, earlier, chance)
    difference = min(differences, key=lambda d: d.margin - abs(d.size), default=None)
    if difference is None:
        return _unconfirmed(measurer, case, every, chance) if last else None
    word = difference.word(policy)
    if word in ("slower", "faster") and every.best_agree(difference, policy.worse):
        verdict = difference.verdict(case, measurer.track, word)
        old, new = (typical([r.kernels for r in s if r.kernels]) for s in (fresh.base, fresh.head))
        return replace(verdict, why=explain(old, new, verdict.before, verdict.after))
    # From here to the last round the margin shrinks by about this much, luck aside.
    shrinks = critical_t(2 * MOST_RERUNS - 2, chance) / critical_t(2 * rounds - 2, chance)
    final_margin = difference.margin * shrinks * math.sqrt(rounds / MOST_RERUNS)
    hopeless = final_margin > _HOPELESS_MARGIN * abs(difference.size)
    if last or (hopeless and rounds > FEWEST_RERUNS + 1):
        return _unconfirmed(measurer, case, every, chance)
    return None


def _differences(
    record: CaseReadings, earlier: CaseReadings, chance: float
) -> Iterator[Difference]:
    """Student's interval, and with enough readings Yuen's, which shrugs off one outlier a side.

    The earlier readings were picked for their difference and not for their spread, so they may
    help to tell the noise. One of them may be an outlier, so there is an interval without them too.
    """
    scale, old, new = record.scaled()
    spare = [values_of(side) for side in (earlier.base, earlier.head)]
    spare = [scale.forward(side) for side in spare if len(side) and (side > 0).all()]
    for cut, helping in (0, spare), (0, []), (1, []):
        if min(len(old), len(new)) - 2 * cut < FEWEST_RERUNS:
            return
        kept = [np.sort(side)[cut : len(side) - cut] for side in (old, new)]
        clipped = [np.clip(side, k[0], k[-1]) for side, k in zip((old, new), kept, strict=True)]
        dof = sum(len(side) - 1 for side in (*kept, *helping))
        squares = sum(len(side) * side.var() for side in (*clipped, *helping))
        variance = max(squares / dof, record.least_noise**2)
        error = math.sqrt(variance * (1 / len(kept[0]) + 1 / len(kept[1])))
        yield Difference(scale, kept[0].mean(), kept[1].mean(), critical_t(dof, chance) * error)


def _unconfirmed(measurer: Measurer, case: Case, record: CaseReadings, chance: float) -> Verdict:
    """No confirmed change: these readings chose the case, or were too few."""
    if not record.has_values:
        return _without_values(measurer.track, case, record)
    scale, old, new = record.scaled()
    noise = Noise(
        max(_pooled_sd(old, new), record.least_noise), len(old) + len(new) - 2, record.assumed
    )
    margin = noise.reach(chance) * math.sqrt(1 / len(old) + 1 / len(new))
    difference = Difference(scale, float(np.median(old)), float(np.median(new)), margin)
    word: Word = "same" if difference.word(measurer.policy(case)) == "same" else "noisy"
    verdict = difference.verdict(case, measurer.track, word)
    if failures := _failures(record.base + record.head):
        note = f"failed in {failures} of {len(record.base + record.head)} processes"
        note += f": {error}" if (error := _error(record.base + record.head)) else ""
        return replace(verdict, word="noisy", note=note)
    return verdict


def _without_values(track: Track, case: Case, record: CaseReadings) -> Verdict:
    base, head = _status(record.base), _status(record.head)
    word = word_for_statuses(base, head)
    if word is None and head == OK:
        return Verdict(case, track, "incomparable", note="infinite value")
    if word == "new":
        what = "not run" if base is None else STATUS_NAMES[base]
        note = ": ".join(filter(None, [f"{what} at the base commit", _error(record.base)]))
        return Verdict(case, track, word, after=level_of(record.head), note=note)
    # A failure that reruns did not repeat is not firm either.
    word = "noisy" if word == "failing" else word or "still_skipped"
    return Verdict(case, track, word, note=_error(record.head) or _error(record.base))


def _pooled_sd(old: Floats, new: Floats) -> float:
    squares = len(old) * old.var() + len(new) * new.var()
    return math.sqrt(squares / max(len(old) + len(new) - 2, 1))


def _error(readings: Sequence[Reading]) -> str:
    """Why the newest of these readings that has no value has none."""
    return next((r.error for r in reversed(readings) if r.status != OK and r.error), "")


def _failures(readings: Sequence[Reading]) -> int:
    return sum(reading.status == FAILED for reading in readings)


def _status(readings: Sequence[Reading]) -> int | None:
    statuses = {reading.status for reading in readings}
    return next((status for status in (OK, FAILED, SKIPPED) if status in statuses), None)
