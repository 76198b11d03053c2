"""Start the processes that measure: one sweep for harness classes, asv's runner for the rest."""

import contextlib
import io
import json
import logging
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import UserError
from .installation import last_error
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


def sweep(
    suite: Path,
    definitions: Mapping[str, Definition],
    selection: Selection,
    env: Mapping[str, str],
    *,
    quick: bool,
    peers: bool,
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
    plan = {"jobs": jobs, "quick": quick, "peers": peers}
    for event in _events(f"from {harness}.supervisor import main; main()", suite, plan, env):
        if event["event"] == "case":
            yield Measured(*next(waiting), event["values"], event["error"], event["notes"])
        elif event["event"] == "status":
            yield event["text"]
        else:
            raise UserError(event["text"])


def _events(
    code: str, suite: Path, plan: dict[str, Any], env: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    with tempfile.TemporaryDirectory(prefix="lookback-") as folder:
        plan_file, log_file = Path(folder, "plan.json"), Path(folder, "log")
        plan_file.write_text(json.dumps(plan))
        with plan_file.open() as stdin, log_file.open("w") as stderr:
            # A session of its own, so that one signal ends everything that it starts, and its
            # temporary files where ours are, so that they go too.
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", code, suite],
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env={**env, "TMPDIR": folder},
                cwd=folder,
                start_new_session=True,
            )
        assert process.stdout is not None
        try:
            yield from map(json.loads, process.stdout)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            process.stdout.close()
            process.wait()
        if process.returncode:
            cause = last_error(log_file.read_text(errors="replace"))
            raise UserError(f"the sweep stopped with status {process.returncode}: {cause}")


def run_with_asv(
    config: Any,
    definitions: Mapping[str, Definition],
    selection: Selection,
    env: Mapping[str, str],
    *,
    quick: bool,
) -> Iterator[Measured]:
    """Measure plain asv benchmarks, together only where they share a `setup_cache`."""
    groups: dict[str, Selection] = {}
    for name, indices in selection.items():
        groups.setdefault(definitions[name].get("setup_cache_key", name), {})[name] = indices
    for group in groups.values():
        results = _run_group(config, [definitions[name] for name in group], group, env, quick)
        for name, indices in group.items():
            params = definitions[name]["params"]
            values = results.get_result_value(name, params)
            samples = results.get_result_samples(name, params)
            stats = results.get_result_stats(name, params)
            for index in indices:
                value = values[index]
                if samples[index]:
                    value = {"samples": samples[index], "number": stats[index]["number"]}
                error = last_error(results.stderr[name]) if value is None else ""
                yield Measured(name, index, {name.rpartition(".")[2]: value}, error)


def _run_group(
    config: Any, group: list[Definition], selection: Selection, env: Mapping[str, str], quick: bool
) -> Any:
    from asv import util
    from asv.benchmarks import Benchmarks
    from asv.environment import ExistingEnvironment
    from asv.runner import run_benchmarks

    class Environment(ExistingEnvironment):
        env_vars = dict(env)

    benchmarks = Benchmarks(config, group)
    benchmarks.benchmark_selection.update(selection)
    logging.disable()  # asv narrates through the root logger and stdout
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            return run_benchmarks(
                benchmarks,
                Environment(config, "same", {}, {}),
                quick=quick,
                record_samples=True,
                launch_method=config.launch_method,
            )
    except util.UserError as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise UserError(f"asv: {error}") from None
    finally:
        logging.disable(logging.NOTSET)
