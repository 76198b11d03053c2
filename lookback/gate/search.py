"""Bisection: find the commit at which some cases got slower, or began to fail."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lookback.gate.readings import Reading, Readings, level_of
from lookback.gate.rerun import Measurer, confirm, screen, suspicion
from lookback_bench.harness.errors import UserError
from reports.analysis.ancestry import ancestors
from reports.analysis.verdicts import Verdict
from reports.results.folder import FAILED
from reports.results.suite import Case
from reports.text import count, quantity, short

_MOST_INDICATORS = 3
_PLAIN_SUSPICION = 6.0  # standard errors; anything less is confirmed before the search starts
_MOST_READINGS, _MOST_RETAKES = 5, 12
_PLAINLY_NEAR = 0.25  # of the way between the two ends: a reading this near one of them is plain
_NEAR = 0.4  # and the median of all the readings must be this near, or the commit is undecided
_MOST_LISTED = 10
_WORSE = ("slower", "failing", "skipped")

Parents = Mapping[str, Sequence[str]]  # parents before children


@dataclass(frozen=True)
class Culprit:
    commit: str
    parent: str
    verdicts: list[Verdict]  # from the parent to the commit


@dataclass(frozen=True)
class _Indicator:
    record: Readings
    strength: float
    good: float
    bad: float  # NaN if it fails there

    def place(self, reading: Reading, beside: Reading) -> float:
        """0 where the good commit is, 1 where the bad one is, NaN if the reading cannot say.

        `beside` is the good commit's, from the same round.
        """
        if math.isnan(self.bad):
            return float(bool(Readings([beside], [reading]).breakages))
        if beside.value > 0 and self.good > 0:
            return (reading.value / beside.value - 1) / (self.bad / self.good - 1)
        return (reading.value - self.good) / (self.bad - self.good)

    def is_blurred(self, reading: Reading, beside: Reading) -> bool:
        """Whether the luck of their contexts could make the reading look like the other end."""
        luck = abs(reading.launch / beside.launch - 1) if reading.launch and beside.launch else 0
        return luck * self.good > abs(self.bad - self.good) / 2


@dataclass(frozen=True)
class _Step:
    """What the readings of one commit say."""

    is_bad: bool | None  # None if it cannot be measured, or lies between the two ends
    plain: bool
    account: str


def find_culprit(
    measurer: Measurer, parents: Parents, good: str, bad: str, say: Callable[[str], None]
) -> Culprit:
    """`say` is given a line on each step."""
    if good == bad or good not in ancestors(parents, bad):
        raise UserError(f"GOOD ({short(good)}) must be an ancestor of BAD ({short(bad)}).")
    indicators = _indicators(measurer, good, bad)
    for case, indicator in indicators.items():
        old, new = (_time(value, case) for value in (indicator.good, indicator.bad))
        say(f"Watching {case.name}: {old} at {short(good)} (good), {new} at {short(bad)} (bad)")

    goods, skipped = [good], set[str]()
    # The ends after each step, for as long as every step was plain.
    sure = [([good], bad)]
    all_plain = True
    while commit := _halfway(parents, _suspects(parents, goods, bad), skipped | {bad}):
        step = _step(measurer, good, commit, indicators)
        if step.is_bad is None:
            skipped.add(commit)
        else:
            goods, bad = (goods, commit) if step.is_bad else ([*goods, commit], bad)
            if all_plain := all_plain and step.plain:
                sure.append((goods, bad))
        left = count(len(_suspects(parents, goods, bad)), "suspect")
        say(f"{short(commit)}: {step.account}; {left} left")
    if len(_suspects(parents, goods, bad)) > 1 or not parents[bad]:
        raise UserError(
            "The search cannot decide. Some commits could not be measured, or lie between the two "
            f"ends because the change is spread over several. {_remaining(parents, *sure[-1])}"
        )

    # One wrong turn would name an innocent commit, so the answer must stand on its own.
    parent = parents[bad][0]
    records = {case: indicator.record for case, indicator in indicators.items()}
    verdicts = list(confirm(measurer, parent, bad, records, {}).values())
    if not any(verdict.word in _WORSE for verdict in verdicts):
        # If even plain steps led here, any of them may have been the wrong turn.
        raise UserError(
            f"The search ended at {short(bad)}, but reruns do not show it to be slower than its "
            "parent. The change may be spread over several commits, or the machine too noisy. "
            + _remaining(parents, *sure[0 if all_plain else -1])
        )
    return Culprit(bad, parent, verdicts)


def _suspects(parents: Parents, goods: list[str], bad: str) -> list[str]:
    left = ancestors(parents, bad).difference(*(ancestors(parents, good) for good in goods))
    return [commit for commit in parents if commit in left]


def _remaining(parents: Parents, goods: list[str], bad: str) -> str:
    suspects = list(map(short, _suspects(parents, goods, bad)))
    listed = f": {', '.join(suspects)}" if len(suspects) <= _MOST_LISTED else ""
    span = f"{short(goods[-1])}..{short(bad)}"
    return f"The range that remains is {span}, with {count(len(suspects), 'suspect')}{listed}."


def _time(value: float, case: Case) -> str:
    return quantity(value, case.unit) or "no value"


def _indicators(measurer: Measurer, good: str, bad: str) -> dict[Case, _Indicator]:
    """The few cases of one benchmark that show the change most plainly."""
    records, again = screen(measurer, good, bad), screen(measurer, good, bad)
    records = {case: record + again.get(case, Readings()) for case, record in records.items()}
    strength = {case: suspicion(case, r, measurer.policy(case)) for case, r in records.items()}
    suspects = {case: record for case, record in records.items() if strength[case] > 0}
    found = {
        case: _Indicator(record, strength[case], *_ends(record))
        for case, record in suspects.items()
        if _is_plain(record, measurer.policy(case).worse, strength[case])
    }
    if not found:
        for case, verdict in confirm(measurer, good, bad, suspects, {}).items():
            if verdict.word in _WORSE:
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


def _ends(record: Readings) -> tuple[float, float]:
    return (level_of(record.base), math.nan) if record.breakages else record.levels


def _is_plain(record: Readings, worse: int, strength: float) -> bool:
    """Whether every process agreed, and by far."""
    if record.breakages:
        return len(record.breakages) == len(record.head)
    _, old, new = record.scaled()
    gap = (worse * new).min() - (worse * old).max()
    scatter = max(np.ptp(old), np.ptp(new), record.luck.unknown)
    return strength >= _PLAIN_SUSPICION and bool(gap > 2 * scatter)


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


def _step(measurer: Measurer, good: str, commit: str, indicators: dict[Case, _Indicator]) -> _Step:
    """Which end a commit is like."""
    places, retakes = list[float](), 0
    seen: dict[Case, list[str]] = {case: [] for case in indicators}

    def step(is_bad: bool | None, plain: bool, verdict: str) -> _Step:
        times = " | ".join(", ".join(values) for values in seen.values() if values)
        return _Step(is_bad, plain, f"{times}: {verdict}" if times else verdict)

    while len(places) < _MOST_READINGS:
        try:
            readings, beside = measurer.measure(commit, good, list(indicators))
        except UserError as error:  # it does not build, for one
            return step(None, False, f"skipped ({error})")
        readings = {
            case: readings[case] for case in indicators if case in readings and case in beside
        }
        blurred = [indicators[c].is_blurred(reading, beside[c]) for c, reading in readings.items()]
        if any(blurred) and (retakes := retakes + 1) <= _MOST_RETAKES:
            continue
        for case, reading in readings.items():
            seen[case].append("fails" if reading.status == FAILED else _time(reading.value, case))
        found = [
            indicators[case].place(reading, beside[case]) for case, reading in readings.items()
        ]
        found = [place for place in found if not math.isnan(place)]
        if not found:
            why = next((f" ({r.error})" for r in readings.values() if r.error), "")
            return step(None, False, f"skipped{why}")
        places.append(float(np.median(found)))
        # Disturbances make code slower, hardly ever faster: "bad" needs a second opinion.
        # One far below the good commit's says that the good commit was the one disturbed.
        if any(abs(place) < _PLAINLY_NEAR for place in places) or (
            len(places) > 1 and max(places) < 0
        ):
            return step(False, True, "good")
        if len(places) > 1 and min(places) > 1 - _PLAINLY_NEAR:
            return step(True, True, "bad")
    place = float(np.median(places))
    if _NEAR < place < 1 - _NEAR:
        return step(None, False, "undecided, between good and bad")
    return step(place > _NEAR, False, "probably bad" if place > _NEAR else "probably good")
