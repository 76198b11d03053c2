"""What a run says besides its table. Much of it is users' text, which must stay text."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from reports import text

if TYPE_CHECKING:
    from .collector import CommitOutcome

FAILURES_SHOWN = 20  # by name; the rest are counted by cause

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def printable(message: str) -> str:
    """With no control characters. Later lines are indented, so none passes for one of ours."""
    return "\n  ".join(map(text.plain, _COLOUR.sub("", message).split("\n")))


def note_lines(notes: Counter[str]) -> Iterator[str]:
    for note, count in notes.items():
        yield printable(f"{note} ({text.count(count, 'case')})" if count > 1 else note)


def trouble_lines(outcome: "CommitOutcome") -> Iterator[str]:
    yield from note_lines(outcome.notes)
    failures = list(outcome.failures.items())
    for name, cause in failures[:FAILURES_SHOWN]:
        yield printable(f"FAILED {name}: {cause}")
    for cause, count in Counter(cause for _, cause in failures[FAILURES_SHOWN:]).items():
        yield printable(f"FAILED {count:,} more: {cause}")


def count_line(outcome: "CommitOutcome") -> str:
    total = sum(map(len, outcome.selection.values()))
    counts = {
        "measured": outcome.measured - len(outcome.skips) - len(outcome.failures),
        "skipped": len(outcome.skips),
        "failed": len(outcome.failures),
        "already stored (--force measures them again)": total - outcome.measured,
    }
    parts = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return printable(f"{outcome.revision.name}: {parts or 'no cases'}.")
