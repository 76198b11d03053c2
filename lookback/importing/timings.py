"""The one shape to which every tool's results are brought."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from lookback_bench.harness.record.case import Facts, Record, Value
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.machine import Hardware
from lookback_bench.harness.record.series import TIME
from reports import text

#: Stands for a tool's version. The store takes a file that names none to fit any version.
UNKNOWN_VERSION = "unknown"


@dataclass
class Timing:
    """One case."""

    benchmark: str  # without the name of a row
    axes: dict[str, str]  # each parameter's repr, by its name
    record: Record  # whose main series is always the time
    #: Names what the time means. Times that were taken by different methods are never compared.
    method: str = ""

    @classmethod
    def without_time(
        cls, benchmark: str, axes: dict[str, str], reason: str, *, failed: bool
    ) -> "Timing":
        record = Record.failure(TIME.tag, reason) if failed else Record.skip(TIME.tag, reason)
        return cls(benchmark, axes, record)

    @property
    def name(self) -> str:
        return text.case_name(self.benchmark, ", ".join(map("=".join, self.axes.items())))

    @property
    def key(self) -> object:
        return self.benchmark, frozenset(self.axes.items())


@dataclass
class ToolRun:
    """What one tool measured on one machine."""

    tool: str  # the name of its results' environment
    hardware: Hardware
    timings: list[Timing]
    dependencies: dict[str, str] = field(default_factory=dict)
    card: str = ""
    harness: str = ""  # its version, if Lookback's took the times
    probe: dict[str, str] = field(default_factory=dict)  # of the machine, likewise
    date: int | None = None  # milliseconds since 1970: the commit's if known, or else the run's
    commit: str | None = None  # if the tool names it
    dirty: bool = False
    notes: list[str] = field(default_factory=list)


def time_record(time: Value, amounts: Mapping[str, float], flags: int = 0) -> Record:
    # An amount that was found from a rate and a time is off in its last digits.
    counts = {name: float(f"{amount:.12g}") for name, amount in amounts.items()}
    return Record({TIME.tag: time}, Facts(Flag(flags), counts))


def quantity(value: Any, what: str) -> float:
    """A time or an amount from a file, which may hold it as a string."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (OverflowError, TypeError, ValueError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{what} must be a number, 0 or more, not {value!r:.40}")
    return number


def date_of(stamp: object) -> int | None:
    """None if it is no ISO date: old tools write dates as the locale does."""
    try:
        moment = datetime.fromisoformat(str(stamp))
    except ValueError:
        return None
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def program_name(path: str) -> str:
    """Starts its benchmarks' names, which programs often share: all of CUB's are `base`."""
    return path.replace("\\", "/").rpartition("/")[2].removesuffix(".exe").removesuffix(".py")


def name_of_test(node_id: str) -> str:
    """`tests.test_ops.TestSum.test_rows`, from pytest's id of one of that function's cases."""
    path, _, inside = node_id.partition("::")
    parts = [*path.removesuffix(".py").split("/"), *inside.partition("[")[0].split("::")]
    return ".".join(filter(None, parts))
