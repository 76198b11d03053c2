"""All that the run asks of Dask: who is there, start a job on one worker, and what it said."""

import contextlib
import json
import operator
import os
import queue
import sysconfig
import uuid
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cloudpickle

from lookback_bench.harness.errors import UserError

from . import task

Event = dict[str, Any]


@dataclass(frozen=True)
class WorkerHost:
    """Where a worker runs."""

    python: str
    name: str
    visible: str | None  # its CUDA_VISIBLE_DEVICES


class Scheduler:
    def __init__(self, client: Any, archive: bytes) -> None:
        cloudpickle.register_pickle_by_value(task)
        # As data, or else the scheduler and the workers would import their own Lookback's.
        self._function = cloudpickle.dumps(task.run_job)
        self._client, self._archive = client, archive
        self._sent: dict[str, tuple[Any, Any]] = {}  # futures of those two, by worker
        self._jobs: dict[str, tuple[str, Any]] = {}  # the worker and the future, by key
        self._inbox: queue.SimpleQueue[tuple[float, list[str]]] = queue.SimpleQueue()
        client.subscribe_topic(task.TOPIC, self._inbox.put)

    def workers(self) -> set[str]:
        with self._connected():
            return set(self._client.nthreads())

    def host_of(self, worker: str) -> WorkerHost | None:
        """None if it does not answer, as when it is starting or dying."""
        from distributed.comm import get_address_host

        calls = [(sysconfig.get_python_version,), (os.getenv, "CUDA_VISIBLE_DEVICES")]
        with self._connected():
            found = [self._client.run(*call, workers=[worker], on_error="ignore") for call in calls]
        if not all(found):
            return None
        return WorkerHost(found[0][worker], get_address_host(worker), found[1][worker])

    def start(self, worker: str, job: dict[str, Any], *archives: bytes) -> None:
        key = f"lookback-{uuid.uuid4().hex}"
        # Pinned: the client must know the hardware to say which cases are missing.
        where = {"workers": [worker], "allow_other_workers": False, "pure": False}
        with self._connected(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            submit = self._client.submit
            if worker not in self._sent:
                function = submit(cloudpickle.loads, self._function, **where)
                self._sent[worker] = function, submit(bytes, self._archive, **where)
            function, project = self._sent[worker]
            call = (function, json.dumps({**job, "key": key}), project, *archives)
            self._jobs[key] = worker, submit(operator.call, *call, key=key, **where)

    def forget(self, worker: str) -> None:
        """Dropping its futures cancels its job, and whatever that still says is ignored."""
        self._sent.pop(worker, None)
        self._jobs = {key: job for key, job in self._jobs.items() if job[0] != worker}

    def events(self, timeout: float) -> Iterator[tuple[str, Event]]:
        """All that has come, by worker, after waiting for the first. A job ends with "end"."""
        with contextlib.suppress(queue.Empty):
            while True:
                _, (key, line) = self._inbox.get(timeout=timeout)
                timeout = 0
                if key in self._jobs:
                    event = json.loads(line)
                    job = self._jobs.pop(key) if event["event"] == "end" else self._jobs[key]
                    yield job[0], event
        for key, (worker, future) in list(self._jobs.items()):
            if future.status == "error" and self._jobs.pop(key, None):
                with self._connected():
                    cause = repr(future.exception())
                self._sent.pop(worker, None)
                yield worker, {"event": "end", "status": 1, "log": cause}

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        lost = (
            "lost the connection to the scheduler. Finished cases are stored; run again to resume"
        )
        if self._client.status != "running":
            raise UserError(lost)
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError) or self._client.status != "running":
                raise UserError(lost) from None
            raise
