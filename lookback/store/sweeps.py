"""Arrange a list of cases, as other tools have them, into asv's sweeps."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from lookback_bench.harness.asv import rows
from lookback_bench.harness.asv.rows import Definition
from lookback_bench.harness.record import series

# asv stores every combination of a sweep's values. Where the combinations are this many, and
# this many times the cases, as for a list of shapes, the parameters are joined into one.
_LARGE_SWEEP, _SPARSE_SWEEP = 4096, 8


@dataclass
class Listed:
    """One case."""

    benchmark: str  # without the name of a row
    axes: dict[str, str]  # each parameter's repr, by its name

    @property
    def tag(self) -> str:
        return series.TIME.tag

    @property
    def key(self) -> object:
        return self.benchmark, self.tag, frozenset(self.axes.items())


Case = TypeVar("Case", bound=Listed)


def numbered_twins(cases: Iterable[Case]) -> list[Case]:
    """Cases of one run that share a name and parameters may be different code."""
    seen: dict[object, int] = {}
    numbered = []
    for case in cases:
        seen[case.key] = number = seen.get(case.key, 0) + 1
        numbered.append(replace(case, benchmark=case.benchmark + f".{number}" * (number > 1)))
    return numbered


def arrange(cases: Iterable[Case], stored: Mapping[str, list[str]]) -> dict[str, list[Case]]:
    """By the name of their row. A row keeps the parameters that it was first stored with.

    A series is known by its values alone, so under other names they would be taken for old ones.
    """
    groups: dict[tuple[str, str, frozenset[str]], list[Case]] = {}
    for case in cases:
        groups.setdefault((case.benchmark, case.tag, frozenset(case.axes)), []).append(case)
    known, sweeps = dict(stored), {}
    for (benchmark, tag, _), group in groups.items():
        axes = list(group[0].axes)
        joined = [", ".join(sorted(axes))]
        size = math.prod(len({case.axes[axis] for case in group}) for axis in axes)
        is_sparse = size > max(_LARGE_SWEEP, _SPARSE_SWEEP * len(group))
        wanted = joined if is_sparse else axes
        name = rows.name_of(benchmark, tag)
        if sorted(known.setdefault(name, wanted)) not in (joined, sorted(wanted)):
            label = "_and_".join(sorted(axes)) or "nothing"
            name = rows.name_of(f"{benchmark}.{'at' if is_sparse else 'by'}_{label}", tag)
        order = known.setdefault(name, wanted)
        sweeps[name] = [replace(case, axes=_arranged(case.axes, order)) for case in group]
    return sweeps


def _arranged(axes: dict[str, str], order: list[str]) -> dict[str, str]:
    if axes.keys() == set(order):
        return {axis: axes[axis] for axis in order}
    return {order[0]: f"({', '.join(axes[axis] for axis in sorted(axes))})"}


def define(
    name: str, cases: Sequence[Listed], version: str = "", kept: Iterable[list[list[str]]] = ()
) -> Definition:
    """The row of their time, wide enough for the `kept` sweeps too."""
    names = list(cases[0].axes)
    sweeps = [params for params in kept if len(params) == len(names)]
    sweeps += [[[value] for value in case.axes.values()] for case in cases]
    return {
        "name": name,
        "type": "track",
        "unit": "seconds",
        "version": version,
        "param_names": names,
        "params": [
            list(dict.fromkeys(value for sweep in sweeps for value in sweep[axis]))
            for axis in range(len(names))
        ],
        "lookback": {},  # it has companion rows, as a class of the harness does
    }


def beside(main: Definition, kind: series.Series) -> Definition:
    """The row of another series of the same cases."""
    plan: dict[str, Any] = {"measured": True} if kind in series.BESIDE else {}
    plan |= {"better": kind.better} if kind.better and not plan else {}
    name = rows.name_of(rows.family_of(main["name"]), kind.tag)
    return main | {"name": name, "unit": kind.unit, "lookback": plan}


def run_row(main: Definition, row: str, probe: Mapping[str, str]) -> Definition:
    """One that holds a yardstick, and the hardware as its parameters."""
    _, unit, fields = rows.RUN_ROWS[row]
    return main | {
        "name": f"{rows.family_of(main['name'])}.{row}",
        "unit": unit,
        "version": rows.companion_version(main["version"]),
        "params": [[repr(probe[field])] for field in fields],
        "param_names": list(fields),
        "lookback": {},
    }
