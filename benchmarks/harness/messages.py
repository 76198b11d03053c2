"""Errors and warnings from the code being measured, as text."""

import contextlib
import logging
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .text import printable

MOST_WARNINGS = 5  # for one case
LONGEST_WARNING = 400  # characters


def describe(error: BaseException) -> str:
    """The error and the innermost line outside the harness, which is where to look."""
    text = "".join(traceback.format_exception_only(error)).strip()
    harness = Path(__file__).parent
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if not Path(frame.filename).is_relative_to(harness)]
    outside = [frame for frame in outside if "_lookback_hooks" not in frame.filename]
    if not outside:
        return text
    return f"{text} ({Path(outside[-1].filename).name}, line {outside[-1].lineno})"


@contextlib.contextmanager
def noting_warnings(owner: str, notes: list[str]) -> Iterator[None]:
    """Add what is warned of, or logged as a warning. Dynamo only logs that it has given up."""
    seen: set[str] = set()

    def note(text: str, file: str, line: int) -> None:
        text = " ".join(printable(text).split())[:LONGEST_WARNING]
        if len(seen) < MOST_WARNINGS and text not in seen:
            seen.add(text)
            notes.append(f"{owner} warns: {text} ({Path(file).name}, line {line})")

    def show(message: object, category: type, file: str, line: int, *rest: object) -> None:
        note(f"{category.__name__}: {message}", file, line)

    # Not a handler, which the loggers that do not propagate would miss.
    def make_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = usual_record(*args, **kwargs)
        if (record.levelno or 0) >= logging.WARNING:
            with contextlib.suppress(Exception):  # logging reports a bad format itself
                note(record.getMessage(), record.pathname, record.lineno)
        return record

    # Not catch_warnings, which would undo the filters that a module sets as it is imported.
    usual_show, usual_record = warnings.showwarning, logging.getLogRecordFactory()
    warnings.showwarning = show  # type: ignore[assignment]
    logging.setLogRecordFactory(make_record)
    try:
        yield
    finally:
        warnings.showwarning = usual_show
        logging.setLogRecordFactory(usual_record)
