"""What benchmarks.json says of a suite, and the names and positions of its cases."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

from lookback_bench.harness.asv import rows
from lookback_bench.harness.asv.rows import Definition, Params
from lookback_bench.harness.record.case import Record
from lookback_bench.harness.record.kernels import Breakdown

#: Positions among a benchmark's cases, by its name. A class of the harness is there once, under
#: the name of its main series.
Selection = dict[str, list[int]]


def case_name(benchmark: str, params: Params) -> str:
    """The text that --bench searches, as in asv: `scan.Scan.track_time('int32', 1024)`."""
    return f"{benchmark}({', '.join(params)})" if params else benchmark


def cases_of(definition: Definition) -> list[Params]:
    return list(itertools.product(*definition["params"]))


def count_cases(selection: Selection) -> int:
    return sum(map(len, selection.values()))


def uses_harness(definition: Definition) -> bool:
    return "lookback" in definition


def series_by_main(definitions: Mapping[str, Definition]) -> dict[str, list[str]]:
    """The benchmarks that are measured together, by the one that stands for them and is first."""
    found: dict[str, list[str]] = {}
    for name, definition in definitions.items():
        if not rows.is_companion(definition["version"]):
            main = rows.main_of(name, definitions)
            found.setdefault(main, [main]).extend([name] * (name != main))
    return found


@dataclass
class Measured:
    """One finished case."""

    benchmark: str
    index: int
    record: Record
    #: What it was measured with: the GPU, and the version of each distribution imported so far.
    card: str = ""
    dependencies: dict[str, str] = field(default_factory=dict)

    @property
    def activity(self) -> str:
        return self.benchmark

    @property
    def notes(self) -> list[str]:
        return self.record.notes


@dataclass
class Traced:
    """Follows a case that was timed on a GPU."""

    benchmark: str
    index: int
    kernels: Breakdown | None
    notes: list[str] = field(default_factory=list)
    card: str = ""

    @property
    def activity(self) -> str:
        return f"kernels of {self.benchmark}"
