"""The one shape to which every tool's results are brought."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from reports import text
from reports.results import stored

#: Stands for a tool's version. The store takes a file that names none to fit any version.
UNKNOWN_VERSION = "unknown"
# A median's standard error is 0.93 IQR / sqrt(n), and 99% of a normal lies within 2.576 of them.
_INTERVAL_99 = 0.93 * 2.576


@dataclass
class Timing:
    """One case."""

    benchmark: str  # without the name of a row
    axes: dict[str, str]  # each parameter's repr, by its name
    #: By the last part of a row's name, as the harness gives them. None is a failure, NaN a skip.
    rows: dict[str, Any]
    #: Names what the time means. Times that were taken by different methods are never compared.
    method: str = ""
    reason: str = ""  # for a failure or a skip
    kernels: dict[str, Any] | None = None

    @classmethod
    def without_time(
        cls, benchmark: str, axes: dict[str, str], reason: str, *, failed: bool
    ) -> "Timing":
        rows = {stored.TIME_ROW: None if failed else math.nan, stored.FLAGS_ROW: 0}
        return cls(benchmark, axes, rows, reason=reason)

    @property
    def name(self) -> str:
        return text.case_name(self.benchmark, ", ".join(map("=".join, self.axes.items())))

    @property
    def key(self) -> object:
        return self.benchmark, frozenset(self.axes.items())

    @property
    def failed(self) -> bool:
        return self.rows[stored.TIME_ROW] is None

    @property
    def skipped(self) -> bool:
        time = self.rows[stored.TIME_ROW]
        return isinstance(time, float) and math.isnan(time)


@dataclass
class ToolRun:
    """What one tool measured on one machine."""

    tool: str  # the name of its results' environment
    hardware: stored.Hardware
    timings: list[Timing]
    dependencies: dict[str, str] = field(default_factory=dict)
    card: str = ""
    harness: str = ""  # its version, if Lookback's took the times
    date: int | None = None  # milliseconds since 1970: the commit's if known, or else the run's
    commit: str | None = None  # if the tool names it
    dirty: bool = False
    notes: list[str] = field(default_factory=list)


def timed_rows(time: Any, amounts: Mapping[str, float], flags: int = 0) -> dict[str, Any]:
    # An amount that was found from a rate and a time is off in its last digits.
    counts = {stored.CASE_ROWS + name: float(f"{n:.12g}") for name, n in amounts.items()}
    return {stored.TIME_ROW: time, stored.FLAGS_ROW: int(flags), **counts}


def summarised(middle: float, low: float, high: float, count: int) -> dict[str, Any]:
    """A time whose quartiles are known, but not its samples, with asv's statistics."""
    reach = _INTERVAL_99 * (high - low) / math.sqrt(max(count, 1))
    interval = {"ci_99_a": middle - reach, "ci_99_b": middle + reach}
    return {"result": middle, "stats": {"q_25": low, "q_75": high, "repeat": count, **interval}}


def middle_of(cell: Any) -> Any:
    """The value that asv stores for one of a `Timing`'s rows."""
    if not isinstance(cell, dict):
        return cell
    return statistics.median(cell["samples"]) if "samples" in cell else cell["result"]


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
