"""Times changes to a tuning.toml on the current GPU, with the suite's cases and its harness.

    python -m tools.tune ring threads=128 tile_bytes=56000,tree_bits=3 kernel=scan_strips

Each change gets a column. Without changes it tries the table's own candidates. `--write` puts the
best into the table with what it scored, so `python -m tools.tune all --write`, repeated until it
changes nothing, regenerates every table for this GPU.
"""

import argparse
import math
import re
import statistics
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomlkit

import benchmarks
from benchmarks.harness.case.measuring import measure_case
from benchmarks.harness.case.params import combinations
from benchmarks.harness.probe import probe
from benchmarks.harness.timing.backend import open_backend
from benchmarks.harness.timing.host import Host
from benchmarks.harness.timing.sampling import FULL
from primitives.call_path import retuned
from primitives.precompile import build
from primitives.runtime import cuda
from primitives.runtime.device import Device, Launch
from primitives.runtime.tuning import HOPPER, SETTINGS, TABLES, TUNING_FILES

_WORTH_WRITING = 0.99  # of the mean time; smaller gains are within the noise
_LARGE = 2**27  # bytes moved, from which a case can approach copy bandwidth

Change = dict[str, Any]


class Timing(NamedTuple):
    seconds: float
    share: float | None  # of copy bandwidth, for a large case
    kernels: set[str]

    def __str__(self) -> str:
        return f"{self.share:7.1%}" if self.share else f"{self.seconds * 1e6:7.1f}"


def suite_cases(pattern: str, only: str = "") -> Iterator[tuple[str, Any, tuple[Any, ...]]]:
    """The timed cases whose names, as `lookback run --bench` reads them, match both patterns."""
    for path in sorted(Path(benchmarks.__file__).parent.glob("[a-z]*.py")):
        module = import_module(f"benchmarks.{path.stem}")
        for name, cls in vars(module).items():
            is_timed = getattr(cls, "track_time", None) and not name.startswith("_")
            for params in combinations(cls.params) if is_timed else ():
                case = f"{path.stem}.{name}.track_time({', '.join(map(repr, params))})"
                if re.search(pattern, case) and re.search(only, case):
                    yield case.replace(".track_time", ""), cls, params


def parse_change(text: str, table: str) -> Change:
    """A field is one of this table's, or any table's as TABLE_FIELD."""
    change: Change = {}
    for field, value in (part.split("=") for part in text.split(",")):
        own = f"{table}_{field}"
        change[own if own in SETTINGS else field] = value if field == "kernel" else int(value)
    HOPPER.changed(**change)  # refuses a mistyped name before anything is timed
    return change


class Tuner:
    def __init__(self, backend: Host, device: Device) -> None:
        self._backend, self._device = backend, device
        self._copy_cost = 1 / (backend.yardsticks(FULL).copy_bandwidth or math.nan)
        self._kernels: set[str] = set()
        prepare = device.prepare

        def noting(launch: Launch) -> Any:
            self._kernels.add(launch.kernel.name)
            return prepare(launch)

        device.prepare = noting  # type: ignore[method-assign]

    def time(self, cls: Any, params: tuple[Any, ...], change: Change) -> Timing | None:
        """None for a case that is skipped, or that a forced kernel cannot do."""
        self._kernels = set()
        with retuned(self._device, **change):
            *_, record = measure_case(cls, params, self._backend, quick=False, peers=False)
        self._backend.tidy()
        if (error := record.main.error) and "is forced" not in error:
            raise SystemExit(f"{cls.__name__}{params} failed with {change}: {error}")
        if not record.main.samples:
            return None
        seconds, moved = statistics.median(record.main.samples), record.facts.amounts["bytes"]
        share = moved * self._copy_cost / seconds if moved >= _LARGE else None
        return Timing(seconds, share, self._kernels)

    def compare(self, pattern: str, only: str, changes: list[Change]) -> list[list[Timing]]:
        """Prints a row for each case. Gives each change's column, for the cases that all do."""
        rows = []
        for name, cls, params in suite_cases(pattern, only):
            row = [self.time(cls, params, change) for change in changes]
            if row[0]:
                cells = (cell or f"{'-':>7}" for cell in row)
                print(f"{name:60}", *cells, "", *sorted(row[0].kernels), flush=True)
            if all(row):
                rows.append(list(filter(None, row)))
        return [list(column) for column in zip(*rows, strict=True)]


def score(timings: list[Timing], kernels: str) -> str:
    shares = [each.share for each in timings if each.share and each.kernels & {*kernels.split()}]
    if not shares:
        return ""
    least, middle, most = min(shares), statistics.median(shares), max(shares)
    return f"{len(shares)} large cases at {least:.0%} to {most:.0%} of copy, median {middle:.0%}"


def write(table: str, change: Change, scored: str, hopper: bool) -> None:
    """Into Hopper's values or the portable ones. Comments stay."""
    for path in TUNING_FILES:
        document: Any = tomlkit.parse(path.read_text())
        for setting, value in change.items():
            name, field = SETTINGS[setting]
            if name in document and hopper:
                document[name][field] = value
            elif name in document:
                document[name].setdefault("portable", tomlkit.inline_table())[field] = value
        if table in document and scored:
            document[table]["tuner"]["scored" if hopper else "scored_portable"] = scored
        path.write_text(tomlkit.dumps(document))


def tune(tuner: Tuner, table: str, changes: list[Change], options: argparse.Namespace) -> None:
    settings = TABLES[table]["tuner"] if table in TABLES else {"cases": f"(?i){table}"}
    print(f"\n{table}. Cells: share of copy bandwidth, or else microseconds. Columns:")
    print(*(f"{i}: {change or 'as it is'}" for i, change in enumerate(changes)), sep="\n")
    if not (columns := tuner.compare(settings["cases"], options.only, changes)):
        return print("No case ran with every change.")
    means = [statistics.geometric_mean(each.seconds for each in column) for column in columns]
    print(f"{'time, geometric mean':60}", *(f"{mean / means[0]:7.3f}" for mean in means))
    best = means.index(min(means)) if min(means) < _WORTH_WRITING * means[0] else 0
    print("best:", changes[best] or "the table as it is")
    if options.write:
        device = cuda.devices[0]
        scored = "" if options.only else score(columns[best], settings.get("kernels", ""))
        hopper = device.tuning.shared_bytes == HOPPER.shared_bytes
        write(table, changes[best], scored and f"{probe().model}: {scored}", hopper)
        device.tuning = device.tuning.changed(**changes[best])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    tables = f"all, one of {', '.join(sorted(TABLES))}, or part of a case's name"
    parser.add_argument("table", help=tables)
    parser.add_argument("changes", nargs="*", metavar="FIELD=VALUE[,...]")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the cases that match")
    parser.add_argument("--write", action="store_true", help="keep the best, and its score")
    parser.add_argument("--score", action="store_true", help="try no candidates")
    parser.add_argument("--compile", action="store_true", help="only build for sm_90, with no GPU")
    options = parser.parse_intermixed_args()
    trials = {}
    for table in sorted(TABLES) if options.table == "all" else [options.table]:
        usual = TABLES[table]["tuner"]["candidates"] if table in TABLES else ""
        texts = options.changes or ([] if options.score else usual.split())
        try:
            trials[table] = [{}, *(parse_change(text, table) for text in texts)]
        except ValueError as error:
            parser.error(str(error))
        if options.write and any("kernel" in change for change in trials[table]):
            parser.error("a forced kernel cannot be written; change the primitive's select()")
    if options.compile:
        selection = build.Selection(dtypes=[np.dtype("i4"), np.dtype("f4")])
        tunings = [HOPPER.changed(**change) for each in trials.values() for change in each]
        jobs = build.compilations([("sm_90", tuning) for tuning in tunings], selection)
        return print(sum(1 for _ in build.run_jobs(jobs, selection.flavour)), "kernels built")
    if not (backend := open_backend()).on_gpu:
        parser.error("tuning needs a GPU")
    tuner = Tuner(backend, cuda.devices[0])
    for table, changes in trials.items():
        tune(tuner, table, changes, options)


if __name__ == "__main__":
    main()
