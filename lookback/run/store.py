"""One commit's result file. Each write merges under a lock and replaces the file whole."""

import dataclasses
import itertools
import json
import math
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from reports.errors import UserError
from reports.results import stored

from . import locks
from .checkout import Revision
from .launch import Measured
from .suite import Definition, Selection, cases_of

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# asv would put the interpreter's path here, and so split the history when a checkout moves.
ENVIRONMENT = f"existing-py{PYTHON}"

Cells = dict[int, Any]  # new values of one row, by position


def machine_name(hardware: stored.Hardware) -> str:
    model = re.sub(r"\((R|TM)\)", "", hardware.model)
    return re.sub(r"[^A-Za-z0-9.]+", "-", f"{hardware.backend} {model}").strip("-.")


class ResultFile:
    def __init__(
        self,
        folder: Path,
        hardware: stored.Hardware,
        revision: Revision,
        definitions: Mapping[str, Definition],
    ) -> None:
        from asv.results import get_filename

        self._folder, self._hardware, self._revision = folder, hardware, revision
        self._definitions = definitions
        self._machine = machine_name(hardware)
        self._name = get_filename(self._machine, revision.commit, ENVIRONMENT)
        self.path: Path = folder / self._name
        self.notes: list[str] = []

    def missing(self, selection: Selection, *, quick: bool, peers: bool) -> Selection:
        """The cases that are absent, failed, or were measured with less care than is now asked."""
        data = self._usable_data()
        if data is None:
            return selection
        run = stored.decode(data)
        left = {
            name: [index for index in indices if not done[index]]
            for name, indices in selection.items()
            for done in [self._finished(data, run, name, quick, peers)]
        }
        return {name: indices for name, indices in left.items() if indices}

    def untraced(self, selection: Selection) -> list[tuple[str, int]]:
        """The cases that were timed by a run which ended before it had recorded their kernels."""
        data = self._usable_data()
        kept = data["lookback"].get("kernels", {}) if data else {}
        return [
            (name, index)
            for name in selection.keys() & kept.keys()
            for cases in [cases_of(self._definitions[name])]
            for index in selection[name]
            if kept[name].get(stored.params_key(cases[index]), {}) is None
        ]

    def _finished(
        self, data: dict[str, Any], run: stored.Run, name: str, quick: bool, peers: bool
    ) -> list[bool]:
        definition = self._definitions[name]
        row = stored.cells_of(data, name)
        kept = (
            dict(stored.values_by_params(row))
            if row.get("version") == definition["version"]
            else {}
        )
        finished = []
        for params in cases_of(definition):
            value, case = kept.get(params), run.case(name, params)
            if value is None or value != value:  # a skip costs little, and its cause may be gone
                finished.append(False)
            elif case is None:
                finished.append(quick or name not in data["lookback"].get("quick", ()))
            else:
                careful = quick or stored.Flag.QUICK not in case.flags
                finished.append(careful and (not peers or stored.Flag.PEERS in case.flags))
        return finished

    def add(
        self, batch: Sequence[Measured], *, quick: bool, peers: bool = False, force: bool = True
    ) -> None:
        """Without `force`, a case that another run has finished meanwhile keeps that value."""
        from asv.results import Results

        self.path.parent.mkdir(parents=True, exist_ok=True)
        revision = self._revision
        params = {"machine": self._machine, "python": PYTHON}
        results = Results(params, {}, revision.commit, revision.date, PYTHON, ENVIRONMENT, {})
        with (
            locks.hold(self._folder / ".lock"),
            tempfile.TemporaryDirectory(prefix="lookback-") as staging,
        ):
            old = self._usable_data()
            if old is not None and not force:
                run, names = stored.decode(old), {case.benchmark for case in batch}
                done = {name: self._finished(old, run, name, quick, peers) for name in names}
                batch = [
                    c for c in batch if c.kernels is not None or not done[c.benchmark][c.index]
                ]
            if old is not None:
                results.load_data(str(self._folder))
            elif self.path.exists():
                self._set_aside()
            for definition, cells in self._rows(batch, list(results.get_all_result_keys())):
                _merge_row(results, definition, cells)
            results.save(staging)
            data = json.loads(Path(staging, self._name).read_text())
            data["lookback"] = self._header(old["lookback"] if old else {}, batch, quick)
            self._describe_folder()
            _write(self.path, data)

    def _rows(
        self, batch: Sequence[Measured], kept: Sequence[str]
    ) -> Iterator[tuple[Definition, Cells]]:
        definitions = dict(self._definitions)
        rows: dict[str, Cells] = {}
        for case in (case for case in batch if case.kernels is None):
            own = definitions[case.benchmark]
            prefix = case.benchmark.removesuffix(case.benchmark.rpartition(".")[2])
            values = {case.benchmark: math.nan}
            if "lookback" in own:
                # Companions of an earlier run must not be read beside the new time.
                kinds = tuple(prefix + kind for kind in stored.ROWS_OF_A_CASE)
                values |= {name: math.nan for name in kept if name.startswith(kinds)}
            values |= {prefix + method: value for method, value in case.values.items()}
            for name, value in values.items():
                if name not in definitions:  # a peer's row, which asv does not discover
                    version = stored.COMPANION_VERSION + own["version"]
                    definitions[name] = {**own, "name": name, "version": version}
                index = 0 if name == prefix + stored.COPY_ROW else case.index
                rows.setdefault(name, {})[index] = value
        return ((definitions[name], cells) for name, cells in rows.items())

    def _header(
        self, old: dict[str, Any], batch: Sequence[Measured], quick: bool
    ) -> dict[str, Any]:
        # Plain asv benchmarks have no flags of their own in which to say that they ran quickly.
        plain = {c.benchmark for c in batch if "lookback" not in self._definitions[c.benchmark]}
        hasty = set(old.get("quick", ()))
        return {
            **old,
            "version": stored.FORMAT,
            **dataclasses.asdict(self._hardware),
            **{
                key: getattr(self._revision, key) for key in ("label", "tree", "subject", "parents")
            },
            "quick": sorted(hasty | plain if quick else hasty - plain),
            "kernels": self._kernels(old.get("kernels", {}), batch),
        }

    def _kernels(self, kept: dict[str, Any], batch: Sequence[Measured]) -> dict[str, Any]:
        """A case that is timed again loses its earlier kernels. None marks those still to come."""
        for case in batch:
            definition, cases = (
                self._definitions[case.benchmark],
                kept.setdefault(case.benchmark, {}),
            )
            key = stored.params_key(cases_of(definition)[case.index])
            traced = self._hardware.backend == "cuda" and definition.get("lookback", {}).get(
                "kernels"
            )
            if case.kernels or (traced and case.values.get(stored.TIME_ROW)):
                cases[key] = case.kernels
            elif case.kernels is None or not cases.get(key):
                cases.pop(key, None)
        return {name: cases for name, cases in kept.items() if cases}

    def _usable_data(self) -> dict[str, Any] | None:
        """What is stored, if it measures the same code on the same software."""
        try:
            data = json.loads(self.path.read_bytes())
            header = data["lookback"]
            if header["version"] > stored.FORMAT:
                raise UserError(f"{self.path} was written by a newer Lookback; upgrade this one")
            if data["commit_hash"] != self._revision.commit:
                raise UserError(
                    f"{self.path} holds another commit that starts with the same digits"
                )
            same = (
                stored.decode(data).hardware == self._hardware
                and header["tree"] == self._revision.tree
            )
            return data if same and data["result_columns"] else None
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            return None

    def _set_aside(self) -> None:
        if self._revision.label:  # a throwaway's results last until its label is used again
            return
        names = (self.path.with_suffix(f".replaced-{number}") for number in itertools.count(1))
        kept = self.path.rename(next(name for name in names if not name.exists()))
        self.notes.append(
            f"This commit's earlier results were damaged or came from another driver or CuPy. "
            f"They are now {kept}"
        )

    def _describe_folder(self) -> None:
        machine = {"machine": self._machine, "version": 1}
        hardware = {"backend": self._hardware.backend, "model": self._hardware.model}
        _write(self.path.with_name("machine.json"), machine | hardware)
        index = self._folder / "benchmarks.json"
        try:
            known = dict(json.loads(index.read_bytes()))  # it may give units to older results
        except (FileNotFoundError, TypeError, ValueError):
            known = {}
        merged = {**known, **self._definitions, "version": 2}
        if merged != known:
            _write(index, merged)


def _merge_row(results: Any, definition: Definition, cells: Cells) -> None:
    from asv.runner import BenchmarkResult

    name, cases = definition["name"], cases_of(definition)
    kept = set()
    if name in results.get_all_result_keys():
        kept = set(itertools.product(*results.get_result_params(name)))
    # asv would store a case that is in neither as failed. It has only not been run.
    fresh = {index for index, params in enumerate(cases) if index in cells or params not in kept}
    values = [cells.get(index, math.nan) for index in range(len(cases))]
    sampled = [value if isinstance(value, dict) and "samples" in value else {} for value in values]
    result = BenchmarkResult(
        result=[True if extra else value for value, extra in zip(values, sampled, strict=True)],
        samples=[extra.get("samples") for extra in sampled],
        number=[extra.get("number") for extra in sampled],
        errcode=0,
        stderr="",
        profile=None,
    )
    results.add_result(definition, result, record_samples=True, selected_idx=fresh)


def _write(path: Path, data: object) -> None:
    partial = path.with_suffix(".partial")
    try:
        partial.write_text(json.dumps(data, separators=(",", ":")))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
