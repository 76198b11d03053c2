"""Start the processes that measure: one sweep for harness classes, asv's runner for the rest."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lookback_bench.harness.asv import rows
from lookback_bench.harness.asv.rows import Definition
from lookback_bench.harness.process.client import supervisor_command
from lookback_bench.harness.process.events import CaseDone, Event, Job, KernelsDone, Plan, Status

from ..checkout.sources import Prepared
from ..store.definitions import Measured, Selection, Traced, cases_of
from ..system.installation import HOME
from ..system.processes import Guarded
from .plain_asv import PlainPlan

#: A string says what is happening meanwhile.
Progressed = Measured | Traced | str


def start_harness(prepared: Prepared, harness: str, lock: int | None) -> Guarded:
    """The process that forks one for each class. It serves any number of sweeps."""
    return Guarded(supervisor_command(harness, prepared.suite), prepared.env, lock)


def sweep(
    harness: Guarded,
    definitions: Mapping[str, Definition],
    selection: Selection,
    options: Mapping[str, bool],
) -> Iterator[Progressed]:
    """Measure harness classes."""
    jobs, cases = [], []
    # Slow classes go last, so that a run that is cut short has most of its cases.
    for name in sorted(selection, key=lambda name: definitions[name]["timeout"]):
        definition, params = definitions[name], cases_of(definitions[name])
        owner = definition["lookback"]["module"], definition["lookback"]["class"]
        for index in selection[name]:
            jobs.append(Job(*owner, rows.tag_of(name), params[index], definition["timeout"]))
            cases.append((name, index))
    plan = Plan(tuple(jobs), options["quick"], options["peers"], options["kernels"])
    yield from _named(harness.client.run(plan), cases)


def run_with_asv(
    config: Any,
    prepared: Prepared,
    definitions: Mapping[str, Definition],
    selection: Selection,
    quick: bool,
    lock: int | None,
) -> Iterator[Progressed]:
    """Measure plain asv benchmarks."""
    plan = PlainPlan(
        config={**vars(config), "benchmark_dir": str(prepared.suite)},
        folder=os.getcwd(),
        script=str(prepared.provenance.asv_script),
        definitions={name: definitions[name] for name in selection},
        selection=selection,
        # Not the runner's own environment: in this one, `lookback` may be the measured commit's.
        env=prepared.env,
        quick=quick,
    )
    code = "import sys; sys.path.insert(0, sys.argv[1])\n"
    code += f"from {__package__}.plain_asv import main; main()"
    command = [sys.executable, "-P", "-c", code, str(HOME)]
    with contextlib.closing(Guarded(command, os.environ, lock)) as process:
        yield from _named(process.client.run(plan), plan.cases)


def _named(events: Iterable[Event], cases: list[tuple[str, int]]) -> Iterator[Progressed]:
    for event in events:
        if isinstance(event, CaseDone):
            yield Measured(*cases[event.number], event.record)
        elif isinstance(event, KernelsDone):
            yield Traced(*cases[event.number], event.kernels, event.notes)
        elif isinstance(event, Status):
            yield event.text
