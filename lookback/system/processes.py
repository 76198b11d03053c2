"""Processes that end with whoever started them."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from lookback_bench.harness.process.client import Client

from .installation import last_error


class Guarded:
    """A command under guard.py, in a temporary folder. `lock` is held for as long as it lives."""

    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], lock: int | None = None
    ) -> None:
        self.command, self.env = command, env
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
            self.client = Client(self._plans, self._process.stdout or (), self._how_ended)
            self.close = stack.pop_all().close

    def _end_input(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._plans.close()

    def _how_ended(self) -> str:
        status, log = self.finish()
        return f"status {status}: {last_error(log)}"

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
