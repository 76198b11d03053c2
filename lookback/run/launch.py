"""Start the processes that measure: one sweep for harness classes, asv's runner for the rest."""

import contextlib
import math
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from .installation import HOME
from .processes import Guarded
from .sources import Prepared
from .suite import Definition, Selection, cases_of

#: Starts the note that says why a case was skipped.
SKIPPED = "Skipped: "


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
    #: What it was measured with: the GPU, and the version of each distribution imported so far.
    card: str = ""
    dependencies: dict[str, str] = field(default_factory=dict)

    @property
    def value(self) -> Any:
        return self.values.get(self.benchmark.rpartition(".")[2], math.nan)

    @property
    def activity(self) -> str:
        return self.benchmark if self.kernels is None else f"kernels of {self.benchmark}"


def start_harness(prepared: Prepared, harness: str, lock: int | None) -> Guarded:
    """The process that forks one for each class. It serves any number of sweeps."""
    code = f"from {harness}.supervisor import main; main()"
    return Guarded([sys.executable, "-P", "-c", code, str(prepared.suite)], prepared.env, lock)


def sweep(
    harness: Guarded,
    definitions: Mapping[str, Definition],
    selection: Selection,
    options: Mapping[str, bool],
) -> Iterator[Measured | str]:
    """Measure harness classes. A string says what is happening meanwhile."""
    cases, jobs = [], []
    # Slow classes go last, so that a run that is cut short has most of its cases.
    for name in sorted(selection, key=lambda name: definitions[name]["timeout"]):
        definition, params = definitions[name], cases_of(definitions[name])
        job = {key: definition["lookback"][key] for key in ("module", "class", "method")}
        job["timeout"] = definition["timeout"]
        cases += [(name, index) for index in selection[name]]
        jobs += [{**job, "index": index, "params": params[index]} for index in selection[name]]
    waiting = iter(cases)
    for event in harness.events({"jobs": jobs, **options}):
        if event["event"] == "case":
            yield Measured(*next(waiting), event["values"], event["error"], event["notes"])
        elif event["event"] == "kernels":
            name, index = cases[event["number"]]
            yield Measured(name, index, {}, notes=event["notes"], kernels=event["kernels"])
        else:
            yield event["text"]


def run_with_asv(
    config: Any,
    prepared: Prepared,
    definitions: Mapping[str, Definition],
    selection: Selection,
    quick: bool,
    lock: int | None,
) -> Iterator[Measured]:
    """Measure plain asv benchmarks."""
    plan = {
        "config": {**vars(config), "benchmark_dir": str(prepared.suite)},
        "folder": os.getcwd(),
        "script": str(prepared.provenance.asv_script),
        "definitions": {name: definitions[name] for name in selection},
        "selection": selection,
        # Not the runner's own environment: in this one, `lookback` may be the measured commit's.
        "env": prepared.env,
        "quick": quick,
    }
    code = "import sys; sys.path.insert(0, sys.argv[1])\n"
    code += f"from {__package__}.plain_asv import main; main()"
    command = [sys.executable, "-P", "-c", code, str(HOME)]
    with contextlib.closing(Guarded(command, os.environ, lock)) as process:
        for event in process.events(plan):
            yield Measured(**event["case"])
