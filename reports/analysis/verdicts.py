"""What can be said of a case at two commits, and how a difference becomes a verdict."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from reports.analysis.explanation import Explanation
from reports.analysis.history import Track
from reports.analysis.scale import Scale
from reports.results.suite import Case
from reports.settings import Policy
from reports.text import relative_change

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
    "deleted",
    "new",
    "same",
]

#: The chance that a whole check, however many cases it has, calls any unchanged one slower.
FALSE_ALARM_RATE = 0.005

ROUNDING = 1e-10  # a change of just the threshold counts, whichever way its last digit fell
WIDEST_INTERVAL = math.log(10)  # one that spans a factor of ten each way says nothing
_WIDEST_SAME = 0.15  # an interval wider than this, either way, says too little to mean "same"
SUGGESTIVE_SHARE = 0.6  # of the margin: about two standard errors, too much to call "same"


@dataclass(frozen=True)
class Verdict:
    case: Case
    track: Track
    word: Word
    before: float = math.nan
    after: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)  # of `change`
    note: str = ""
    why: Explanation | None = None  # of a case that is slower or faster, if its calls were recorded
    difference: "Difference | None" = None  # of a case that was compared
    #: It is not firmly slower, yet reads twice as bad or worse and does not often stray as far.
    uncleared: bool = False

    @property
    def change(self) -> float:
        return relative_change(self.before, self.after)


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

    def word(self, policy: Policy, widest_same: float = _WIDEST_SAME) -> Word:
        counts = abs(self.change()) >= policy.threshold - ROUNDING
        if counts and abs(self.size) > self.margin:
            return "slower" if self.size * policy.worse > 0 else "faster"
        suggestive = counts and abs(self.size) > SUGGESTIVE_SHARE * self.margin
        vague = self.margin > max(widest_same, policy.threshold) and self.size != 0
        return "noisy" if suggestive or vague else "same"

    def verdict(self, case: Case, track: Track, word: Word, note: str = "") -> Verdict:
        before, after = self.scale.back(self.before), self.scale.back(self.after)
        interval = self.change(-self.margin), self.change(self.margin)
        if self.margin > WIDEST_INTERVAL and word == "noisy":
            interval = math.nan, math.nan
        return Verdict(case, track, word, before, after, interval, note, difference=self)


def is_grave(change: float, policy: Policy) -> bool:
    """Twice as bad or worse: such a reading must be cleared, not merely doubted."""
    twice = change >= 1 if policy.worse > 0 else change <= -0.5
    return twice and abs(change) >= policy.threshold


def chance_each(cases: Iterable[Case]) -> float:
    """Share the chance of a false alarm among these cases. Counts of bytes hardly raise any."""
    return FALSE_ALARM_RATE / max(sum(case.unit != "bytes" for case in cases), 1)


def doubting_stale(verdict: Verdict) -> Verdict:
    """For a case whose `check` fails after the timed calls at the head alone. It may look quick."""
    if verdict.word not in ("faster", "same", "noisy"):
        return verdict
    note = "its check now fails after the timed calls, so they may not do the work"
    return Verdict(
        verdict.case, verdict.track, "incomparable", verdict.before, verdict.after, note=note
    )
