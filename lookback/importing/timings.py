"""The one shape to which every tool's results are brought."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from lookback_bench.harness.record.case import Facts, Record, Value
from lookback_bench.harness.record.flags import Flag
from lookback_bench.harness.record.machine import Hardware
from lookback_bench.harness.record.series import TIME, Series
from reports import text

from ..store.sweeps import Listed

#: Stands for a tool's version. The store takes a file that names none to fit any version.
UNKNOWN_VERSION = "unknown"


@dataclass
class Timing(Listed):
    record: Record
    #: Names what the time means. Times that were taken by different methods are never compared.
    method: str = ""
    #: What each of its series is that the harness does not know.
    kinds: list[Series] = field(default_factory=list)
    #: The axes that stored results may have for it.
    former: list[dict[str, str]] = field(default_factory=list)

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
    def tag(self) -> str:
        return self.record.tag

    def add(self, kind: Series, value: Value) -> None:
        if kind.tag not in self.record.series:
            self.record.series[kind.tag] = value
            self.kinds.append(kind)


@dataclass(frozen=True)
class Commit:
    """What a file says of the commit that it measured."""

    name: str  # its hash, or the start of that
    dirty: bool = False
    subject: str = ""
    url: str = ""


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
    commit: Commit | None = None
    #: Hashes that may be its commit's, or those of anything else.
    hints: list[str] = field(default_factory=list)
    settings: Sequence[str] = ()  # that stored results may have among their parameters
    file: str = ""
    notes: list[str] = field(default_factory=list)


def time_record(time: Value, amounts: Mapping[str, float], flags: int = 0) -> Record:
    # An amount that was found from a rate and a time is off in its last digits. Where the clock
    # saw no time pass the rate is infinite, and tells nothing.
    counts = {name: float(f"{n:.12g}") for name, n in amounts.items() if 0 <= n < math.inf}
    return Record({TIME.tag: time}, Facts(Flag(flags), counts))


def number_of(value: Any, what: str) -> float:
    """From a file, which may hold it as a string."""
    with contextlib.suppress(OverflowError, TypeError, ValueError):
        if not isinstance(value, bool):
            return float(value)
    raise ValueError(f"{what} must be a number, not {value!r:.40}")


def quantity(value: Any, what: str) -> float:
    """A time or a count."""
    if not 0 <= (number := number_of(value, what)) < math.inf:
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
