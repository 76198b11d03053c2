"""What each commit did, or may have done, by the entries that name it."""

from dataclasses import dataclass, field

import numpy as np

from reports.analysis.coverage import judged_rows, statuses_of
from reports.analysis.entries import Entries, Entry
from reports.analysis.history import History
from reports.results.folder import FAILED, OK
from reports.text import count


@dataclass
class Blame:
    caused: list[Entry] = field(default_factory=list)
    suspected: list[Entry] = field(default_factory=list)
    improved: list[Entry] = field(default_factory=list)  # surely or perhaps
    judged: int = 0  # cases
    broken: int = 0  # cases that fail here, and passed at their machine's commit before

    def counts(self, history: History, track: int | None = None) -> tuple[int, int, int]:
        """The cases that it made worse, that it may have, and that it surely made better."""
        better = [entry for entry in self.improved if entry.culprit is not None]
        worse, perhaps, gains = (
            history.cases_of(
                c.series for entry in some for c in entry.changes if track in (None, c.series.track)
            )
            for some in (self.caused, self.suspected, better)
        )
        return len(worse), len(perhaps - worse), len(gains)

    def sentence(self, history: History) -> str:
        worse, perhaps, _ = self.counts(history)
        if worse:
            words = f"This commit caused a regression in {count(worse, 'case')}"
            words += f", and may have caused one in {perhaps:,} more" * bool(perhaps)
        elif perhaps:
            words = f"This commit may have caused a regression in {count(perhaps, 'case')}"
        elif self.judged:
            words = f"This commit slowed nothing in the {count(self.judged, 'case')} judged"
        else:
            words = "There is too little history to say what this commit did"
        began = f"; {count(self.broken, 'case')} began to fail here" if self.broken else ""
        return f"{words}{began}."


def blame_commits(history: History, entries: Entries) -> list[Blame]:
    """One for each commit. A drift is laid on none."""
    blames = [Blame() for _ in history.commits]
    for state, some in entries.items():
        for entry in (entry for entry in some if entry.lead.shape != "drift"):
            for blame in (blames[commit] for commit in entry.suspects):
                worse = blame.suspected if entry.culprit is None else blame.caused
                (blame.improved if state == "faster" else worse).append(entry)

    judged, broken = np.zeros((2, len(history.points)), bool)
    for series in history.series:
        judged[judged_rows(history, series)] = history.is_main(series)
        own = statuses_of(history, series)
        broken[series.rows][1:] = (own[1:] == FAILED) & (own[:-1] == OK)
    counts = (history.cases_by_commit(rows).tolist() for rows in (judged, broken))
    for blame, *own_counts in zip(blames, *counts, strict=True):
        blame.judged, blame.broken = own_counts
    return blames
