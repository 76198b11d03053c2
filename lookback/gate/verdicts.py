"""The verdicts of a whole check, and those that only the gate gives."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from lookback_bench.harness.record.flags import Flag
from reports.analysis.explanation import Explanation, foremost
from reports.analysis.touched import Diff
from reports.analysis.verdicts import SUGGESTIVE_SHARE, Difference, Verdict, Word
from reports.results.folder import FAILED, OK, SKIPPED
from reports.settings import Acceptance, Policy, Settings
from reports.text import count, percent, short, some

#: A case that newly has one of these flags fails, since its time can no longer be believed.
DOUBTS = {
    Flag.STALE: "its check now fails after the timed calls",
    Flag.IMPOSSIBLE: "it is now quicker than the hardware allows for its bytes or flops",
}

_FIRM: tuple[Word, ...] = ("slower", "failing", "accepted", "faster", "same")
_DECISIVE: tuple[Word, ...] = ("failing", "slower", "accepted")
# These have no value at the base commit, so nothing about them can have got worse.
_NOTHING_TO_LOSE: tuple[Word, ...] = ("new", "still_failing", "still_skipped", "deleted")


@dataclass(frozen=True)
class CaseVerdict:
    """Those of one case's series, the main one first."""

    series: list[Verdict]

    @cached_property
    def lead(self) -> Verdict:
        """The one that speaks for the case."""
        main = self.series[0]
        decisive = (v for word in _DECISIVE for v in self.series if v.word == word)
        doubtful = (v for v in self.series if v.uncleared or _may_be_worse(v))
        changed = (v for v in self.series if v.word == "faster" and main.word == "same")
        # A time that changed its clock leaves the verdict to the wall time.
        firm = (v for v in self.series if v.word in _FIRM and _stands_in(v, main))
        groups = decisive, doubtful, changed, firm
        return next((verdict for group in groups for verdict in group), main)

    @property
    def shown(self) -> list[Verdict]:
        """The lead, and whatever else is worth a row."""
        quiet = ("same", *_NOTHING_TO_LOSE, "missing", "skipped")
        return [v for v in self.series if v is self.lead or v.word not in quiet]

    @property
    def why(self) -> Explanation | None:
        """That of the time which moved furthest, among the series that agree with the lead."""
        return foremost(v.why for v in self.series if v.why and v.word == self.lead.word)

    @property
    def is_judged(self) -> bool:
        return self.lead.word in _FIRM


def _may_be_worse(verdict: Verdict) -> bool:
    """A series beside the main one that is merely vague does not speak for its case."""
    series = verdict.case.series
    reads_worse = bool(series and verdict.case.beside and verdict.change > series.least_threshold)
    return verdict.word == "noisy" and (reads_worse or not verdict.difference)


def _stands_in(verdict: Verdict, main: Verdict) -> bool:
    is_time = verdict.case.series is not None and bool(verdict.case.series.clock)
    return is_time and main.word in ("noisy", "incomparable")


@dataclass(frozen=True)
class Comparison:
    base: str
    head: str
    verdicts: list[Verdict]  # of each series
    processes: int = 0  # started to measure; none for stored results
    settings: Settings = field(default_factory=Settings)
    edited: Sequence[str] = ()  # files of the suite in which the commits differ
    unmeasured: Sequence[str] = ()  # of those, the ones whose change neither side ran
    notes: Sequence[str] = ()  # what the runs said
    gaps: Sequence[str] = ()  # whole sets of results that are not there, with what to do

    @cached_property
    def cases(self) -> list[CaseVerdict]:
        grouped: dict[object, list[Verdict]] = {}
        for verdict in sorted(self.verdicts, key=lambda verdict: bool(verdict.case.beside)):
            grouped.setdefault((verdict.track, verdict.case.whole), []).append(verdict)
        return list(map(CaseVerdict, grouped.values()))

    @property
    def counts(self) -> Counter[Word]:
        return Counter(case.lead.word for case in self.cases)

    @cached_property
    def at_stake(self) -> list[CaseVerdict]:
        """Without those on memory, if there are others. It is exact, and always easy to judge."""
        cases = [case for case in self.cases if case.lead.word not in _NOTHING_TO_LOSE]
        return [case for case in cases if not case.series[0].case.is_exact] or cases

    @property
    def judged(self) -> int:
        return sum(case.is_judged for case in self.at_stake)

    @property
    def obstacles(self) -> list[str]:
        """Why it cannot pass, though nothing may have failed. Each says what to do."""
        found, advice = list(self.gaps), "Add --run to measure both commits now"
        if self.processes:
            advice = "Run it again on a quieter machine"
        if grave := [v.case.name for v in self.verdicts if v.uncleared]:
            found.append(f"Twice as bad or worse, and not cleared: {some(grave)}. {advice}.")
        if not self.at_stake:
            found.append("No case has a value at both commits. Choose others with --bench.")
        elif 2 * self.judged < len(self.at_stake):
            found.append(
                f"Only {self.judged:,} of {count(len(self.at_stake), 'case')} could be judged. "
                f"{advice}, or choose those that can be with --bench."
            )
        return found

    @property
    def exit_status(self) -> int:
        """1 if a case is worse, and 2 if that cannot be ruled out."""
        counts = self.counts
        # In stored results, another machine or other options may have caused a skip.
        if counts["slower"] or counts["failing"] or (self.processes and counts["skipped"]):
            return 1
        return 2 if self.obstacles else 0

    @property
    def passed(self) -> bool:
        return self.exit_status == 0


def with_edits(verdicts: list[Verdict], repo: Path | None, base: str, head: str) -> list[Verdict]:
    """Their explanations then say which lines were edited. The head may be the working tree."""
    diff = Diff(repo, base, None if head.endswith("-dirty") else head) if repo else None
    return [replace(v, why=v.why.with_diff(diff)) if v.why else v for v in verdicts]


def reasons_of(accepted: Sequence[Acceptance]) -> str:
    return "; ".join(f"{short(one.commit)}: {one.why}" for one in accepted)


def less_accepted(
    verdict: Verdict,
    policy: Policy,
    accepted: Sequence[Acceptance],
    jumps: Sequence[Difference],
) -> Verdict:
    """Judge a slower case again, without the `jumps` that it made at the accepted commits."""
    whole = verdict.difference
    assert whole is not None
    reasons = reasons_of(accepted)
    allowed = [jump for jump in jumps if jump.size * policy.worse > 0]
    levels = (
        whole.scale.forward(np.array([j.scale.back(j.before), j.scale.back(j.after)]))
        for j in allowed
    )
    before = whole.before + sum(float(after - before) for before, after in levels)
    margin = math.hypot(whole.margin, *(jump.margin for jump in allowed))
    rest = replace(whole, before=before, margin=margin)
    word = rest.word(policy)
    if word == "slower":
        return replace(
            verdict, note=f"{percent(rest.change())} beyond what is accepted ({reasons})"
        )
    if word == "noisy" and rest.size * policy.worse > SUGGESTIVE_SHARE * margin:
        note = f"perhaps {percent(rest.change())} beyond what is accepted ({reasons})"
        return replace(verdict, word="noisy", note=note)
    return replace(verdict, word="accepted", note=reasons)


def word_for_statuses(base: int | None, head: int | None) -> Word | None:
    """The verdict where one side has no value (None: not run). None if there is nothing to say."""
    if head == FAILED:
        return "still_failing" if base == FAILED else "failing"
    if head == OK:
        return None if base == OK else "new"
    if base in (OK, FAILED):
        return "skipped" if head == SKIPPED else "missing"
    return None
