"""Tile sizes and the like, from the tuning.toml in each primitive's folder.

A table's values are Hopper's. Its `portable` part has those that differ on other GPUs: they are
not measured, but leave several blocks room in a smaller shared memory. Its `tuner` part is for
tools/tune.py.
"""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, TypeVar

from ..errors import ArgumentValueError
from ..jit.modules import KERNEL_FILES, ROOT

_Plan = TypeVar("_Plan")

TUNING_FILES = {path: tomllib.loads(path.read_text()) for path in ROOT.glob("*/tuning.toml")}
TABLES = {name: table for file in TUNING_FILES.values() for name, table in file.items()}


def _values(table: Mapping[str, Any]) -> dict[str, int]:
    return {field: value for field, value in table.items() if isinstance(value, int)}


#: The table and the field that a name such as "ring_threads" stands for.
SETTINGS = {f"{name}_{field}": (name, field) for name in TABLES for field in _values(TABLES[name])}


@dataclass(frozen=True, eq=False)
class Tuning:
    tables: Mapping[str, SimpleNamespace]
    shared_bytes: int  # that a block may have
    early_launches: bool  # a kernel's blocks may start before the previous kernel ends
    kernel: str = ""  # forced, in place of its primitive's choice

    def __getitem__(self, table: str) -> SimpleNamespace:
        return self.tables[table]

    def changed(self, kernel: str = "", **settings: int) -> "Tuning":
        """With other values, as in `ring_threads=128`, or with one kernel forced."""
        if kernel and kernel not in KERNEL_FILES:
            raise ArgumentValueError(f"kernel is {kernel!r}, but there is no {kernel}.cu")
        tables = {name: SimpleNamespace(**vars(table)) for name, table in self.tables.items()}
        for name, value in settings.items():
            if name not in SETTINGS:
                raise ArgumentValueError(f"{name} is not TABLE_FIELD for any tuning.toml")
            setattr(tables[SETTINGS[name][0]], SETTINGS[name][1], value)
        return replace(self, tables=tables, kernel=kernel or self.kernel)

    def choose(
        self, planners: Mapping[str, Callable[[], _Plan | None]], preferred: Iterable[str]
    ) -> _Plan:
        """The plan of the forced kernel, or of the first preferred one that can do the call."""
        for kernel in [self.kernel] if self.kernel in planners else preferred:
            if plan := planners[kernel]():
                return plan
        raise ArgumentValueError(f"the kernel {kernel} is forced, but cannot take these arrays")


def _tables(part: str) -> dict[str, SimpleNamespace]:
    return {
        name: SimpleNamespace(**_values(table) | table.get(part, {}))
        for name, table in TABLES.items()
    }


HOPPER = Tuning(_tables("hopper"), shared_bytes=227 * 1024, early_launches=True)
PORTABLE = Tuning(_tables("portable"), shared_bytes=64 * 1024, early_launches=False)


def tuning_for(architecture: int) -> Tuning:
    return HOPPER if architecture // 10 in (9, 10) else PORTABLE
