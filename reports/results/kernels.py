"""The kernels stored with each case. They are read on demand, as a history's would fill memory."""

import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from reports.results import stored
from reports.results.files import DamagedFile, read_json
from reports.results.folder import Source
from reports.results.suite import Case
from reports.text import plain

_LARGEST = 2.0**63


@dataclass(frozen=True)
class Kernel:
    """All that one call launches under one name. Copies and memsets have no resources."""

    name: str
    seconds: float
    spread: float  # of `seconds`, between the quartiles of the recorded calls
    launches: int
    registers: int | None = None  # a thread
    shared_bytes: int | None = None  # a block
    local_bytes: int | None = None  # spills and stack, a thread
    blocks: int | None = None
    threads: int | None = None  # a block


@dataclass(frozen=True)
class Breakdown:
    kernels: tuple[Kernel, ...]
    complete: bool  # False if recorded without CUPTI, which shows only Lookback's own kernels

    @property
    def seconds(self) -> float:
        return sum(kernel.seconds for kernel in self.kernels)


class KernelReader:
    """Keeps the few files that were read last."""

    def __init__(self) -> None:
        self._read = functools.lru_cache(maxsize=8)(_read_file)

    def find(self, source: Source, case: Case) -> Breakdown | None:
        if source.kernels_file is None:
            return None
        return self._read(source.kernels_file).get((case.benchmark, stored.params_key(case.reprs)))


def _read_file(path: Path) -> dict[tuple[str, str], Breakdown]:
    try:
        found = stored.read_kernels(read_json(path))
        return {(plain(name), key): _breakdown(entry) for name, key, entry in found if entry}
    except DamagedFile as error:
        cause = str(error)
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError) as e:
        cause = f"they are damaged ({e!r})"
    print(plain(f"lookback: warning: Left out the kernels of {path}: {cause}"), file=sys.stderr)
    return {}


def _breakdown(entry: Mapping[str, Any]) -> Breakdown:
    return Breakdown(tuple(map(_kernel, entry["kernels"])), bool(entry["complete"]))


def _kernel(entry: Mapping[str, Any]) -> Kernel:
    known = (field.name for field in fields(Kernel)[1:])
    numbers = {key: entry[key] for key in known if entry.get(key) is not None}
    if not all(0 <= number < _LARGEST for number in numbers.values()):
        raise ValueError("a number is out of range")
    return Kernel(plain(entry["name"]), **numbers)
