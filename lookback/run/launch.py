"""Start the processes that measure: one sweep for harness classes, asv's runner for the rest."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reports.errors import UserError

from .installation import HOME, last_error
from .suite import Definition, Selection


@dataclass
class Measured:
    """One finished case."""

    benchmark: str
    index: int
    #: By the last part of a row's name, as a `track_` method returns it. None is a failure.
    values: dict[str, Any]
    error: str = ""
    notes: list[str] = field(default_factory=list)
    #: A case timed on a GPU comes a second time, after all others, with this and no values.
    kernels: dict[str, Any] | None = None

    @property
    def activity(self) -> str:
        return self.benchmark if self.kernels is None else f"kernels of {self.benchmark}"


def sweep(
    suite: Path,
    definitions: Mapping[str, Definition],
    selection: Selection,
    env: Mapping[str, str],
    options: Mapping[str, bool],
    lock: int | None,
) -> Iterator[Measured | str]:
    """Measure harness classes in one process. A string says what is happening meanwhile."""
    cases = [(name, index) for name, indices in selection.items() for index in indices]
    if not cases:
        return
    # Slow classes go last, so that a run that is cut short has most of its cases.
    cases.sort(key=lambda case: definitions[case[0]]["timeout"])
    jobs = []
    for name, index in cases:
        job = {key: definitions[name]["lookback"][key] for key in ("module", "class", "method")}
        jobs.append({**job, "index": index, "timeout": definitions[name]["timeout"]})
    harness = definitions[cases[0][0]]["lookback"]["harness"]
    waiting = iter(cases)
    plan = {"jobs": jobs, **options}
    arguments = [f"from {harness}.supervisor import main; main()", str(suite)]
    for event in _events(arguments, plan, env, lock):
        if event["event"] == "case":
            yield Measured(*next(waiting), event["values"], event["error"], event["notes"])
        elif event["event"] == "kernels":
            name, index = cases[event["number"]]
            yield Measured(name, index, {}, notes=event["notes"], kernels=event["kernels"])
        else:
            yield event["text"]


def run_with_asv(
    config: Any,
    definitions: Mapping[str, Definition],
    selection: Selection,
    env: Mapping[str, str],
    options: Mapping[str, bool],
    lock: int | None,
) -> Iterator[Measured]:
    """Measure plain asv benchmarks."""
    if not selection:
        return
    plan = {
        "config": vars(config),
        "folder": os.getcwd(),
        "definitions": {name: definitions[name] for name in selection},
        "selection": selection,
        # Not the runner's own environment: in `env`, `lookback` may be the measured commit's.
        "env": {name: value for name, value in env.items() if os.environ.get(name) != value},
        "quick": options["quick"],
    }
    code = "import sys; sys.path.insert(0, sys.argv[1])\n"
    code += f"from {__package__}.plain_asv import main; main()"
    for event in _events([code, str(HOME)], plan, os.environ, lock):
        yield Measured(**event["case"])


def event_printer() -> Callable[..., None]:
    """For the other end of the pipe. From now on, anything else that is printed goes to stderr."""
    events = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return lambda event, **fields: print(json.dumps({"event": event, **fields}), file=events)


def _events(
    arguments: list[str], plan: dict[str, Any], env: Mapping[str, str], lock: int | None
) -> Iterator[dict[str, Any]]:
    """What `python -c ARGUMENTS` prints. It ends with this generator, or with this process."""
    with tempfile.TemporaryDirectory(prefix="lookback-") as folder:
        Path(folder, "input").write_text(json.dumps(plan))
        guard = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py")), folder]
        with (
            Path(folder, "log").open("w+", errors="replace") as log,
            subprocess.Popen(
                [*guard, sys.executable, "-P", "-c", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**env, "TMPDIR": folder},  # so that its temporary files go with ours
                start_new_session=True,
                pass_fds=() if lock is None else (lock,),
            ) as process,
        ):
            assert process.stdin is not None and process.stdout is not None
            try:
                for event in map(json.loads, process.stdout):
                    if event["event"] == "fatal":
                        raise UserError(event["text"])
                    yield event
            finally:
                process.stdin.close()
                process.wait()
            if process.returncode:
                log.seek(0)
                cause = last_error(log.read())
                raise UserError(f"the sweep stopped with status {process.returncode}: {cause}")
