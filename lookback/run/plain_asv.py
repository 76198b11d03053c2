"""The process in which asv's own runner measures the benchmarks that do not use the harness."""

import dataclasses
import json
import logging
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lookback_bench.harness.asv import internals, rows
from lookback_bench.harness.asv.rows import Definition
from lookback_bench.harness.process.events import CaseDone, End, Fatal, event_printer
from lookback_bench.harness.record.case import SKIPPED, Record, Value

from ..checkout.hooks.origins import PARAMS_VARIABLE
from ..store.definitions import Selection
from ..system.installation import last_error

_WARNING = re.compile(r"^.*?:\d+: (\w*Warning: .*)$", re.MULTILINE)
_SKIP = re.compile(r"^asv: skipped: \w+\(['\"]?(.*?)['\"]?\) *$", re.MULTILINE)


@dataclasses.dataclass
class PlainPlan:
    config: dict[str, Any]
    folder: str  # asv gives it to benchmarks as ASV_CONF_DIR
    script: str  # stands in for asv's
    definitions: dict[str, Definition]
    selection: Selection
    env: dict[str, str]
    quick: bool

    @property
    def cases(self) -> list[tuple[str, int]]:
        """Events name a case by its position here."""
        return [(name, index) for name, indices in self.selection.items() for index in indices]


def _cause(output: str, status: int) -> str:
    from asv import util

    if status == util.TIMEOUT_RETCODE:
        return output.strip().rpartition("\n")[2].removeprefix("asv: ")
    if status < 0 and -status in signal.valid_signals():
        return f"the process died ({signal.strsignal(-status)})"
    output = re.sub(r"\AFor parameters: .*", "", output)
    output = re.sub(r"\nasv: setup_cache failed.*\Z", "", output)
    return last_error(output) or (f"exit status {status}" if status else "it returned None")


def _notes(output: str, value: object) -> list[str]:
    notes = _WARNING.findall(output)
    if value != value:
        reason = _SKIP.search(output)
        notes.append(SKIPPED + (reason and reason[1] or "the benchmark skips it or gives NaN"))
    return notes


def _environment(config: Any) -> Any:
    from asv import util
    from asv.environment import ExistingEnvironment

    class WithDeadline(ExistingEnvironment):
        """asv's own timeout starts again each time that a process prints."""

        def run(self, arguments: list[str], **options: Any) -> Any:
            if options.get("return_popen"):  # the fork server, which has a deadline
                return super().run(arguments, **options)
            with super().run(arguments, **options, return_popen=True) as process:
                try:
                    output, status = process.communicate(timeout=options["timeout"])[0], None
                except subprocess.TimeoutExpired as late:
                    os.killpg(process.pid, signal.SIGKILL)
                    output = b"timed out after %g s" % late.timeout
                    status = util.TIMEOUT_RETCODE
            return output.decode(errors="replace"), "", status or process.returncode

    return WithDeadline(config, "same", {}, {})


def _measure(plan: PlainPlan) -> Iterator[tuple[str, int, Record]]:
    """Benchmarks run together only where they share a `setup_cache`."""
    from asv import runner
    from asv.benchmarks import Benchmarks
    from asv.config import Config

    config, definitions = Config(), plan.definitions
    vars(config).update(plan.config)
    outputs = internals.take_over_runner(plan.script)
    groups: dict[str, Selection] = {}
    for name, indices in plan.selection.items():
        groups.setdefault(definitions[name].get("setup_cache_key", name), {})[name] = indices
    for group in groups.values():
        benchmarks = Benchmarks(config, [definitions[name] for name in group])
        benchmarks.benchmark_selection.update(group)
        results = runner.run_benchmarks(
            benchmarks,
            _environment(config),
            quick=plan.quick,
            record_samples=True,
            launch_method=config.launch_method,
        )
        for name, indices in group.items():
            params = definitions[name]["params"]
            values = results.get_result_value(name, params)
            samples = results.get_result_samples(name, params)
            stats = results.get_result_stats(name, params)
            for index in indices:
                own = outputs.pop((name, index), None)  # none if `setup_cache` failed
                output, status = (own.stderr, own.errcode) if own else (results.stderr[name], 1)
                if samples[index]:
                    value = Value.of(samples[index], stats[index]["number"])
                elif values[index] is None:
                    value = Value.failure(_cause(output, status))
                else:
                    value = Value(values[index])
                notes = _notes(output, value.number)
                yield name, index, Record({rows.tag_of(name): value}, notes=notes)


def main() -> None:
    """The plan is on stdin, and events go to stdout."""
    from asv import util

    emit = event_printer()
    logging.disable()  # asv narrates through the root logger
    plan = PlainPlan(**json.loads(sys.stdin.readline()))
    params = Path("params.json").resolve()
    params.write_text(json.dumps({name: d["params"] for name, d in plan.definitions.items()}))
    env = {**plan.env, "TMPDIR": os.environ["TMPDIR"], PARAMS_VARIABLE: str(params)}
    os.environ.clear()
    os.environ.update(env)  # asv starts each benchmark in this process's environment
    os.chdir(plan.folder)
    numbers = {case: number for number, case in enumerate(plan.cases)}
    try:
        for name, index, record in _measure(plan):
            emit(CaseDone(numbers[name, index], record))
        emit(End())
    except util.UserError as error:
        emit(Fatal(f"asv: {error}"))
