"""Bisection: find the commit at which some cases got slower, or began to fail."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lookback.gate.rerun import (
    CaseReadings,
    Measurer,
    Reading,
    confirm,
    screen,
    suspicion,
    values_of,
)
from lookback.gate.verdicts import Verdict
from reports.analysis.ancestry import ancestors
from reports.errors import UserError
from reports.results.folder import FAILED
from reports.results.suite import Case
from reports.text import short

_MOST_INDICATORS = 3
_PLAIN_SUSPICION = 6.0  # standard errors; anything less is confirmed before the search starts
_MOST_READINGS = 5

Parents = Mapping[str, Sequence[str]]  # parents before children


@dataclass(frozen=True)
class Culprit:
    commit: str
    parent: str
    verdicts: list[Verdict]  # from the parent to the commit


@dataclass(frozen=True)
class _Indicator:
    record: CaseReadings
    strength: float
    good: float
    bad: float  # NaN if it fails there

    def place(self, reading: Reading) -> float:
        """0 where the good commit is, 1 where the bad one is, NaN if the reading cannot say."""
        if math.isnan(self.bad):
            return float(reading.status == FAILED)
        return (reading.value - self.good) / (self.bad - self.good)


def find_culprit(measurer: Measurer, parents: Parents, good: str, bad: str) -> Culprit:
    history = ancestors(parents, bad)
    if good == bad or good not in history:
        raise UserError(f"GOOD ({short(good)}) must be an ancestor of BAD ({short(bad)}).")
    indicators = _indicators(measurer, good, bad)
    cleared = ancestors(parents, good)
    untestable: set[str] = set()
    while True:
        left = ancestors(parents, bad) - cleared
        candidates = [commit for commit in parents if commit in left]
        commit = _halfway(parents, candidates, untestable | {bad})
        if commit is None:
            break
        is_bad = _is_bad(measurer, commit, indicators)
        if is_bad is None:
            untestable.add(commit)
        elif is_bad:
            bad = commit
        else:
            cleared |= ancestors(parents, commit)
    if len(candidates) > 1 or not parents[bad]:
        raise UserError(
            f"The change came with one of {', '.join(map(short, candidates))}. "
            "The cases could not be measured on the commits before the last of these."
        )

    # One wrong turn would name the wrong commit, so the answer must stand on its own.
    parent = parents[bad][0]
    records = {case: indicator.record for case, indicator in indicators.items()}
    verdicts = list(confirm(measurer, parent, bad, records).values())
    if not any(verdict.word in ("slower", "failing") for verdict in verdicts):
        raise UserError(
            f"The search ended at {short(bad)}, but reruns do not show it to be slower than its "
            "parent. The change may be spread over several commits, or the machine too noisy."
        )
    return Culprit(bad, parent, verdicts)


def _indicators(measurer: Measurer, good: str, bad: str) -> dict[Case, _Indicator]:
    """The few cases of one benchmark that show the change most plainly."""
    records = screen(measurer, good, bad)
    strength = {case: suspicion(record, measurer.policy(case)) for case, record in records.items()}
    suspects = {case: record for case, record in records.items() if strength[case] > 0}
    found = {
        case: _Indicator(record, strength[case], *map(_level, (record.base, record.head)))
        for case, record in suspects.items()
        if _is_plain(record, measurer.policy(case).worse, strength[case])
    }
    if not found:
        for case, verdict in confirm(measurer, good, bad, suspects).items():
            if verdict.word in ("slower", "failing"):
                surely = min(map(abs, verdict.interval)) if verdict.word == "slower" else math.inf
                found[case] = _Indicator(records[case], surely, verdict.before, verdict.after)
    if not found:
        raise UserError(
            f"No selected case is measurably slower, or newly failing, at {short(bad)} than at "
            f"{short(good)}, so there is nothing to search for."
        )
    first, *others = sorted(found, key=lambda case: -found[case].strength)
    alike = [
        case
        for case in others
        if case.benchmark == first.benchmark and found[case].strength >= found[first].strength / 2
    ]
    return {case: found[case] for case in [first, *alike][:_MOST_INDICATORS]}


def _level(readings: list[Reading]) -> float:
    values = values_of(readings)
    return float(np.median(values)) if len(values) else math.nan


def _is_plain(record: CaseReadings, worse: int, strength: float) -> bool:
    """Whether every process agreed, and by far."""
    if record.newly_fails:
        return all(reading.status == FAILED for reading in record.head)
    _, old, new = record.scaled()
    gap = (worse * new).min() - (worse * old).max()
    return strength >= _PLAIN_SUSPICION and bool(gap > 2 * max(np.ptp(old), np.ptp(new)))


def _halfway(parents: Parents, candidates: list[str], excluded: set[str]) -> str | None:
    """The commit whose answer, either way, rules out the most candidates."""
    behind: dict[str, int] = {}  # each candidate's ancestors among them, as bits
    for bit, commit in enumerate(candidates):
        behind[commit] = 1 << bit
        for parent in parents[commit]:
            behind[commit] |= behind.get(parent, 0)
    return min(
        (commit for commit in candidates if commit not in excluded),
        key=lambda commit: abs(2 * behind[commit].bit_count() - len(candidates)),
        default=None,
    )


def _is_bad(measurer: Measurer, commit: str, indicators: dict[Case, _Indicator]) -> bool | None:
    """Which end a commit is like, or None if it cannot be measured."""
    places: list[float] = []
    while len(places) < _MOST_READINGS:
        try:
            readings = measurer.measure(commit, list(indicators))
        except UserError:  # it does not build, for one
            return None
        found = [indicators[c].place(r) for c, r in readings.items() if c in indicators]
        found = [place for place in found if not math.isnan(place)]
        if not found:
            return None
        places.append(float(np.median(found)))
        # Disturbances make code slower, hardly ever faster: "bad" needs a second opinion.
        if min(places) < 0.25:
            return False
        if len(places) > 1 and min(places) > 0.75:
            return True
    return bool(np.median(places) > 0.5)
