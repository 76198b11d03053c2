"""Measure one class for stock asv, from within its `setup_cache`."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import json5

from . import provenance
from .backend import SweepError
from .params import labels

Plan = dict[str, Any]
Events = Iterator[dict[str, Any]]

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")


@contextlib.contextmanager
def supervisor(suite: Path, preload: Sequence[str] = ()) -> Iterator[Callable[[Plan], Events]]:
    """A new one, since asv's process has imported the whole suite. Gives what runs a plan in it."""
    with tempfile.TemporaryDirectory(prefix="lookback-") as links:
        # The harness may lie in the suite, whose own folder must stay off the path.
        Path(links, suite.name).symlink_to(suite.resolve())
        env = {**os.environ, "PYTHONPATH": os.pathsep.join([links, *filter(None, sys.path)])}
        env[provenance.VARIABLE] = provenance.commit_named_by_asv()
        code = f"from {__package__}.supervisor import main; main()"
        command = [sys.executable, "-P", "-c", code, str(suite.resolve())]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, text=True) as process:
            # It starts on these at once, and its answer is read with that to the first real plan.
            _send(process, {"jobs": [], "preload": preload})
            answer = _events(process)

            def run(plan: Plan) -> Events:
                _send(process, plan)
                return itertools.chain(answer, _events(process))

            yield run


def _send(process: subprocess.Popen[str], plan: Plan) -> None:
    print(json.dumps(plan), file=process.stdin, flush=True)


def _events(process: subprocess.Popen[str]) -> Events:
    assert process.stdout is not None
    for event in map(json.loads, process.stdout):
        if event["event"] == "fatal":
            raise SweepError(event["text"])
        if event["event"] == "end":
            return
        yield event
    raise SweepError(f"the sweep stopped with status {process.wait()}")


def supervise(suite: Path, plan: Plan) -> Events:
    with supervisor(suite) as run:
        yield from run(plan)


def sweep(cls: Any) -> list[dict[str, Any]]:
    """A "case" event for each case, in the order in which asv will label the values."""
    method = cls._metric[0]
    job = {"module": cls.__module__, "class": cls.__name__, "method": method}
    axes = _listed_params(cls, method) or labels(cls.params)
    jobs = [{**job, "params": case, "timeout": cls.timeout} for case in itertools.product(*axes)]
    suite = Path(sys.modules[cls.__module__.partition(".")[0]].__path__[0])
    cases = []
    for event in supervise(suite, {"jobs": jobs, "versions": True}):
        if event["event"] == "case":
            cases.append(event)
        elif event["event"] == "kernels":
            cases[event["number"]]["kernels"] = event["kernels"]
            cases[event["number"]]["notes"] += event["notes"]
    return cases


def _listed_params(cls: Any, method: str) -> list[list[str]] | None:
    """asv lists the parameters once, in another process and perhaps at another commit. It then
    asks for each value by position alone, so its list is the only word on what a position means."""
    # asv sets this only in environments that it builds. It is our parent, and works in that folder.
    folder = Path(os.environ.get("ASV_CONF_DIR") or f"/proc/{os.getppid()}/cwd")
    name = ".".join([*cls.__module__.split(".")[1:], cls.__name__, method])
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
