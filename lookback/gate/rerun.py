"""Judge two commits by measuring them side by side, each time in fresh processes.

One round over all cases only picks suspects. The verdict on a suspect rests on further rounds
alone, since the round that singled it out is biased against it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from lookback.gate.readings import FEWEST_PAIRS, Reading, Readings, error_of, level_of, status_of
from lookback.gate.verdicts import word_for_statuses
from lookback_bench.harness.record.series import FIRST_CALL
from reports.analysis.breaks import clock_change
from reports.analysis.explanation import explain
from reports.analysis.history import Track
from reports.analysis.kernels import typical
from reports.analysis.noise import critical_t
from reports.analysis.scale import Scale
from reports.analysis.verdicts import Difference, Verdict, Word, chance_each, is_grave
from reports.results.folder import FAILED, OK, SKIPPED, STATUS_NAMES
from reports.results.suite import Case
from reports.settings import Policy

MOST_RERUNS = 12
FIRST_CALL_SECONDS = 0.25  # by which a first call must grow, besides its threshold

_LOOKS = 4 * (MOST_RERUNS - FEWEST_PAIRS + 1)  # a round's tests overlap, and count as four
_RERUNS_AGAINST_LUCK = 6  # two even speeds fall the same way in four rounds once in 256 checks
_SUSPECT_SHARE = 0.7  # of the threshold: a few readings may understate a change that counts
_SUSPECT_LOSS, _SUSPECT_GAIN = 1.5, 3  # deviations; a missed gain costs less, and reruns take time
_HOPELESS_MARGIN = 1.5  # times the change: more than luck in the remaining rounds can make up

Round = tuple[dict[Case, Reading], dict[Case, Reading]]


class Measurer(Protocol):
    track: Track

    def measure(
        self, first: str, second: str, cases: Sequence[Case] | None, kernels: bool = False
    ) -> Round:
        """Measure these cases, or all that were selected, at two commits, in fresh processes."""

    def policy(self, case: Case) -> Policy: ...


class Unfinished(KeyboardInterrupt):
    """Carries what was decided, and the rest as too noisy to say."""

    def __init__(self, verdicts: list[Verdict]) -> None:
        self.verdicts = verdicts


def compare_by_running(
    measurer: Measurer, base: str, head: str, cases: list[Case] | None = None
) -> list[Verdict]:
    records = screen(measurer, base, head, cases)
    chance = chance_each(records)
    verdicts = {
        case: _unconfirmed(measurer, case, found, chance) for case, found in records.items()
    }
    suspects = {
        case: record
        for case, record in records.items()
        if suspicion(case, record, measurer.policy(case))
        or verdicts[case].word == "noisy"
        or record.is_restless
    }
    for case in suspects:
        verdicts[case] = replace(verdicts[case], word="noisy", note="not decided in time")
    try:
        confirm(measurer, base, head, suspects, verdicts)
    except KeyboardInterrupt:
        raise Unfinished(_notable(verdicts)) from None
    return _notable(verdicts)


def _notable(verdicts: dict[Case, Verdict]) -> list[Verdict]:
    return [v for v in verdicts.values() if v.case.series != FIRST_CALL or v.word == "slower"]


def screen(
    measurer: Measurer, base: str, head: str, cases: list[Case] | None = None
) -> dict[Case, Readings]:
    records: dict[Case, Readings] = defaultdict(Readings)
    _round(measurer, base, head, cases, records, 0)
    return dict(records)


def suspicion(case: Case, record: Readings, policy: Policy) -> float:
    """How plainly it changed, in deviations: plus for worse, zero if that is not worth a rerun."""
    if case.series == FIRST_CALL:
        # Either way, since one commit may have found in a cache what the other had to compile.
        old, new = level_of(record.base), level_of(record.head)
        longer = _starts_slower(min(old, new), max(old, new), policy, _SUSPECT_SHARE)
        return math.copysign(longer, new - old)
    if record.breakages:
        return math.inf
    if not record.pairs:
        return 0.0
    noise, least = record.likely_noise, _SUSPECT_SHARE * math.log1p(policy.threshold)
    least = max(least, record.bias)
    harm, gain = record.harm(policy.worse), record.harm(-policy.worse)
    if harm > max(least, _SUSPECT_LOSS * noise):
        return harm / noise
    return -gain / noise if gain > max(least, _SUSPECT_GAIN * noise) else 0.0


def confirm(
    measurer: Measurer,
    base: str,
    head: str,
    suspects: dict[Case, Readings],
    verdicts: dict[Case, Verdict],
) -> dict[Case, Verdict]:
    """Rerun each suspect until it is confirmed, cleared, or plainly too noisy to say.

    Each goes into `verdicts` as it is decided.
    """
    fresh: dict[Case, Readings] = defaultdict(Readings)
    chance, waiting = chance_each(suspects) / _LOOKS, list(suspects)
    for rounds in range(1, MOST_RERUNS + 1):
        if not waiting:
            break
        _round(measurer, base, head, waiting, fresh, rounds)
        found = {c: _review(measurer, c, suspects[c], fresh[c], rounds, chance) for c in waiting}
        verdicts |= {case: verdict for case, verdict in found.items() if verdict}
        # A slower case has failed. Its other series get no rounds of their own.
        slower = {v.case.whole for v in verdicts.values() if v.word == "slower"}
        waiting = [case for case in waiting if not found[case]]
        for case in [case for case in waiting if case.whole in slower and rounds > FEWEST_PAIRS]:
            verdicts[case] = _unconfirmed(measurer, case, suspects[case] + fresh[case], chance)
            waiting.remove(case)
    return verdicts


def _round(
    measurer: Measurer,
    base: str,
    head: str,
    cases: list[Case] | None,
    into: dict[Case, Readings],
    number: int,
) -> None:
    # Kernels are recorded once, in the first round that can end in a firm verdict.
    kernels = number == FEWEST_PAIRS
    # The order alternates, so that a machine that warms up or slows down treats both alike.
    if number % 2:
        old, new = measurer.measure(base, head, cases, kernels)
    else:
        new, old = measurer.measure(head, base, cases, kernels)
    for case, reading in old.items():
        into[case].base.append(reading)
    for case, reading in new.items():
        into[case].head.append(reading)


def _review(
    measurer: Measurer, case: Case, earlier: Readings, fresh: Readings, rounds: int, chance: float
) -> Verdict | None:
    """The verdict after this many reruns, or None to go on."""
    policy, every = measurer.policy(case), earlier + fresh
    if case.series == FIRST_CALL:
        return _review_first_call(measurer, case, fresh, rounds)
    broken = every.breakages
    # A call that works in place may pass its check after an odd number of calls only.
    needed = FEWEST_PAIRS + 1 if any(reading.doubt for reading in broken) else 2
    if len(broken) >= needed and fresh.breakages:
        word, note = _breakage(case, broken[-1])
        return Verdict(case, measurer.track, word, level_of(every.base), note=note)
    if broken and rounds < FEWEST_PAIRS:
        return None
    if not fresh.pairs:
        return _unconfirmed(measurer, case, every, chance) if rounds >= FEWEST_PAIRS else None

    least = max(_SUSPECT_SHARE * math.log1p(policy.threshold), every.bias)
    records = [every, fresh] if rounds > 1 else [every]
    ways = [1, -1] if suspicion(case, every, policy) < 0 else [1]
    is_cleared = all(any(r.harm(way * policy.worse) <= least for r in records) for way in ways)
    if is_cleared or (rounds > 1 and not any(suspicion(case, r, policy) for r in records)):
        verdict = _unconfirmed(measurer, case, every, chance)
        return verdict if verdict.word == "same" or rounds >= FEWEST_PAIRS else None
    if rounds < FEWEST_PAIRS:
        return None

    last = rounds == MOST_RERUNS
    difference = fresh.clearest_difference(earlier, chance)
    if difference is None:
        return _unconfirmed(measurer, case, every, chance) if last else None
    word = difference.word(policy)
    may_be_luck = fresh.luck.unknown or fresh.may_be_launch_luck(difference)
    is_early = rounds < _RERUNS_AGAINST_LUCK and may_be_luck
    if word in ("slower", "faster") and every.best_agree(difference, policy.worse) and not is_early:
        return _explained(difference.verdict(case, measurer.track, word), fresh)
    # From here to the last round the margin shrinks by about this much, luck aside.
    shrinks = critical_t(2 * MOST_RERUNS - 2, chance) / critical_t(2 * rounds - 2, chance)
    final_margin = difference.margin * shrinks * math.sqrt(rounds / MOST_RERUNS)
    hopeless = final_margin > _HOPELESS_MARGIN * abs(difference.size)
    if last or (hopeless and rounds > FEWEST_PAIRS + 1):
        return _unconfirmed(measurer, case, every, chance)
    return None


def _explained(verdict: Verdict, fresh: Readings) -> Verdict:
    old, new = (typical([r.kernels for r in s if r.kernels]) for s in (fresh.base, fresh.head))
    levels, clock = (verdict.before, verdict.after), fresh.pairs[-1][1].clock
    return replace(verdict, why=explain(verdict.case, old, new, *levels, clock))


def _breakage(case: Case, reading: Reading) -> tuple[Word, str]:
    if reading.status == SKIPPED and not case.beside:
        return "skipped", reading.error
    if reading.status == FAILED or reading.doubt:
        return "failing", reading.error or reading.doubt
    return "failing", f"it is now {'NaN' if reading.status == SKIPPED else 'infinite'}"


def _starts_slower(old: float, new: float, policy: Policy, share: float = 1) -> bool:
    return new - old >= share * max(FIRST_CALL_SECONDS, policy.threshold * old)


def _review_first_call(
    measurer: Measurer, case: Case, fresh: Readings, rounds: int
) -> Verdict | None:
    """Each commit has run before, so both meet full caches. A hiccup only ever adds."""
    old, new = (min((p[side].value for p in fresh.pairs), default=math.nan) for side in (0, 1))
    if not _starts_slower(old, new, measurer.policy(case)):
        return Verdict(case, measurer.track, "same", old, new)
    if rounds < FEWEST_PAIRS:
        return None
    _, before, after = fresh.scaled()
    margin = float(max(before.max() - before.min(), after.max() - after.min()))
    difference = Difference(Scale(None), math.log(old), math.log(new), margin)
    return _explained(difference.verdict(case, measurer.track, "slower"), fresh)


def _unconfirmed(measurer: Measurer, case: Case, record: Readings, chance: float) -> Verdict:
    """No confirmed change: these readings chose the case, or were too few."""
    if case.series == FIRST_CALL:
        return Verdict(case, measurer.track, "same")
    if not record.pairs:
        return _without_values(measurer.track, case, record)
    policy, difference = measurer.policy(case), record.rough_difference(chance)
    is_same = difference.word(policy) == "same"
    verdict = difference.verdict(case, measurer.track, "same" if is_same else "noisy")
    both = record.base + record.head
    if failures := sum(reading.status != OK for reading in both):
        note = f"had no value in {failures} of {len(both)} processes"
        verdict = replace(
            verdict, word="noisy", note=": ".join(filter(None, [note, error_of(both)]))
        )
    return replace(verdict, uncleared=not is_same and is_grave(verdict.change, policy))


def _without_values(track: Track, case: Case, record: Readings) -> Verdict:
    base, head = status_of(record.base), status_of(record.head)
    word, levels = word_for_statuses(base, head), (level_of(record.base), level_of(record.head))
    if word is None and head == OK:
        old, new = record.base[-1].clock, record.head[-1].clock
        note = clock_change(old, new) if old != new else "infinite value"
        return Verdict(case, track, "incomparable", *levels, note=note)
    if base == OK and record.head and record.head[-1].absent:
        return Verdict(case, track, "deleted", levels[0])
    if word == "new":
        what = "not run" if base is None else STATUS_NAMES[base]
        note = ": ".join(filter(None, [f"{what} at the base commit", error_of(record.base)]))
        return Verdict(case, track, word, after=levels[1], note=note)
    # A failure that reruns did not repeat is not firm either.
    word = "noisy" if word in ("failing", "skipped") else word or "still_skipped"
    return Verdict(case, track, word, note=error_of(record.head) or error_of(record.base))
