"""The process in which asv's own runner measures the benchmarks that do not use the harness."""

import dataclasses
import json
import logging
import os
import re
import signal
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from asv import runner, util
from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.environment import ExistingEnvironment

from .hooks.asv_side import PARAMS_VARIABLE
from .installation import last_error
from .launch import SKIPPED, Measured
from .processes import event_printer
from .suite import Definition, Selection

_WARNING = re.compile(r"^.*?:\d+: (\w*Warning: .*)$", re.MULTILINE)
_SKIP = re.compile(r"^asv: skipped: \w+\(['\"]?(.*?)['\"]?\) *$", re.MULTILINE)


def _keep_outputs() -> dict[tuple[str, int], Any]:
    """Each case's last result, with its own output. asv joins those of a whole benchmark."""
    kept, usual = {}, runner._run_benchmark_single_param

    def run_case(benchmark: Definition, spawner: Any, index: int, **options: Any) -> Any:
        kept[benchmark["name"], index] = result = usual(benchmark, spawner, index, **options)
        return result

    runner._run_benchmark_single_param = run_case
    return kept


def _cause(output: str, status: int) -> str:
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


def _measure(
    config: Any,
    definitions: Mapping[str, Definition],
    selection: Selection,
    quick: bool,
) -> Iterator[Measured]:
    """Benchmarks run together only where they share a `setup_cache`."""

    outputs = _keep_outputs()
    groups: dict[str, Selection] = {}
    for name, indices in selection.items():
        groups.setdefault(definitions[name].get("setup_cache_key", name), {})[name] = indices
    for group in groups.values():
        benchmarks = Benchmarks(config, [definitions[name] for name in group])
        benchmarks.benchmark_selection.update(group)
        results = runner.run_benchmarks(
            benchmarks,
            ExistingEnvironment(config, "same", {}, {}),
            quick=quick,
            record_samples=True,
            launch_method=config.launch_method,
        )
        for name, indices in group.items():
            params = definitions[name]["params"]
            values = results.get_result_value(name, params)
            samples = results.get_result_samples(name, params)
            stats = results.get_result_stats(name, params)
            for index in indices:
                value = values[index]
                if samples[index]:
                    value = {"samples": samples[index], "number": stats[index]["number"]}
                own = outputs.pop((name, index), None)  # none if `setup_cache` failed
                output, status = (own.stderr, own.errcode) if own else (results.stderr[name], 1)
                error = _cause(output, status) if value is None else ""
                row = {name.rpartition(".")[2]: value}
                yield Measured(name, index, row, error, _notes(output, value))


def main() -> None:
    """The plan is on stdin, and events go to stdout."""
    emit = event_printer()
    logging.disable()  # asv narrates through the root logger
    plan = json.loads(sys.stdin.readline())
    params = Path("params.json").resolve()
    params.write_text(json.dumps({name: d["params"] for name, d in plan["definitions"].items()}))
    env = {**plan.pop("env"), "TMPDIR": os.environ["TMPDIR"], PARAMS_VARIABLE: str(params)}
    os.environ.clear()
    os.environ.update(env)  # asv starts each benchmark in this process's environment
    runner.BENCHMARK_RUN_SCRIPT = plan.pop("script")
    os.chdir(plan.pop("folder"))  # asv gives it to benchmarks as ASV_CONF_DIR
    config = Config()
    vars(config).update(plan.pop("config"))
    try:
        for case in _measure(config, **plan):
            emit("case", case=dataclasses.asdict(case))
        emit("end")
    except util.UserError as error:
        emit("fatal", text=f"asv: {error}")
