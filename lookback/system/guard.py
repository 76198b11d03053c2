"""`guard.py FOLDER COMMAND...`: run a command that must not outlive whoever started it.

A script that needs only the standard library. Start it in a session of its own, with a pipe for
stdin. The pipe closes however the parent ends, SIGKILL included, and the guard then ends the whole
session and removes FOLDER. The command runs in FOLDER, and reads the file `input` there.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

PATIENCE = 60  # seconds; a process that is stuck in the GPU driver cannot be killed


def main(folder: str, *command: str) -> None:
    with open(os.path.join(folder, "input")) as stdin:
        child = subprocess.Popen(command, stdin=stdin, cwd=folder)
    abandoned = threading.Event()

    def watch() -> None:
        os.read(0, 1)
        abandoned.set()
        child.kill()

    threading.Thread(target=watch, daemon=True).start()
    status = child.wait()
    # By session, since asv gives each of its processes a group of its own. Waiting for them
    # keeps the GPU's lock, which this process shares, held until the GPU is really free.
    deadline = time.monotonic() + PATIENCE
    while (others := list(_rest_of_session())) and time.monotonic() < deadline:
        for pid in others:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)
    # A command that wrote to a dead parent has failed by itself, perhaps a moment earlier.
    if abandoned.wait(0.1 if status else 0):
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)  # all that can be done where there is no /proc
    sys.exit(status if status >= 0 else 128 - status)


def _rest_of_session() -> Iterator[int]:
    own = os.getpid()
    for pid in map(int, filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ())):
        with contextlib.suppress(OSError):
            if pid != own and os.getsid(pid) == own:
                with open(f"/proc/{pid}/stat", "rb") as stat:
                    is_zombie = stat.read().rpartition(b") ")[2].startswith(b"Z")
                if not is_zombie:
                    yield pid


if __name__ == "__main__":
    main(*sys.argv[1:])
