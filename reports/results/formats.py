"""Bring asv's result formats 1 and 2 to one shape."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookback_bench.harness.asv import reading
from reports.results.files import DamagedFile

MAX_FILE_VALUES = 1_000_000
EXISTING_ENV = "existing"
VERSIONED_ENV = re.compile(r"existing-py\d+\.\d+")  # as `lookback run` names it

_LAST_DATE_MS = 9e12  # pandas' dates end in the year 2262
_VALUE_TYPES = {float, int, bool, type(None)}


@dataclass(frozen=True)
class Row:
    """One benchmark's values, in the order of `itertools.product(*axes)`."""

    name: str
    axes: tuple[tuple[str, ...], ...]
    version: str
    started: float  # milliseconds since 1970; 0 if unknown
    values: list[float | None]
    errors: list[float]  # standard error of each value, from its samples; NaN if unknown
    quartiles: list[tuple[float, float]]  # of each value's samples; NaN if unknown
    samples: list[Any]  # of each value, as the file has them; None if it has none


@dataclass(frozen=True)
class ResultFile:
    commit: str
    date: int  # milliseconds since 1970
    machine: str | None
    gpu: str  # as asv's machine description names it
    env: str
    requirements: dict[str, str]  # those that asv pinned
    run: reading.Run
    rows: list[Row]
    faults: list[str]  # rows left out, and why


def parse_result_file(data: dict[str, Any]) -> ResultFile:
    commit, date, version = data.get("commit_hash"), data.get("date"), data.get("version", 1)
    if not isinstance(commit, str) or not commit or not isinstance(data.get("results"), dict):
        raise DamagedFile("it is no asv result file (it lacks commit_hash or results)")
    if version not in (1, 2):
        raise DamagedFile(f"it is in asv format {version!r}, and formats 1 and 2 are known")
    if not isinstance(date, int | float) or not abs(date) < _LAST_DATE_MS:
        raise DamagedFile(f"its date, {str(date)[:40]}, is no time in milliseconds")
    if version == 2 and not isinstance(data.get("result_columns"), list):
        raise DamagedFile("it lacks result_columns")
    try:
        cells = dict(_cells_2(data) if version == 2 else _cells_1(data))
        if sum(map(_size, cells.values())) > MAX_FILE_VALUES:
            raise DamagedFile(f"it describes more than the limit of {MAX_FILE_VALUES:,} values")
        run = reading.decode(data)
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise DamagedFile(str(error)) from error

    rows, faults = [], []
    for name, row in cells.items():
        if name not in run.companions:
            try:
                rows.append(_row(name, row))
            except (OverflowError, TypeError, ValueError) as error:
                faults.append(f"{name}: {error}")
    params, required = _as_dict(data.get("params")), _as_dict(data.get("requirements"))
    machine = params.get("machine")
    machine = run.hardware.name if run.hardware else machine and str(machine)
    gpu, env = str(params.get("gpu") or ""), _env(data, run)
    pinned = {name.removeprefix("pip+"): str(pin) for name, pin in required.items() if pin}
    return ResultFile(commit, int(date), machine or None, gpu, env, pinned, run, rows, faults)


def _env(data: Mapping[str, Any], run: reading.Run) -> str:
    env = str(data.get("env_name") or f"py{data.get('python', '')}")
    # Stock asv names an existing environment after the interpreter's path, which is no reason
    # to split a history.
    ours = run.hardware is not None and not data.get("env_vars")
    by_path = env.startswith("existing-") and not VERSIONED_ENV.fullmatch(env)
    return EXISTING_ENV if ours and by_path else env


def _cells_2(data: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any] | None]]:
    for name, row in data["results"].items():
        yield name, reading.cells_of(data, name) if isinstance(row, list) else None


def _cells_1(data: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    versions, starts = data.get("benchmark_version") or {}, data.get("started_at") or {}
    for name, row in data["results"].items():
        cells = dict(row) if isinstance(row, dict) else {"result": row}
        cells.update(version=versions.get(name), started_at=starts.get(name))
        if not isinstance(cells.get("result"), list | None):
            cells.update(result=[cells["result"]], samples=[cells.get("samples")])
        stats = cells.get("stats")
        stats = list(map(_as_dict, _as_list(stats)))
        for key in ("q_25", "q_75", "repeat"):
            cells[f"stats_{key}"] = [s.get(key) for s in stats]
        yield name, cells


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _size(cells: Mapping[str, Any] | None) -> int:
    axes = _as_list(cells.get("params")) if cells else []
    return math.prod(len(_as_list(axis)) for axis in axes)


def _row(name: str, cells: Mapping[str, Any] | None) -> Row:
    if cells is None:
        raise ValueError("its row is not a list")
    params = cells.get("params") or []
    if not isinstance(params, list) or not all(isinstance(axis, list) for axis in params):
        raise ValueError("its parameters are not lists")
    size = _size(cells)
    values = cells.get("result")
    values = [None] * size if values is None else _as_list(values)
    if len(values) != size:
        raise ValueError(f"it has {len(values)} values for {size} parameter combinations")
    if not set(map(type, values)) <= _VALUE_TYPES:
        raise ValueError("a value is not a number")
    started = cells.get("started_at")
    errors, quartiles = _spreads(cells, size)
    return Row(
        name=name,
        axes=tuple(tuple(map(str, axis)) for axis in params),
        version=str(cells.get("version") or ""),
        started=float(started) if isinstance(started, int | float) else 0.0,
        values=[None if value is None else float(value) for value in values],
        errors=errors,
        quartiles=quartiles,
        samples=_column(cells, "samples", size),
    )


def _column(cells: Mapping[str, Any], key: str, size: int) -> list[Any]:
    found = cells.get(key)
    return found if isinstance(found, list) and len(found) == size else [None] * size


def _spreads(cells: Mapping[str, Any], size: int) -> tuple[list[float], list[tuple[float, float]]]:
    """Each median's standard error and its quartiles, from asv's statistics or the samples."""
    errors, quartiles = [], []
    keys = ("stats_q_25", "stats_q_75", "stats_repeat", "samples")
    for low, high, count, samples in zip(*(_column(cells, key, size) for key in keys), strict=True):
        if (low is None or high is None or count is None) and isinstance(samples, list):
            low, high, count = _quartiles(np.sort(np.array(samples, float)))
        known = low is not None and high is not None and count is not None and count >= 3
        # 0.93 is 1.253 (a median's error, in those of a mean) over 1.349 (a normal's IQR).
        error = 0.93 * abs(high - low) / math.sqrt(count) if known else math.nan
        errors.append(error if math.isfinite(error) else math.nan)
        quartiles.append((low, high) if math.isfinite(error) else (math.nan, math.nan))
    return errors, quartiles


def _quartiles(ordered: NDArray[np.float64]) -> tuple[float, float, int]:
    count = len(ordered)
    if not count:
        return 0.0, 0.0, 0
    return float(ordered[count // 4]), float(ordered[-1 - count // 4]), count
