"""What the gate can say of a case, and the rule that turns a difference into a verdict."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from reports.analysis.history import Track
from reports.analysis.kernels import Explanation
from reports.analysis.scale import Scale
from reports.results.folder import FAILED, OK, SKIPPED
from reports.results.suite import Case
from reports.settings import Acceptance, Policy, Settings
from reports.text import percent, relative_change, short

Word = Literal[
    "slower",
    "failing",
    "accepted",
    "faster",
    "noisy",
    "skipped",
    "still_failing",
    "still_skipped",
    "incomparable",
    "missing",
    "new",
    "same",
]

#: The chance that a whole check, however many cases it has, calls any unchanged one slower.
FALSE_ALARM_RATE = 0.005

_WIDEST_INTERVAL = math.log(10)  # one that spans a factor of ten each way says nothing
_WIDEST_SAME = 0.15  # an interval wider than this, either way, says too little to mean "same"
_SUGGESTIVE_SHARE = 0.6  # of the margin: about two standard errors, too much to call "same"


@dataclass(frozen=True)
class Verdict:
    case: Case
    track: Track
    word: Word
    before: float = math.nan
    after: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)  # of `change`
    note: str = ""
    why: Explanation | None = None  # of a case that is slower or faster, if it has kernels
    difference: "Difference | None" = None  # of a case that was compared

    @property
    def change(self) -> float:
        return relative_change(self.before, self.after)


@dataclass(frozen=True)
class Comparison:
    base: str
    head: str
    verdicts: list[Verdict]
    processes: int = 0  # started to measure; none for stored results
    settings: Settings = field(default_factory=Settings)
    unmeasured: Sequence[str] = ()  # files of the suite whose change neither side ran
    notes: Sequence[str] = ()  # what the runs said

    @property
    def counts(self) -> Counter[Word]:
        return Counter(verdict.word for verdict in self.verdicts)

    @property
    def main_verdicts(self) -> list[Verdict]:
        """Without those on memory, if there are others. It is exact, and always easy to judge."""
        return [v for v in self.verdicts if v.case.unit != "bytes"] or self.verdicts

    @property
    def judged(self) -> int:
        """How many of the main verdicts are firm."""
        firm = ("slower", "failing", "accepted", "faster", "same")
        return sum(verdict.word in firm for verdict in self.main_verdicts)

    @property
    def exit_status(self) -> int:
        """1 for a slowdown or a new failure, and 2 if no case had two values to compare."""
        if self.counts["slower"] or self.counts["failing"]:
            return 1
        return 0 if any(verdict.difference for verdict in self.verdicts) else 2

    @property
    def passed(self) -> bool:
        return self.exit_status == 0


@dataclass(frozen=True)
class Difference:
    """Two levels on a scale, and how far their difference may be off, all cases considered."""

    scale: Scale
    before: float
    after: float
    margin: float

    @property
    def size(self) -> float:
        return self.after - self.before

    def change(self, offset: float = 0.0) -> float:
        return relative_change(self.scale.back(self.before), self.scale.back(self.after + offset))

    def word(self, policy: Policy) -> Word:
        counts = abs(self.change()) >= policy.threshold
        if counts and abs(self.size) > self.margin:
            return "slower" if self.size * policy.worse > 0 else "faster"
        suggestive = counts and abs(self.size) > _SUGGESTIVE_SHARE * self.margin
        vague = self.margin > max(_WIDEST_SAME, policy.threshold) and self.size != 0
        return "noisy" if suggestive or vague else "same"

    def verdict(self, case: Case, track: Track, word: Word, note: str = "") -> Verdict:
        before, after = self.scale.back(self.before), self.scale.back(self.after)
        interval = self.change(-self.margin), self.change(self.margin)
        if self.margin > _WIDEST_INTERVAL and word == "noisy":
            interval = math.nan, math.nan
        return Verdict(case, track, word, before, after, interval, note, difference=self)


def chance_each(cases: Iterable[Case]) -> float:
    """Share the chance of a false alarm among these cases. Counts of bytes hardly raise any."""
    return FALSE_ALARM_RATE / max(sum(case.unit != "bytes" for case in cases), 1)


def less_accepted(
    verdict: Verdict,
    policy: Policy,
    accepted: Sequence[Acceptance],
    jumps: Sequence[Difference],
) -> Verdict:
    """Judge a slower case again, without the `jumps` that it made at the accepted commits."""
    whole = verdict.difference
    assert whole is not None
    reasons = "; ".join(f"{short(one.commit)}: {one.why}" for one in accepted)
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
    if word == "noisy" and rest.size * policy.worse > _SUGGESTIVE_SHARE * margin:
        note = f"perhaps {percent(rest.change())} beyond what is accepted ({reasons})"
        return replace(verdict, word="noisy", note=note)
    return replace(verdict, word="accepted", note=reasons)


def doubting_stale(verdict: Verdict) -> Verdict:
    """For a case whose `check` fails after the timed calls at the head alone. It may look quick."""
    if verdict.word not in ("faster", "same", "noisy"):
        return verdict
    note = "its check now fails after the timed calls, so they may not do the work"
    return Verdict(
        verdict.case, verdict.track, "incomparable", verdict.before, verdict.after, note=note
    )


def word_for_statuses(base: int | None, head: int | None) -> Word | None:
    """The verdict where one side has no value (None: not run). None if there is nothing to say."""
    if head == FAILED:
        return "still_failing" if base == FAILED else "failing"
    if head == OK:
        return None if base == OK else "new"
    if base in (OK, FAILED):
        return "skipped" if head == SKIPPED else "missing"
    return None
