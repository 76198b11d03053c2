"""Start the processes that measure: one sweep for harness classes, asv's runner for the rest."""

import contextlib
import itertools
import math
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from reports.results import stored

from .installation import HOME
from .processes import Guarded
from .sources import Prepared
from .suite import Definition, Selection, cases_of, is_series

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
    # A job gives a case's time and its other series, of which any may have been asked for.
    wanted: dict[tuple[str, str, stored.Params], list[tuple[str, int]]] = {}
    jobs = []
    # Slow classes go last, so that a run that is cut short has most of its cases.
    for name in sorted(selection, key=lambda name: definitions[name]["timeout"]):
        definition, params = definitions[name], cases_of(definitions[name])
        job = {key: definition["lookback"][key] for key in ("module", "class", "method")}
        job["timeout"] = definition["timeout"]
        for index in selection[name]:
            if (key := (job["module"], job["class"], params[index])) not in wanted:
                jobs.append({**job, "index": index, "params": params[index]})
            wanted.setdefault(key, []).append((name, index))
    cases, numbers = list(wanted.values()), itertools.count()
    for event in harness.events({"jobs": jobs, **options}):
        if event["event"] == "case":
            yield from _split(event, cases[next(numbers)], definitions)
        elif event["event"] == "kernels":
            for name, index in cases[event["number"]]:
                if not is_series(definitions[name]):
                    yield Measured(name, index, {}, notes=event["notes"], kernels=event["kernels"])
        else:
            yield event["text"]


def _split(
    event: Mapping[str, Any], cases: list[tuple[str, int]], definitions: Mapping[str, Definition]
) -> Iterator[Measured]:
    """The companions go with the time, and so do the notes if it was asked for."""
    values, notes = event["values"], event["notes"]
    for name, index in sorted(cases, key=lambda case: is_series(definitions[case[0]])):
        row, own = name.rpartition(".")[2], definitions[name]["lookback"]["method"]
        if row == own:
            companions = (*stored.ROWS_OF_A_CASE, stored.COPY_ROW)
            kept = {key: v for key, v in values.items() if key == own or key.startswith(companions)}
            yield Measured(name, index, kept, event["error"], notes)
        elif values.get(own, math.nan) is None:
            yield Measured(name, index, {row: None}, event["error"], notes)
        else:
            error = event.get("errors", {}).get(row, "")
            yield Measured(name, index, {row: values.get(row, math.nan)}, error, notes)
        notes = [note for note in notes if note.startswith(SKIPPED)]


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
