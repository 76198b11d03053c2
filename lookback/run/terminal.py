"""What a run says besides its table. Much of it is users' text, which must stay text."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lookback_bench.harness.text import printable
from reports import text

if TYPE_CHECKING:
    from .collector import CommitOutcome

FAILURES_SHOWN = 20  # by name; the rest are counted by cause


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
        "measured": outcome.measured - len(outcome.skips) - outcome.failed,
        "skipped": len(outcome.skips),
        "failed": outcome.failed,
        "already stored (--force measures them again)": total - outcome.measured,
    }
    parts = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return printable(f"{outcome.revision.name}: {parts or 'no cases'}.")
