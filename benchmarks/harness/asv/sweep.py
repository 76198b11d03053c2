"""Measure one class for stock asv, from within its `setup_cache`."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import json5

from ..case.params import labels
from ..process.client import Client, supervisor_command
from ..process.events import CaseDone, Job, KernelsDone, Plan
from ..sources import CONFIG_NAMES
from . import checkout_watch, rows

HARNESS = str(__package__).rpartition(".")[0]


@contextlib.contextmanager
def supervisor(suite: Path) -> Iterator[Client]:
    """A new one, since asv's process has imported the whole suite."""
    with tempfile.TemporaryDirectory(prefix="lookback-") as links:
        # The harness may lie in the suite, whose own folder must stay off the path.
        Path(links, suite.name).symlink_to(suite.resolve())
        env = {**os.environ, "PYTHONPATH": os.pathsep.join([links, *filter(None, sys.path)])}
        env[checkout_watch.VARIABLE] = checkout_watch.commit_named_by_asv()
        command, pipe = supervisor_command(HARNESS, suite.resolve()), subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, text=True) as process:
            assert process.stdin and process.stdout
            yield Client(process.stdin, process.stdout, lambda: f"status {process.wait()}")


def finished_cases(client: Client, plan: Plan) -> list[CaseDone]:
    """Each with its kernels."""
    cases = []
    for event in client.run(plan):
        if isinstance(event, CaseDone):
            cases.append(event)
        elif isinstance(event, KernelsDone):
            cases[event.number].record.kernels = event.kernels
            cases[event.number].record.notes += event.notes
    return cases


def sweep(cls: Any) -> list[CaseDone]:
    """In the order in which asv will label the values."""
    tag = cls._main.tag
    cases = itertools.product(*(_listed_params(cls, tag) or labels(cls.params)))
    jobs = tuple(Job(cls.__module__, cls.__name__, tag, case, cls.timeout) for case in cases)
    with supervisor(Path(sys.modules[cls.__module__.partition(".")[0]].__path__[0])) as client:
        return finished_cases(client, Plan(jobs, versions=True))


def _listed_params(cls: Any, tag: str) -> list[list[str]] | None:
    """asv lists the parameters once, in another process and perhaps at another commit. It then
    asks for each value by position alone, so its list is the only word on what a position means."""
    # asv sets this only in environments that it builds. It is our parent, and works in that folder.
    folder = Path(os.environ.get("ASV_CONF_DIR") or f"/proc/{os.getppid()}/cwd")
    name = rows.name_of(".".join([*cls.__module__.split(".")[1:], cls.__name__]), tag)
    try:
        config = next(filter(Path.is_file, (folder / each for each in CONFIG_NAMES)))
        results = json5.loads(config.read_text()).get("results_dir", "results")
        listing = folder / results / "benchmarks.json"
        # `asv find` and `asv profile` save no list, so one from before an edit is not theirs.
        if listing.stat().st_mtime < os.path.getmtime(sys.modules[cls.__module__].__file__ or ""):
            return None
        return json.loads(listing.read_bytes())[name]["params"]
    except (KeyError, OSError, StopIteration, ValueError):
        return None
