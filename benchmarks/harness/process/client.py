"""The other end of a measuring process."""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from ..errors import SweepError
from .events import End, Event, Fatal, read_event


def supervisor_command(harness: str, suite: Path) -> list[str]:
    """`harness` is the name under which the suite imports it."""
    code = f"from {harness}.process.supervisor import main; main()"
    return [sys.executable, "-P", "-c", code, str(suite)]


class Client:
    """Any number of plans may be sent ahead. They are answered in order."""

    def __init__(self, plans: IO[str], lines: Iterable[Any], how_ended: Callable[[], str]) -> None:
        self._plans, self._lines, self._how_ended = plans, lines, how_ended
        self._unanswered = 0

    def send(self, plan: Any) -> None:
        """A dataclass."""
        self._unanswered += 1
        self.write(plan)

    def write(self, data: Any) -> None:
        """A dataclass that gets no `End` of its own, such as the answer to a `Turn`."""
        with contextlib.suppress(BrokenPipeError):  # reading says why
            print(json.dumps(dataclasses.asdict(data)), file=self._plans, flush=True)

    def run(self, plan: Any) -> Iterator[Event]:
        """Its events, after those of any plans that were sent ahead."""
        self.send(plan)
        for event in map(read_event, self._lines):
            if isinstance(event, Fatal):
                raise SweepError(event.text)
            if isinstance(event, End):
                self._unanswered -= 1
                if not self._unanswered:
                    return
            else:
                yield event
        raise SweepError(f"the sweep stopped with {self._how_ended()}")
