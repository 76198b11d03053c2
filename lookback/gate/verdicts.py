"""The verdicts of a whole check, and those that only the gate gives."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from reports.analysis.verdicts import SUGGESTIVE_SHARE, Difference, Verdict, Word
from reports.results.folder import FAILED, OK, SKIPPED
from reports.settings import Acceptance, Policy, Settings
from reports.text import percent, short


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
