"""What the gate can say of a case, and the rule that turns a difference into a verdict."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from reports.analysis.history import Track
from reports.analysis.kernels import Explanation
from reports.analysis.scale import Scale
from reports.results.folder import FAILED, OK, SKIPPED
from reports.results.suite import Case
from reports.settings import Policy
from reports.text import relative_change

Word = Literal[
    "slower",
    "failing",
    "faster",
    "noisy",
    "skipped",
    "still_failing",
    "incomparable",
    "missing",
    "new",
    "same",
]

#: The chance that a whole check, however many cases it has, calls any unchanged one slower.
FALSE_ALARM_RATE = 0.005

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

    @property
    def change(self) -> float:
        return relative_change(self.before, self.after)


@dataclass(frozen=True)
class Comparison:
    base: str
    head: str
    verdicts: list[Verdict]
    processes: int = 0  # started to measure; none for stored results

    @property
    def counts(self) -> Counter[Word]:
        return Counter(verdict.word for verdict in self.verdicts)

    @property
    def passed(self) -> bool:
        return not (self.counts["slower"] or self.counts["failing"])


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
        return Verdict(case, track, word, before, after, interval, note)


def word_for_statuses(base: int | None, head: int | None) -> Word | None:
    """The verdict where one side has no value (None: not run). None if there is nothing to say."""
    if head == FAILED:
        return "still_failing" if base == FAILED else "failing"
    if head == OK:
        return None if base == OK else "new"
    if base in (OK, FAILED):
        return "skipped" if head == SKIPPED else "missing"
    return None
