"""What benchmarks.json says of each benchmark, and the names of cases."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from lookback_bench.harness.asv import rows
from lookback_bench.harness.record.series import Clock, Series
from reports.text import case_name, plain

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")
_QUOTED = re.compile(r"u?'([^'\\]+)'")
_LITERAL = re.compile(r"None|True|False|[-+.\de]+")
_UNIT_BY_PREFIX = (
    (re.compile(r"time(raw)?_|Time(raw)?[A-Z_]"), "seconds"),
    (re.compile(r"(peak)?mem_|(Peak)?Mem[A-Z_]"), "bytes"),
)


@dataclass(frozen=True)
class Case:
    """One benchmark with one combination of parameters."""

    benchmark: str
    reprs: tuple[str, ...]  # as asv stores them
    names: tuple[str, ...]  # empty where benchmarks.json no longer describes these axes
    values: tuple[str, ...]  # for reading
    params: str  # `size=1024, dtype=int32`
    unit: str
    #: What it is, if the harness measured it.
    series: Series | None = None
    #: The benchmark that it was measured beside, if it is not the main series of its class.
    beside: str = ""

    @property
    def main(self) -> str:
        return self.beside or self.benchmark

    @property
    def family(self) -> str:
        """The name that all the series of a class share, and any other benchmark's own."""
        return rows.family_of(self.benchmark) if self.series else self.benchmark

    @property
    def whole(self) -> tuple[str, tuple[str, ...]]:
        """Equal for the series of one case, which counts once however many it has."""
        return self.main, self.reprs

    @property
    def is_exact(self) -> bool:
        """Whether it is a count of bytes, which no noise moves."""
        return self.unit == "bytes"

    @property
    def name(self) -> str:
        return case_name(self.benchmark, self.params)

    @property
    def asv_name(self) -> str:
        """What `--bench` is matched against."""
        return case_name(self.benchmark, ", ".join(self.reprs))

    def names_itself(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.search, (self.benchmark, self.name, self.asv_name)))

    def names_its_case(self, pattern: re.Pattern[str]) -> bool:
        """As --bench chooses."""
        return self.names_itself(pattern) or replace(self, benchmark=self.main).names_itself(
            pattern
        )

    def matches(self, pattern: re.Pattern[str]) -> bool:
        """As rules and acceptances do: what is said of a case's time holds for all its times."""
        is_time = self.series is not None and self.series.clock != Clock.NONE
        return self.names_its_case(pattern) if is_time else self.names_itself(pattern)


class Suite:
    """Numbers the cases. A case is known by its values, so a new value moves no other."""

    def __init__(self, described: Mapping[str, Any]) -> None:
        self.cases: list[Case] = []
        self._described = described
        self._numbers: dict[tuple[str, tuple[str, ...]], int] = {}

    def number(self, benchmark: str, reprs: tuple[str, ...]) -> int:
        benchmark, reprs = rows.present_name(benchmark, reprs, self._described)
        key = benchmark, tuple(_ADDRESS.sub("", value) for value in reprs)
        if key not in self._numbers:
            self._numbers[key] = len(self.cases)
            self.cases.append(self._describe(*key))
        return self._numbers[key]

    def _describe(self, benchmark: str, reprs: tuple[str, ...]) -> Case:
        entry = self._described.get(benchmark)
        entry = entry if isinstance(entry, dict) else {}
        names = entry.get("param_names")
        fits = isinstance(names, list) and len(names) == len(reprs)
        names = tuple(plain(str(name)) for name in names or ()) if fits else ()
        values = tuple(plain(_unquote(value)) for value in reprs)
        labelled = map("=".join, zip(names, values, strict=True)) if names else values
        series, main = rows.series_of(benchmark, entry), rows.main_of(benchmark, self._described)
        unit = plain(str(entry.get("unit") or (series.unit if series else _guess_unit(benchmark))))
        labels = reprs, names, values, ", ".join(labelled)
        return Case(plain(benchmark), *labels, unit, series, plain(main) * (main != benchmark))


def _unquote(value: str) -> str:
    """Drop a string's quotes, unless that would turn '1' into 1."""
    match = _QUOTED.fullmatch(value)
    return match[1] if match and not _LITERAL.fullmatch(match[1]) else value


def _guess_unit(benchmark: str) -> str:
    method = benchmark.rpartition(".")[2]
    return next((unit for prefix, unit in _UNIT_BY_PREFIX if prefix.match(method)), "")
