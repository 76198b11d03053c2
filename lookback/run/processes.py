"""Processes that end with whoever started them, and the lines of JSON that they exchange."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from reports.errors import UserError

from .installation import last_error

Event = dict[str, Any]


class Guarded:
    """A command under guard.py, in a temporary folder. `lock` is held for as long as it lives."""

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], lock: int | None = None
    ) -> None:
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="lookback-"))
            self._input = Path(folder, "input")
            os.mkfifo(self._input)
            self._log = stack.enter_context(Path(folder, "log").open("w+", errors="replace"))
            guard = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py")), folder]
            self._process = subprocess.Popen(
                [*guard, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env={**env, "TMPDIR": folder},  # so that its temporary files go with ours
                start_new_session=True,
                pass_fds=() if lock is None else (lock,),
            )
            stack.enter_context(self._process)  # leaving it closes the guard's stdin, and waits
            self._plans = self._input.open("w", encoding="ascii")
            stack.callback(self._end_input)
            self.close = stack.pop_all().close

    def _end_input(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._plans.close()

    def events(self, plan: Mapping[str, Any]) -> Iterator[Event]:
        """Send a plan, and yield what the process prints until it says "end"."""
        self.send(plan)
        yield from self.replies()

    def send(self, plan: Mapping[str, Any]) -> None:
        with contextlib.suppress(BrokenPipeError):  # its log says why
            print(json.dumps(plan), file=self._plans, flush=True)

    def replies(self) -> Iterator[Event]:
        """To the oldest plan that has not ended."""
        assert self._process.stdout is not None
        for event in map(json.loads, self._process.stdout):
            if event["event"] == "fatal":
                raise UserError(event["text"])
            if event["event"] == "end":
                return
            yield event
        status, log = self.finish()
        raise UserError(f"the sweep stopped with status {status}: {last_error(log)}")

    def finish(self) -> tuple[int, str]:
        """Wait for the command to end by itself. Gives its status, and all that it printed."""
        assert self._process.stdout is not None
        self._end_input()
        output = self._process.stdout.read().decode(errors="replace")
        status = self._process.wait()
        self._log.seek(0)
        return status, output + self._log.read()


def run_guarded(command: Sequence[str], env: Mapping[str, str]) -> tuple[int, str]:
    with contextlib.closing(Guarded(command, env)) as process:
        return process.finish()


def event_printer() -> Callable[..., None]:
    """For the other end of the pipe. From now on, anything else that is printed goes to stderr."""
    events = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return lambda event, **fields: print(json.dumps({"event": event, **fields}), file=events)
