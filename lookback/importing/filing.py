"""Hand a tool's cases to the store."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lookback_bench.harness.asv import reading, rows
from lookback_bench.harness.asv.rows import Definition, Params
from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record import series
from lookback_bench.harness.record.case import Value
from reports.results.formats import MAX_FILE_VALUES

from ..checkout.index import add_to_index, read_index, stored_axes
from ..checkout.revisions import Revision
from ..store import sweeps
from ..store.definitions import Measured, Selection, cases_of
from ..store.files import CommitFiles
from ..store.platform import Platform
from ..system import locks
from . import units
from .renaming import renamed_cases
from .timings import Timing, ToolRun


@dataclass
class Filed:
    path: Path
    definitions: dict[str, Definition]
    selection: Selection
    changed: int  # cases that were not stored with these values before
    replaced: int  # of those, the ones that had others
    notes: list[str]


def file_run(
    folder: Path, run: ToolRun, revision: Revision, installed: Mapping[str, str] | None = None
) -> Filed:
    """`installed` has the versions of more than the run's own dependencies, if they are known."""
    versions = installed or run.dependencies
    platform = Platform(run.hardware, versions, tool=run.tool, harness=run.harness)
    definitions: dict[str, Definition] = {}
    folder.mkdir(parents=True, exist_ok=True)
    # Sweeps are widened to hold what is stored, which must not change until they are written.
    with locks.hold(folder / ".import-lock"):
        files = CommitFiles(folder, platform, revision, definitions)
        earlier = list(files.usable().values())
        selection: Selection = {}
        changed: list[Measured] = []
        replaced = 0
        index = read_index(folder)
        arranged = sweeps.arrange(run.timings, stored_axes(index))
        for name, timings in arranged.items():
            timings[:] = [_as_stored(name, timing, index) for timing in timings]
            definitions |= {d["name"]: d for d in _definitions(name, timings, earlier, run)}
        _require_readable(definitions, arranged, earlier)
        for name, timings in arranged.items():
            positions = {params: i for i, params in enumerate(cases_of(definitions[name]))}
            kept = _StoredRows(earlier, definitions[name])
            for timing in timings:
                params = tuple(timing.axes.values())
                case = Measured(name, positions[params], timing.record, run.card, run.dependencies)
                selection.setdefault(name, []).append(case.index)
                if not kept.match(params, rows.rows_of(timing.record, bool(run.harness))):
                    replaced += kept.hold(params)
                    changed.append(case)
        if renamed := dict(renamed_cases(index, arranged, run.settings)):
            with locks.hold(folder / ".lock"):
                add_to_index(folder, {n: index[n] | {rows.RENAMED: renamed[n]} for n in renamed})
        if changed:
            files.add(changed, quick=False)
    return Filed(files.path, definitions, selection, len(changed), replaced, files.notes)


def _definitions(
    name: str, timings: list[Timing], earlier: list[dict[str, Any]], run: ToolRun
) -> Iterator[Definition]:
    """The row of their main series, and those that are no plain companions of it."""
    kept = [row for data in earlier if (row := reading.cells_of(data, name))]
    # A failure or a skip does not say how the case would have been timed.
    methods = [*(timing.method for timing in timings), *(row["version"] for row in kept)]
    version = next(filter(None, methods), "")
    own = sweeps.define(name, timings, version, (row["params"] for row in kept))
    kinds = {kind.tag: kind for timing in timings for kind in timing.kinds}
    if main := kinds.pop(timings[0].tag, None):
        own = sweeps.beside(own, main)
        own["lookback"] |= {"measured": False, "method": rows.row_of(main.tag)}
    yield own
    tags = {tag for timing in timings for tag in timing.record.series}
    for kind in series.BESIDE:
        sibling = _sibling(name, rows.row_of(kind.tag))
        if kind.tag in tags or any(sibling in data["results"] for data in earlier):
            yield sweeps.beside(own, kind)
    yield from (sweeps.beside(own, kind) for kind in kinds.values())
    written = {row for timing in timings for row in rows.rows_of(timing.record)}
    yield from (sweeps.run_row(own, row, run.probe) for row in written & rows.RUN_ROWS.keys())


def _as_stored(name: str, timing: Timing, index: Mapping[str, Definition]) -> Timing:
    """A series keeps the unit and the direction that it was first stored with."""
    values, kinds = dict(timing.record.series), []
    for kind in timing.kinds:
        entry = index.get(row := _sibling(name, rows.row_of(kind.tag)), {})
        if old := entry and rows.series_of(row, entry):
            (base, size), (old_base, old_size) = map(units.base_of, (kind.unit, old.unit))
            value = values[kind.tag]
            if base == old_base and size != old_size and value.number is not None:
                values[kind.tag] = Value(value.number * size / old_size)
            unit = old.unit if base in (old_base, "") else kind.unit
            kind = replace(kind, unit=unit, better=kind.better or old.better)
        kinds.append(kind)
    return replace(timing, record=replace(timing.record, series=values), kinds=kinds)


def _sibling(name: str, row: str) -> str:
    return f"{rows.family_of(name)}.{row}"


def _require_readable(
    definitions: Mapping[str, Definition],
    arranged: Mapping[str, list[Timing]],
    earlier: list[dict[str, Any]],
) -> None:
    sizes = {
        name: math.prod(map(len, reading.cells_of(data, name)["params"]))
        for data in earlier
        for name in data["results"]
    }
    for name, timings in arranged.items():
        own = {_sibling(name, row) for timing in timings for row in rows.rows_of(timing.record)}
        sizes |= dict.fromkeys(own, math.prod(map(len, definitions[name]["params"])))
    if sum(sizes.values()) > MAX_FILE_VALUES:
        raise UserError(
            f"these sweeps have more than the {MAX_FILE_VALUES:,} values that one commit may hold"
        )


class _StoredRows:
    """What the commit's files already hold of one sweep."""

    def __init__(self, files: list[dict[str, Any]], definition: Definition) -> None:
        self._values: dict[Params, dict[str, Any]] = {}
        prefix = _sibling(definition["name"], "")
        for data in files:
            if reading.cells_of(data, definition["name"]).get("version") != definition["version"]:
                continue
            for name in data["results"]:
                if name.startswith(prefix) and "." not in (row := name.removeprefix(prefix)):
                    for params, value in reading.values_by_params(reading.cells_of(data, name)):
                        if value == value:
                            self._values.setdefault(params, {})[row] = value

    def hold(self, params: Params) -> bool:
        return params in self._values

    def match(self, params: Params, cells: Mapping[str, Value]) -> bool:
        old = self._values.get(params, {})
        new = {row: value.number for row, value in cells.items() if not value.skipped}
        # asv finds a median by other arithmetic.
        return old.keys() == new.keys() and all(
            old[row] == value or (old[row] and value and math.isclose(old[row], value))
            for row, value in new.items()
        )
