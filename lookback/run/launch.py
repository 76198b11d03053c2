"""Start the processes that measure: one sweep for harness classes, asv's runner for the rest."""

import contextlib
import math
import os
import sys
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from lookback_bench.harness.asv import rows
from lookback_bench.harness.asv.rows import Definition
from lookback_bench.harness.process.client import supervisor_command
from lookback_bench.harness.process.events import (
    CaseDone,
    Event,
    Job,
    KernelsDone,
    Plan,
    Status,
    Turn,
)

from ..checkout.sources import Prepared
from ..store.definitions import Measured, Selection, Traced, case_name, cases_of
from ..system.installation import HOME
from ..system.processes import Guarded
from .plain_asv import PlainPlan
from .turns import Waiting

#: A string says what is happening meanwhile.
Progressed = Measured | Traced | Waiting | str


def start_harness(prepared: Prepared, harness: str, lock: int | None) -> Guarded:
    """The process that forks one for each class. It serves any number of sweeps."""
    return Guarded(supervisor_command(harness, prepared.suite), prepared.env, lock)


def sweep(
    harness: Guarded,
    definitions: Mapping[str, Definition],
    selection: Selection,
    time_only: Container[str],
    options: Mapping[str, bool],
) -> Iterator[Progressed]:
    """Measure harness classes."""
    # Slow classes go last, so that a run that is cut short has most of its cases. Two commits that
    # take turns need one order, though their lists of parameters may differ.
    places: dict[tuple[str, int], tuple[Any, ...]] = {}
    for position, (name, indices) in enumerate(selection.items()):
        timeout, params = definitions[name]["timeout"], cases_of(definitions[name])
        for index in indices:
            rest = (name, params[index]) if options["turns"] else (position, index)
            places[name, index] = timeout, *rest
    cases = sorted(places, key=places.__getitem__)
    jobs = tuple(_job(definitions[name], index, time_only) for name, index in cases)
    plan = Plan(jobs, options["quick"], options["peers"], options["kernels"], options["turns"])
    for event in harness.client.run(plan):
        if isinstance(event, Turn):
            if event.number < len(cases):
                yield case_name(*places[cases[event.number]][1:])
            place = places[cases[event.number]] if event.number < len(cases) else (math.inf,)
            yield Waiting(place, event.together, harness.client.write, event.offer)
        else:
            yield from _named([event], cases)


def _job(definition: Definition, index: int, time_only: Container[str]) -> Job:
    owner = definition["lookback"]["module"], definition["lookback"]["class"]
    tag, params = rows.tag_of(definition["name"]), cases_of(definition)[index]
    return Job(
        *owner,
        tag,
        params,
        definition["timeout"],
        case_name(definition["name"], params) in time_only,
        tuple(definition["lookback"].get("tests", {}).get(rows.params_key(params), ())),
    )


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
