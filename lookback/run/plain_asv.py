"""The process in which asv's own runner measures the benchmarks that do not use the harness."""

import dataclasses
import json
import logging
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from asv import util
from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.environment import ExistingEnvironment
from asv.runner import run_benchmarks

from .installation import last_error
from .launch import Measured, event_printer
from .suite import Definition, Selection


def _measure(
    config: Any,
    definitions: Mapping[str, Definition],
    selection: Selection,
    env: Mapping[str, str],
    quick: bool,
) -> Iterator[Measured]:
    """Benchmarks run together only where they share a `setup_cache`."""

    class Environment(ExistingEnvironment):
        env_vars = dict(env)

    groups: dict[str, Selection] = {}
    for name, indices in selection.items():
        groups.setdefault(definitions[name].get("setup_cache_key", name), {})[name] = indices
    for group in groups.values():
        benchmarks = Benchmarks(config, [definitions[name] for name in group])
        benchmarks.benchmark_selection.update(group)
        results = run_benchmarks(
            benchmarks,
            Environment(config, "same", {}, {}),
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
                error = last_error(results.stderr[name]) if value is None else ""
                yield Measured(name, index, {name.rpartition(".")[2]: value}, error)


def main() -> None:
    """The plan is on stdin, and events go to stdout."""
    emit = event_printer()
    logging.disable()  # asv narrates through the root logger
    plan = json.load(sys.stdin)
    os.chdir(plan.pop("folder"))  # asv gives it to benchmarks as ASV_CONF_DIR
    config = Config()
    vars(config).update(plan.pop("config"))
    try:
        for case in _measure(config, **plan):
            emit("case", case=dataclasses.asdict(case))
    except util.UserError as error:
        emit("fatal", text=f"asv: {error}")
