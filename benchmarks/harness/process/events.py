"""The plan that a measuring process is sent, and the events with which it answers.

Each is one line of JSON.
"""

import dataclasses
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field

from ..record.case import Record
from ..record.kernels import Breakdown
from ..record.offer import Offer
from ..record.plain_data import rebuild


@dataclass(frozen=True)
class Job:
    """One case."""

    module: str
    class_name: str
    tag: str  # of its main series
    params: tuple[str, ...]  # as asv lists them
    timeout: float
    time_only: bool = False  # its other series are not wanted
    #: Of a pytest case, whose module is a path that starts with ./: its key, and its call's name.
    test: tuple[str, ...] = ()

    @property
    def owner(self) -> tuple[str, str]:
        return self.module, self.class_name


@dataclass(frozen=True)
class Plan:
    jobs: tuple[Job, ...] = ()
    quick: bool = False
    peers: bool = False
    #: Without them it wants nothing but the series: no yardsticks either.
    kernels: bool = True
    #: Another process is measuring, so this one asks for each `Turn`.
    turns: bool = False
    versions: bool = False
    preload: tuple[str, ...] = ()  # libraries that workers will need


@dataclass
class Status:
    text: str


@dataclass
class CaseDone:
    """One for each job, in order."""

    number: int
    record: Record
    versions: dict[str, str] = field(default_factory=dict)


@dataclass
class KernelsDone:
    """Follows a case that was timed, with what one call of it does."""

    number: int
    kernels: Breakdown | None
    notes: list[str]


@dataclass
class Turn:
    """Nothing more happens until the client sends a line, which holds the `answer`."""

    number: int  # of the job that it has come to
    together: bool = False  # it will only start or end processes, or set a case up
    offer: Offer = field(default_factory=Offer)
    answer: Offer = field(default_factory=Offer)  # the other process's offer


@dataclass
class End:
    """Of a plan."""


@dataclass
class Fatal:
    text: str


Event = Status | CaseDone | KernelsDone | Turn | End | Fatal
_KINDS = {kind.__name__: kind for kind in Event.__args__}


def read_event(line: str | bytes) -> Event:
    kind, fields = json.loads(line)
    event: Event = rebuild(_KINDS[kind], fields)
    return event


def line_printer() -> Callable[[object], None]:
    """Prints JSON. From now on, anything else that is printed goes to stderr."""
    output = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return lambda data: print(json.dumps(data), file=output)


def event_printer() -> Callable[[Event], None]:
    write = line_printer()
    return lambda event: write([type(event).__name__, dataclasses.asdict(event)])
