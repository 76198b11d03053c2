"""Arrange a tool's cases as asv's sweeps, and hand them to the store."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lookback_bench.harness.asv import reading, rows
from lookback_bench.harness.asv.rows import Definition, Params
from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record import series
from lookback_bench.harness.record.case import Value
from reports.results.files import DamagedFile, read_json
from reports.results.formats import MAX_FILE_VALUES

from ..checkout.revisions import Revision
from ..store.definitions import Measured, Selection, cases_of
from ..store.files import CommitFiles
from ..store.platform import Platform
from ..system import locks
from .timings import Timing, ToolRun

# asv stores every combination of a sweep's values. Where the combinations are this many, and
# this many times the cases, as for a list of shapes, the parameters are joined into one.
_LARGE_SWEEP, _SPARSE_SWEEP = 4096, 8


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
        sweeps = dict(_sweeps(run.timings, _stored_axes(folder)))
        for name, timings in sweeps.items():
            definitions[name] = _definition(name, timings, earlier)
            definitions |= _other_rows(definitions[name], timings, earlier, run)
        _require_readable(definitions, sweeps, earlier)
        for name, timings in sweeps.items():
            positions = {params: i for i, params in enumerate(cases_of(definitions[name]))}
            kept = _StoredRows(earlier, definitions[name])
            for timing in timings:
                params = tuple(timing.axes.values())
                case = Measured(name, positions[params], timing.record, run.card, run.dependencies)
                selection.setdefault(name, []).append(case.index)
                if not kept.match(params, rows.rows_of(timing.record, bool(run.harness))):
                    replaced += kept.hold(params)
                    changed.append(case)
        if changed:
            files.add(changed, quick=False)
    return Filed(files.path, definitions, selection, len(changed), replaced, files.notes)


def _stored_axes(folder: Path) -> dict[str, list[str]]:
    try:
        described = read_json(folder / "benchmarks.json")
    except DamagedFile:
        return {}
    return {
        name: entry["param_names"]
        for name, entry in described.items()
        if isinstance(entry, dict) and isinstance(entry.get("param_names"), list)
    }


def _sweeps(
    timings: Sequence[Timing], known: dict[str, list[str]]
) -> Iterator[tuple[str, list[Timing]]]:
    """By the name of their row. A row keeps the parameters that it was first stored with.

    A series is known by its values alone, so under other names they would be taken for old ones.
    """
    groups: dict[tuple[str, frozenset[str]], list[Timing]] = {}
    for timing in timings:
        groups.setdefault((timing.benchmark, frozenset(timing.axes)), []).append(timing)
    for (benchmark, _), group in groups.items():
        axes = list(group[0].axes)
        joined = [", ".join(sorted(axes))]
        size = math.prod(len({timing.axes[axis] for timing in group}) for axis in axes)
        is_sparse = size > max(_LARGE_SWEEP, _SPARSE_SWEEP * len(group))
        wanted = joined if is_sparse else axes
        name = rows.name_of(benchmark, series.TIME.tag)
        if sorted(known.setdefault(name, wanted)) not in (joined, sorted(wanted)):
            label = "_and_".join(sorted(axes)) or "nothing"
            name = rows.name_of(
                f"{benchmark}.{'at' if is_sparse else 'by'}_{label}", series.TIME.tag
            )
        order = known.setdefault(name, wanted)
        yield name, [replace(timing, axes=_arranged(timing.axes, order)) for timing in group]


def _arranged(axes: dict[str, str], order: list[str]) -> dict[str, str]:
    if axes.keys() == set(order):
        return {axis: axes[axis] for axis in order}
    return {order[0]: f"({', '.join(axes[axis] for axis in sorted(axes))})"}


def _definition(name: str, timings: list[Timing], earlier: list[dict[str, Any]]) -> Definition:
    kept = [row for data in earlier if (row := reading.cells_of(data, name))]
    # A failure or a skip does not say how the case would have been timed.
    methods = [*(timing.method for timing in timings), *(row["version"] for row in kept)]
    names = list(timings[0].axes)
    sweeps = [row["params"] for row in kept if len(row["params"]) == len(names)]
    sweeps += [[[value] for value in timing.axes.values()] for timing in timings]
    return {
        "name": name,
        "type": "track",
        "unit": "seconds",
        "version": next(filter(None, methods), ""),
        "param_names": names,
        "params": [
            list(dict.fromkeys(value for sweep in sweeps for value in sweep[axis]))
            for axis in range(len(names))
        ],
        "lookback": {},  # it has companion rows, as a class of the harness does
    }


def _other_rows(
    own: Definition, timings: list[Timing], earlier: list[dict[str, Any]], run: ToolRun
) -> Iterator[tuple[str, Definition]]:
    """The rows of the harness that are no plain companions of the time."""
    written = {row for timing in timings for row in rows.rows_of(timing.record)}
    for kind in series.BESIDE:
        name = _sibling(own["name"], row := rows.row_of(kind.tag))
        if row in written or any(name in data["results"] for data in earlier):
            yield name, own | {"name": name, "unit": kind.unit, "lookback": {"measured": True}}
    for row in written & rows.RUN_ROWS.keys():
        name, (_, unit, fields) = _sibling(own["name"], row), rows.RUN_ROWS[row]
        axes = {"params": [[repr(run.probe[f])] for f in fields], "param_names": list(fields)}
        version = rows.companion_version(own["version"])
        yield name, own | axes | {"name": name, "unit": unit, "version": version}


def _sibling(name: str, row: str) -> str:
    return f"{rows.family_of(name)}.{row}"


def _require_readable(
    definitions: Mapping[str, Definition],
    sweeps: Mapping[str, list[Timing]],
    earlier: list[dict[str, Any]],
) -> None:
    sizes = {
        name: math.prod(map(len, reading.cells_of(data, name)["params"]))
        for data in earlier
        for name in data["results"]
    }
    for name, timings in sweeps.items():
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
