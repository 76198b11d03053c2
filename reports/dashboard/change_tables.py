"""Tables of detected changes, for the index and for a benchmark's page."""

from collections.abc import Sequence
from typing import Literal

from reports.analysis.changes import Change
from reports.dashboard.pages import Link, Pages, Table
from reports.text import percent, quantity

MARKS = {"regression": "worse", "improvement": "better"}

_NOTES = {"step": "", "drift": "drift", "vague": "commit unsure", "unconfirmed": "unconfirmed"}


def change_table(
    pages: Pages, changes: Sequence[Change], first: Literal["Benchmark", "Commit"]
) -> Table:
    history = pages.history
    name_tracks = first == "Benchmark" and len(history.tracks) > 1
    table = Table([first, "Parameters", "Machine", "Note", "Before", "After", "Change"], 4)
    for change in changes:
        case = history.cases[change.series.case]
        notes = [_NOTES[change.shape], "undone since" if change.status == "fixed" else ""]
        cells: list[str | Link] = [
            pages.commit_links[change.commit]
            if first == "Commit"
            else pages.benchmark_links[case.benchmark],
            case.params,
            history.tracks[change.series.track].name if name_tracks else "",
            ", ".join(filter(None, notes)),
            quantity(change.before, case.unit),
            quantity(change.after, case.unit),
            percent(change.size),
        ]
        table.rows.append((MARKS[change.kind], cells))
    return table.without_empty_columns()
