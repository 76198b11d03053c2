"""Changes grouped as a reader thinks of them: by the cause, or the drift, behind them."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal, get_args

from lookback_bench.harness.record.series import PEAK_MEMORY, WALL_TIME
from reports.analysis.change import Change, magnitude
from reports.analysis.edits import edited_benchmarks
from reports.analysis.findings import Findings
from reports.analysis.history import History, Upgrade
from reports.settings import direction_note
from reports.text import some

#: The list that a change belongs in. A retired one was open when its case last had a value.
State = Literal["open", "unconfirmed", "accepted", "retired", "fixed", "faster"]

#: The shapes that have no commit of their own, in words.
SPREAD_OUT = {"drift": "A slow drift", "vague": "A step somewhere"}

HOST_BOUND = (
    "The host limits this call: in a loop the GPU waits for it, so it costs its wall time, "
    "however quick its kernels are."
)

_MOST_UPGRADES = 6
_WALL_WEIGHT = 0.8  # a wall time that only follows its GPU time should not head their entry
# One copy can raise a peak from next to nothing, and would then outrank any slowdown.
_MOST_PEAK_WEIGHT = math.log(2)


@dataclass(frozen=True, eq=False)
class Entry:
    """Changes in one state with one cause, on all machines. The most pressing comes first."""

    state: State
    changes: list[Change]
    suspects: list[int]  # the measured commits after `since`, up to and with `until`
    unmeasured: bool  # commits that no machine measured are suspects too
    partial: bool  # it is settled, but its cause still slows other cases

    @property
    def lead(self) -> Change:
        return self.changes[0]

    @property
    def since(self) -> int:
        return self.lead.cause[0]

    @property
    def until(self) -> int:
        return self.lead.cause[1]

    @property
    def began(self) -> int:
        """The first commit at which it may have shown."""
        return self.suspects[0] if self.spread_out else self.until

    @property
    def spread_out(self) -> str:
        """What to call it, if no one commit can be named."""
        return SPREAD_OUT.get(self.lead.shape, "")

    @property
    def culprit(self) -> int | None:
        """The commit that surely caused it."""
        alone = len(self.suspects) == 1 and not self.unmeasured
        return self.until if alone and self.lead.shape == "step" else None

    @property
    def fixed_by(self) -> int | None:
        """The commit that fixed the last of its cases."""
        fixes = [change.fixed_by for change in self.changes if change.fixed_by is not None]
        return max(fixes) if self.state == "fixed" else None

    @property
    def tracks(self) -> list[int]:
        return sorted({change.series.track for change in self.changes})

    @property
    def reasons(self) -> list[str]:
        return list(dict.fromkeys(change.reason for change in self.changes if change.reason))

    @property
    def upgrades(self) -> list[Upgrade]:
        return list(dict.fromkeys(one for change in self.changes for one in change.upgrades))

    @property
    def new_card(self) -> bool:
        return all(change.new_card for change in self.changes)

    def by_case(self, history: History) -> list[list[Change]]:
        """Its changes, with the series of one case on one track together and the main one first."""
        cases: dict[tuple[int, int], list[Change]] = defaultdict(list)
        for change in self.changes:
            cases[change.series.track, history.wholes[change.series.case]].append(change)
        return [sorted(own, key=lambda c: not history.is_main(c.series)) for own in cases.values()]

    def notes(self, history: History) -> list[str]:
        """What else may explain it, or change its reading, in plain sentences."""
        notes = ["Other cases of the same cause are still open."] * self.partial
        if stale := [history.cases[c.series.case].name for c in self.changes if c.turns_stale]:
            notes.append(
                f"From here the check fails after the timed calls of {some(sorted(set(stale)))}, "
                "so they may not do the work."
            )
        if upgrades := list(map(str, self.upgrades)):
            notes.append(f"It came with new dependencies: {some(upgrades, _MOST_UPGRADES)}.")
        own = (history.cases[change.series.case] for change in self.changes)
        if edited := edited_benchmarks(history, *self.lead.cause, own):
            notes.append(f"The benchmarks were themselves edited here: {some(edited)}.")
        main = history.main_of(self.lead.series)
        if history.host_bound[main.rows.stop - 1]:
            notes.append(HOST_BOUND)
        if self.new_card:
            notes.append("The card changed here too, but cards of one model differ by less.")
        cases = (change.series.case for change in self.changes)
        guessed = next((case for case in cases if history.policies[case].guessed), None)
        if guessed is not None:
            notes.append(direction_note(history.cases[guessed], history.policies[guessed]))
        return notes


#: Those that still stand have the most pressing first, and the others the newest.
Entries = dict[State, list[Entry]]


def state_of(change: Change, findings: Findings) -> State:
    if change.kind == "improvement":
        return "faster"
    if change.status == "open" and change.series in findings.silent:
        return "retired"
    return (
        "unconfirmed" if (change.status, change.shape) == ("open", "unconfirmed") else change.status
    )


def headed_by(change: Change, state: State) -> float:
    """The size that heads a change: what is left of it, if it stands and is still measured."""
    return change.left if state in ("open", "accepted") else change.size


def rank(history: History, change: Change, state: State) -> tuple[bool, bool, float]:
    """The least is the most pressing. A mere guess at which way is worse comes last."""
    size = headed_by(change, state)
    weight = math.copysign(magnitude(size), size * change.size) if size else 0.0
    if (series := history.cases[change.series.case].series) == WALL_TIME:
        weight *= _WALL_WEIGHT
    elif series == PEAK_MEMORY:
        weight = _MOST_PEAK_WEIGHT * math.tanh(weight / _MOST_PEAK_WEIGHT)
    return history.policies[change.series.case].guessed, change.dip is not None, -weight


def group_changes(history: History, findings: Findings) -> Entries:
    ranked = [(change, state_of(change, findings)) for change in findings.changes]
    ranked.sort(key=lambda pair: rank(history, *pair))
    groups: dict[tuple[State, object], list[Change]] = defaultdict(list)
    spreads: dict[object, list[tuple[int, int]]] = defaultdict(list)
    for change, state in ranked:
        since, until = change.cause
        cause: object = change.cause, change.shape
        if change.shape in SPREAD_OUT:  # the cases of one benchmark, over about the same commits
            kind = change.kind, change.shape, history.cases[change.series.case].main
            span = next((s for s in spreads[kind] if s[0] < until and since < s[1]), change.cause)
            spreads[kind].append(span)
            cause = span, kind
        groups[state, cause].append(change)

    entries: Entries = {state: [] for state in get_args(State)}
    for (state, cause), changes in groups.items():
        since, until = changes[0].cause
        suspects = [n for n in range(since + 1, until + 1) if history.in_history[n]]
        known = {history.commits[n].id for n in (since, *suspects)}
        parents = (history.commits[n].parents for n in suspects)
        unmeasured = any(own and known.isdisjoint(own) for own in parents)
        partial = state in ("accepted", "fixed") and ("open", cause) in groups
        entries[state].append(Entry(state, changes, suspects, unmeasured, partial))
    for state in ("accepted", "fixed", "faster"):
        entries[state].sort(key=lambda entry: -entry.until)
    return entries
