"""Read a whole results folder into flat arrays, one entry per value."""

import itertools
import math
from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reports.errors import UserError
from reports.results import metrics, stored
from reports.results.files import DamagedFile, read_json
from reports.results.formats import EXISTING_ENV, VERSIONED_ENV, ResultFile, Row, parse_result_file
from reports.results.suite import Case, Suite
from reports.text import plain

OK, FAILED, SKIPPED = range(3)
STATUS_NAMES = ("ok", "failed", "skipped")
PEER_COLUMNS = "peer:"

_COLUMNS = {
    **dict.fromkeys(["source", "case", "version"], "i"),
    **dict.fromkeys(["status", "disturbed", "stale", "on_device", "precision"], "b"),
    **dict.fromkeys(["value", "started", *metrics.AMOUNTS, "copy", "ceiling"], "d"),
    **dict.fromkeys(["error", "q25", "q75"], "f"),
}
# An enum's arithmetic is too slow for every value.
_DISTURBANCES, _HOST_BOUND = int(stored.DISTURBANCES), int(stored.HOST_BOUND)
_STALE = int(stored.Flag.STALE)
_NOTHING_KNOWN = stored.CaseFacts()


class MissingResults(UserError, FileNotFoundError):
    """The results folder is not there."""


@dataclass(frozen=True)
class Source:
    """One result file."""

    commit: str  # the hash, or the label of a throwaway commit
    stored_hash: str
    throwaway: bool
    date: int
    machine: str
    env: str
    backend: str  # "cuda", "host", or "" for another project's results
    driver: str
    subject: str
    parents: tuple[str, ...]
    copy_bandwidth: float | None
    started: float
    flags: stored.Flag
    kernels_file: Path | None = None  # its own path, if it holds kernels
    gpu: str = ""  # its model
    card: str = ""  # which GPU of that model
    harness: str = ""  # its version
    dependencies: Mapping[str, str] = field(default_factory=dict, hash=False)  # their versions
    ceilings: Mapping[str, float] = field(default_factory=dict, hash=False)  # FLOP/s by precision


@dataclass(frozen=True)
class Results:
    """`points` has the columns of `_COLUMNS`, and `peer:NAME` in seconds for each peer."""

    path: Path
    sources: list[Source]
    cases: list[Case]
    points: pd.DataFrame
    warnings: list[str]


def read_folder(path: Path) -> Results:
    """Read every result file. What cannot be read is left out and named in `warnings`."""
    if not path.is_dir():
        problem = "is not a folder" if path.exists() else "does not exist"
        raise MissingResults(
            f"The results folder {path} {problem}. Measure with `lookback run`, "
            "or name an asv results folder with --results."
        )
    reader = _Reader(path)
    folders = [entry for entry in reader.entries(path) if entry.is_dir()]
    for folder in [path, *folders]:
        for file in reader.entries(folder):
            if file.suffix == ".json" and file.name not in ("benchmarks.json", "machine.json"):
                reader.add(file)
    return reader.finish()


def require_values(results: Results) -> None:
    if not len(results.points):
        inner = results.path / "results"
        hint = f"Did you mean {inner}?" if inner.is_dir() else "Measure with `lookback run`."
        causes = "".join(f"\n  {warning}" for warning in results.warnings[:5])
        raise UserError(f"{results.path} holds no asv results that can be read. {hint}{causes}")


def _one_existing_env(sources: list[Source]) -> list[Source]:
    """Let stock asv's runs join `lookback run`'s, where those all used one version of Python."""
    envs: dict[str, set[str]] = defaultdict(set)
    for source in sources:
        if VERSIONED_ENV.fullmatch(source.env):
            envs[source.machine].add(source.env)
    return [
        replace(s, env=min(envs[s.machine]))
        if s.env == EXISTING_ENV and len(envs[s.machine]) == 1
        else s
        for s in sources
    ]


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        self.sources: list[Source] = []
        self.suite = Suite(self._optional(path / "benchmarks.json"))
        self.columns: dict[str, array[Any]] = {k: array(code) for k, code in _COLUMNS.items()}
        self.peers: dict[str, tuple[array[int], array[float]]] = defaultdict(
            lambda: (array("i"), array("d"))
        )
        self.versions: dict[str, int] = {}
        self.machines: dict[Path, dict[str, Any]] = {}
        self.sweeps: dict[object, list[tuple[tuple[str, ...], int]]] = {}

    def entries(self, folder: Path) -> list[Path]:
        try:
            return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        except OSError as error:
            self._warn(folder, error.strerror)
            return []

    def add(self, path: Path) -> None:
        try:
            file = parse_result_file(read_json(path))
        except DamagedFile as error:
            self._warn(path, error)
            return
        for fault in file.faults:
            self._warn(f"part of {path}", fault)
        flags = stored.Flag(0)
        for row in file.rows:
            flags |= self._add_row(row, file.run)
        self.sources.append(self._source(path, file, flags))

    def finish(self) -> Results:
        columns = {name: np.asarray(column) for name, column in self.columns.items()}
        for name, (rows, seconds) in sorted(self.peers.items()):
            column = columns[PEER_COLUMNS + plain(name)] = np.full(len(columns["value"]), np.nan)
            column[np.asarray(rows)] = seconds
        columns["on_device"] = columns["on_device"].view(bool)
        points = pd.DataFrame(columns, copy=False)
        warnings = list(dict.fromkeys(self.warnings))
        return Results(
            self.path, _one_existing_env(self.sources), self.suite.cases, points, warnings
        )

    def _add_row(self, row: Row, run: stored.Run) -> stored.Flag:
        """Gives the flags of all its cases."""
        key = row.name, row.axes
        if key not in self.sweeps:
            combinations = itertools.product(*row.axes)
            self.sweeps[key] = [(p, self.suite.number(row.name, p)) for p in combinations]
        columns, known = self.columns, run.cases.get(row.name, {})
        first, flags = len(columns["value"]), 0
        on_gpu = run.hardware is not None and run.hardware.backend == "cuda"
        by_harness = on_gpu and row.name.endswith(stored.TIME_ROWS) and row.name in run.cases
        for (params, case), value, error, (low, high) in zip(
            self.sweeps[key], row.values, row.errors, row.quartiles, strict=True
        ):
            status = FAILED if value is None else SKIPPED if value != value else OK
            if status == SKIPPED and run.not_run(row.name, params):
                continue
            facts = known.get(params, _NOTHING_KNOWN)
            flags |= (bits := int(facts.flags))
            for name, seconds in facts.peers.items():
                if seconds:
                    self.peers[name][0].append(len(columns["value"]))
                    self.peers[name][1].append(seconds)
            columns["case"].append(case)
            columns["status"].append(status)
            columns["value"].append(math.nan if value is None else value)
            columns["error"].append(error)
            columns["q25"].append(low)
            columns["q75"].append(high)
            columns["on_device"].append(by_harness and not bits & _HOST_BOUND)
            for name in metrics.AMOUNTS:
                columns[name].append(facts.amounts.get(name, math.nan))
            columns["copy"].append(facts.copy_bandwidth or math.nan)
            precision = facts.precision_at(value or 0)
            columns["precision"].append(stored.PRECISIONS.index(precision) if precision else -1)
            columns["ceiling"].append(facts.ceilings.get(precision, math.nan))
            columns["disturbed"].append(bool(bits & _DISTURBANCES))
            columns["stale"].append(bool(bits & _STALE))
        added = len(columns["value"]) - first
        version = self.versions.setdefault(row.version, len(self.versions))
        columns["source"].extend([len(self.sources)] * added)
        columns["version"].extend([version] * added)
        columns["started"].extend([row.started] * added)
        return stored.Flag(flags)

    def _source(self, path: Path, file: ResultFile, flags: stored.Flag) -> Source:
        run, described = file.run, self._described(path.parent)
        on_gpu = run.hardware and run.hardware.backend == "cuda"
        gpu = run.hardware.model if run.hardware and on_gpu else file.gpu or described.get("gpu")
        return Source(
            commit=plain(run.label or file.commit),
            stored_hash=file.commit,
            throwaway=run.label is not None,
            date=file.date,
            machine=plain(file.machine or str(described.get("machine") or path.parent.name)),
            env=plain(file.env),
            backend=run.hardware.backend if run.hardware else "",
            driver=plain(run.hardware.driver) if run.hardware else "",
            subject=plain(run.subject or ""),
            parents=run.parents,
            copy_bandwidth=run.copy_bandwidth,
            started=max((row.started for row in file.rows), default=0.0),
            flags=flags,
            kernels_file=path if run.has_kernels else None,
            gpu=plain(str(gpu or "")),
            ceilings={plain(name): rate for name, rate in run.ceilings.items()},
            card=plain(run.card),
            harness=plain(run.harness),
            dependencies={
                plain(name): plain(version)
                for name, version in (file.requirements | run.dependencies).items()
            },
        )

    def _described(self, folder: Path) -> dict[str, Any]:
        if folder not in self.machines:
            self.machines[folder] = self._optional(folder / "machine.json")
        return self.machines[folder]

    def _optional(self, path: Path) -> dict[str, Any]:
        try:
            return read_json(path) if path.exists() else {}
        except DamagedFile as error:
            self._warn(path, error)
            return {}

    def _warn(self, what: object, reason: object) -> None:
        self.warnings.append(plain(f"Left out {what}: {reason}"))
