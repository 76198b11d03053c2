"""Changes grouped as a reader thinks of them: by the cause, or the drift, behind them."""

from collections import defaultdict
from dataclasses import dataclass

from reports.analysis.change import Change, Status, magnitude
from reports.analysis.findings import Findings
from reports.analysis.history import History, Upgrade
from reports.settings import direction_note
from reports.text import count, percent, some

#: The shapes that have no commit of their own, in words.
SPREAD_OUT = {"drift": "A slow drift", "vague": "A faint step somewhere"}

_URGENCY: tuple[Status, ...] = ("open", "accepted", "fixed")
_MOST_UPGRADES = 6


@dataclass(frozen=True)
class Entry:
    """Changes of one kind with one cause, on all machines: the open ones first, then by size."""

    changes: list[Change]
    suspects: list[int]  # the measured commits after `since`, up to and with `until`
    unmeasured: bool  # commits that no machine measured are suspects too
    machines: int  # that saw the changes which have its status
    retired: bool  # none of those cases is measured any longer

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
    def spread_out(self) -> str:
        """What to call it, if no one commit can be named."""
        return SPREAD_OUT.get(self.lead.shape, "")

    @property
    def status(self) -> Status:
        return self.lead.status

    @property
    def fixed_by(self) -> int | None:
        """The commit that fixed the last of its cases, once all are fixed."""
        fixes = [change.fixed_by for change in self.changes if change.fixed_by is not None]
        return max(fixes) if self.status == "fixed" else None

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

    @property
    def headline(self) -> str:
        """For example `40 cases, +3.1% to +12.0%`, of the changes that have the entry's status."""
        alike = [change for change in self.changes if change.status == self.status]
        alike.sort(key=magnitude)
        sizes = dict.fromkeys(percent(alike[i].size) for i in (0, -1))
        cases = len({change.series.case for change in alike})
        machines = f" on {self.machines} machines" if self.machines > 1 else ""
        return f"{count(cases, 'case')}{machines}, {' to '.join(sizes)}"

    def notes(self, history: History) -> list[str]:
        """What else may explain it, or change its reading, in plain sentences."""
        notes = []
        if stale := [history.cases[c.series.case].name for c in self.changes if c.turns_stale]:
            notes.append(
                f"From here the check fails after the timed calls of {some(sorted(set(stale)))}, "
                "so they may not do the work."
            )
        if upgrades := list(map(str, self.upgrades)):
            notes.append(f"It came with new dependencies: {some(upgrades, _MOST_UPGRADES)}.")
        if self.new_card:
            notes.append("The card changed here too, but cards of one model differ by less.")
        cases = (change.series.case for change in self.changes)
        guessed = next((case for case in cases if history.policies[case].guessed), None)
        if guessed is not None:
            notes.append(direction_note(history.cases[guessed], history.policies[guessed]))
        return notes


@dataclass(frozen=True)
class Entries:
    """`open` has the worst first and the retired last. The other lists have the newest first."""

    open: list[Entry]
    unconfirmed: list[Entry]
    accepted: list[Entry]
    fixed: list[Entry]
    faster: list[Entry]


def group_changes(history: History, findings: Findings) -> Entries:
    groups: dict[tuple[str, str, object], list[Change]] = defaultdict(list)

    def urgency(change: Change) -> tuple[int, bool, float]:
        return _URGENCY.index(change.status), change.series in findings.retired, -magnitude(change)

    for change in sorted(findings.changes, key=urgency):
        benchmark = history.cases[change.series.case].benchmark
        cause = benchmark if change.shape in SPREAD_OUT else change.cause
        groups[change.kind, change.shape, cause].append(change)

    entries = Entries([], [], [], [], [])
    found = (_entry(history, findings, changes) for changes in groups.values())
    for entry in sorted(found, key=lambda entry: -entry.until):
        if entry.lead.kind == "improvement":
            entries.faster.append(entry)
        elif entry.status == "open" and entry.lead.shape == "unconfirmed":
            entries.unconfirmed.append(entry)
        else:
            getattr(entries, entry.status).append(entry)
    entries.open.sort(key=lambda entry: urgency(entry.lead))
    return entries


def _entry(history: History, findings: Findings, changes: list[Change]) -> Entry:
    lead = changes[0]
    since, until = lead.cause
    suspects = [n for n in range(since + 1, until + 1) if history.commits[n].in_history]
    known = {history.commits[n].id for n in (since, *suspects)}
    parents = (history.commits[n].parents for n in suspects)
    unmeasured = any(own and known.isdisjoint(own) for own in parents)
    machines = {history.tracks[c.series.track].machine for c in changes if c.status == lead.status}
    return Entry(changes, suspects, unmeasured, len(machines), lead.series in findings.retired)
