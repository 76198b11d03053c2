"""Run a plan in a worker process, and replace the worker when a case kills or hangs it.

A plan is `{"jobs": [...], "quick": bool, "peers": bool, "kernels": bool}`, and a job names one
case by `module`, `class`, `method` and `index`, with its `timeout`.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from .backend import SweepError
from .format.stored import FLAGS_ROW, TRIED
from .kernels import outlasts

Event = dict[str, Any]

START_TIMEOUT = 300  # seconds
MOST_TRACE_CRASHES = 3  # more than these are the profiler's fault, and each costs a new process


def supervise(suite: Path, plan: dict[str, Any]) -> Iterator[Event]:
    """Yield one "case" event for each job, in order, with "status" events in between.

    "kernels" events follow for the jobs that were timed on a GPU, each with its job's `number`.
    """
    jobs = deque({**job, "number": number} for number, job in enumerate(plan["jobs"]))
    traces: deque[dict[str, Any]] = deque()
    crashes = 0
    with tempfile.TemporaryDirectory(prefix="lookback-") as links:
        # The suite's own folder stays off the path: the project beside it is the working tree's,
        # not the commit being measured.
        Path(links, suite.name).symlink_to(suite.resolve())
        path = os.pathsep.join([links, *filter(None, sys.path)])
        while jobs or (traces and crashes < MOST_TRACE_CRASHES):
            with _Worker({**plan, "jobs": list(jobs), "traces": list(traces)}, path) as worker:
                yield from worker.start()
                while jobs and worker.usable:
                    job = jobs.popleft()
                    case, traced = worker.next_case(job)
                    if traced:
                        traces.append({**job, "time": case["values"][job["method"]]})
                    yield case
                while traces and worker.usable:
                    yield worker.next_kernels(traces.popleft())
                    crashes += not worker.usable


class _Worker:
    def __init__(self, plan: dict[str, Any], path: str) -> None:
        self.usable = True
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in __exit__)
        with tempfile.TemporaryFile("w+") as plan_file:
            json.dump(plan, plan_file)
            plan_file.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-X", "faulthandler", "-m", f"{__package__}.worker"],
                stdin=plan_file,
                stdout=subprocess.PIPE,
                stderr=self._log,
                # A debug build, or another GPU's PTX, must not get into a history.
                env={**os.environ, "PYTHONPATH": path, "LOOKBACK_BUILD": "native"},
            )
        self._log_start = 0
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True).start()

    def __enter__(self) -> "_Worker":
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.wait()
        self._log.close()

    def start(self) -> Iterator[Event]:
        while (event := self._next(START_TIMEOUT))["event"] == "status":
            yield event
        if event["event"] != "ready":
            raise SweepError(event["text"])

    def next_case(self, job: dict[str, Any]) -> tuple[Event, bool]:
        """The case, and whether its kernels are to be recorded."""
        self._log_start = os.fstat(self._log.fileno()).st_size
        case: Event | None = None
        while (event := self._next(job["timeout"]))["event"] == "partial":
            case = event
        self.usable = event["event"] == "done" and not event["last"]
        if case is None:
            case = {"values": {job["method"]: None}, "error": event["text"], "notes": []}
        elif event["event"] != "done":
            case["notes"].append(f"After {job['class']} was measured: {event['text']}")
        case["values"][FLAGS_ROW] = TRIED + case["values"].get(FLAGS_ROW, 0)
        return {**case, "event": "case"}, event.get("traced", False)

    def next_kernels(self, job: dict[str, Any]) -> Event:
        self._log_start = os.fstat(self._log.fileno()).st_size
        event = self._next(job["timeout"])
        if event["event"] != "kernels":
            note = f"No kernels were recorded in {job['class']}: {event['text']}"
            event = {"event": "kernels", "kernels": {}, "notes": [note], "last": True}
        elif outlasts(event["kernels"], job["time"]["samples"]):
            event["notes"].append(
                f"{job['class']} is timed too short: a kernel outlasts the call. Make the "
                "current stream wait for work on other streams."
            )
        self.usable = not event.pop("last")
        return {**event, "number": job["number"]}

    def _read(self, lines: IO[bytes]) -> None:
        with lines:
            for line in lines:
                if line.startswith(b'{"event"') and line.endswith(b"\n"):
                    self._events.put(json.loads(line))
        self._events.put(None)

    def _next(self, timeout: float) -> Event:
        try:
            event = self._events.get(timeout=timeout)
        except queue.Empty:
            return {"event": "fatal", "text": f"timed out after {timeout:g} s"}
        if event is not None:
            return event
        status = self._process.wait()
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        output = os.pread(self._log.fileno(), 2000, self._log_start).decode(errors="replace")
        return {"event": "fatal", "text": f"the process died ({how})\n{output}".strip()}


def main() -> None:
    """For `lookback run`: the suite is the argument, a plan is a line of stdin, events go out."""
    try:
        for plan in map(json.loads, sys.stdin):
            for event in supervise(Path(sys.argv[1]), plan):
                print(json.dumps(event), flush=True)
            print(json.dumps({"event": "end"}), flush=True)
    except SweepError as error:
        print(json.dumps({"event": "fatal", "text": str(error)}), flush=True)
