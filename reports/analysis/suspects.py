"""Narrow the commits that may have caused a change, by what every machine measured.

A machine that skips commits knows only that the cause lies between two that it measured. Where
several machines saw the same change, the cause lies where their ranges overlap. Another case
says nothing of this one, even if it moved at the same time.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from reports.analysis.change import Change, magnitude
from reports.analysis.history import History

_ALIKE_FACTOR = 5  # one cause can cost one machine more than another, but hardly this much more


@dataclass
class _Cause:
    """It lies after the commit `since`, up to and with `until`."""

    since: int
    until: int
    changes: list[Change]

    def overlaps(self, other: "_Cause") -> bool:
        return max(self.since, other.since) < min(self.until, other.until)

    def absorb(self, other: "_Cause") -> None:
        self.since, self.until = max(self.since, other.since), min(self.until, other.until)
        self.changes += other.changes


def narrow(history: History, changes: list[Change]) -> list[Change]:
    """The same changes, with the `cause` that they share, and fixes that other machines saw."""
    by_case: dict[object, list[Change]] = defaultdict(list)
    for change in changes:
        if change.shape in ("step", "unconfirmed"):
            by_case[change.series.case, change.kind].append(change)
    causes = [cause for alike in by_case.values() for cause in _across_machines(alike)]
    fixes = {c: _shared_fix(history, c, cause.changes) for cause in causes for c in cause.changes}
    ranges = {c: (cause.since, cause.until) for cause in causes for c in cause.changes}
    return [replace(c, cause=ranges[c], fixed_by=fixes[c]) if c in ranges else c for c in changes]


def _across_machines(changes: list[Change]) -> list[_Cause]:
    """Group one case's changes. The narrowest range comes first, since it says the most."""
    causes: list[_Cause] = []
    for change in sorted(changes, key=lambda change: change.until - change.since):
        own = _Cause(change.since, change.until, [change])
        unlike = {
            number: _unlikeness(change, cause.changes[0])
            for number, cause in enumerate(causes)
            if cause.overlaps(own)
        }
        if min(unlike.values(), default=math.inf) <= _ALIKE_FACTOR:
            causes[min(unlike, key=unlike.__getitem__)].absorb(own)
        else:
            causes.append(own)
    return causes


def _unlikeness(one: Change, other: Change) -> float:
    small, large = sorted((magnitude(one.size), magnitude(other.size)))
    return 1.0 if small == large else large / small if small else math.inf


def _shared_fix(history: History, change: Change, alike: list[Change]) -> int | None:
    """The earliest fix that any machine saw, unless this one measured on and was still slow."""
    measured = history.column("commit")[change.series.rows]
    measured = measured[history.column("usable")[change.series.rows]]
    slow_until = (
        measured[-1] if change.fixed_by is None else measured[measured < change.fixed_by][-1]
    )
    fixes = (other.fixed_by for other in alike if other.fixed_by is not None)
    return min((fix for fix in fixes if fix > slow_until), default=None)
