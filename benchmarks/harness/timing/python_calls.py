"""The time and the calls of each of the project's Python functions, by `sys.setprofile`.

cProfile cannot tell which function a library called back for, as from `Module.__call__`. Under
Python 3.12, code that was once profiled stays slower, so no sample may follow in this process.
"""

import gc
import itertools
import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from types import CodeType, FrameType
from typing import Any

from ..record.profile import Function, Profile
from . import compiled
from .host import Action, Host
from .loop import PERIOD
from .places import is_part_of_another, own_path, place_of

MOST_EVENTS = 3_000_000  # which take about 200 MB and two seconds
LONGEST_REPEATED = 0.05  # seconds; what profiling costs the first time is nothing to such a call
LONGEST_IN_FULL = 5e-3  # for a whole period of calls
FEWEST_CALLS, PLAIN_CALLS = 3, 5
GPU_BOUND = 4  # times the host's part, beyond which that decides nothing
ROUND_TRIP = 50e-6  # more than the least work takes to start and be waited for
_FIELDS = 3  # of an event: its code, its kind and its time

Key = tuple[str, int, str]  # a function's file, first line and qualified name


class TooManyCalls(Exception):
    pass


@dataclass
class _Tally:
    calls: int = 0
    library_calls: int = 0
    events: int = 0
    seconds: float = 0.0


@dataclass
class _Call:
    """One call of the benchmark. What no function of the project's encloses is under None."""

    tallies: dict[Key | None, _Tally] = field(default_factory=lambda: defaultdict(_Tally))
    entered: list[tuple[Key, Key | None]] = field(default_factory=list)  # parts, with their wholes

    def total(self, what: str) -> Any:
        return sum(getattr(tally, what) for tally in self.tallies.values())


def profile_python(backend: Host, call: Action, restore: Action | None) -> Profile:
    """Of a call that has run before."""
    collecting = gc.isenabled()
    gc.disable()  # whose pauses would fall on any function
    try:
        host = whole = math.inf
        for made in range(1, PLAIN_CALLS + 1):
            host, whole = min((host, whole), backend.one_call(call, restore))
            if made >= (number := _calls_to_profile(host, whole)):
                break
        spare = host < LONGEST_REPEATED  # Python 3.12 rewrites each function as it first meets it
        logs = _logs(backend, call, restore, spare + number)
        calls = list(map(_tallied, logs[spare:] or logs))
    finally:
        if collecting:
            gc.enable()
    return _summary(calls, host)


def _calls_to_profile(host: float, whole: float) -> int:
    if whole > LONGEST_REPEATED or whole > GPU_BOUND * host + ROUND_TRIP:
        return 1
    return PERIOD if whole < LONGEST_IN_FULL else FEWEST_CALLS


def events_of(
    backend: Host, call: Action, restore: Action | None, number: int
) -> list[list[tuple[CodeType, str, float]]]:
    """For each of so many calls, the code, the kind and the time of each event."""
    return [list(_events(log)) for log in _logs(backend, call, restore, number)]


def _events(log: list[Any]) -> Iterator[Any]:
    return zip(*(log[at::_FIELDS] for at in range(_FIELDS)), strict=True)


def _logs(backend: Host, call: Action, restore: Action | None, number: int) -> list[list[Any]]:
    """The events of so many calls, or of as many as there is room for."""
    log: list[Any] = []
    add, spans = log.extend, []

    def hear(frame: FrameType, event: str, _: object) -> None:
        add((frame.f_code, event, perf_counter()))
        if len(log) > _FIELDS * MOST_EVENTS:
            sys.setprofile(None)

    compiled.leave_alone(hear.__code__)
    earlier = sys.getprofile()
    sys.setprofile(hear)
    try:
        for _ in range(number):
            backend.wait(restore() if restore else None)
            start = len(log)
            result = call()
            end = len(log)
            backend.wait(result)
            if sys.getprofile() is not hear:
                break
            spans.append((start, end))
    finally:
        sys.setprofile(earlier)
    if not spans:
        raise TooManyCalls
    return [log[start:end] for start, end in spans]


def _tallied(log: list[Any]) -> _Call:
    """The time between two events goes to the innermost function of the project's."""
    found, owner, then = _Call(), None, log[2] if log else 0.0
    outer: list[Key | None] = []
    keys: dict[int, Key | None] = {}
    tally = found.tallies[None]
    for code, event, now in _events(log):
        tally.seconds += now - then
        tally.events += 1
        then = now
        if event == "call":
            outer.append(owner)
            key = keys[id(code)] if id(code) in keys else keys.setdefault(id(code), _key(code))
            if key and not is_part_of_another(key[2]):
                owner, tally = key, found.tallies[key]
                tally.calls += 1
            else:
                tally.library_calls += 1
                found.entered += [(key, owner)] if key else []
        elif event == "c_call":
            tally.library_calls += bool(outer)
        elif event == "return" and outer:
            tally = found.tallies[owner := outer.pop()]
    return found


def _key(code: CodeType) -> Key | None:
    file = code.co_filename
    return (file, code.co_firstlineno, code.co_qualname) if own_path(file) else None


def _summary(calls: Sequence[_Call], plain: float) -> Profile:
    # Calls that ran the same code differ only by the machine's hiccups, which only add.
    # Those that ran other code, as every eighth may, count for as many as they are.
    alike = defaultdict(list)
    for call in calls:
        alike[call.total("events")].append(call)
    events, usual = max(alike.items(), key=lambda item: len(item[1]))
    keys = list(filter(None, dict.fromkeys(itertools.chain(*(call.tallies for call in calls)))))

    def least(group: list[_Call], key: Key | None, what: str) -> float:
        return float(min(getattr(call.tallies[key], what) for call in group))

    slowed_by = sum(least(usual, key, "seconds") for key in [None, *keys]) - plain
    each_event = max(slowed_by, 0) / max(events, 1)

    def mean(key: Key | None, what: str) -> float:
        return sum(len(group) * least(group, key, what) for group in alike.values()) / len(calls)

    def seconds(key: Key | None) -> float:
        return max(mean(key, "seconds") - each_event * mean(key, "events"), 0)

    def functions() -> Iterator[Function]:
        for key in keys:
            counts = (_exact(mean(key, what)) for what in ("calls", "library_calls"))
            if place := place_of(*key):
                yield Function(place, next(counts), next(counts), _rounded(seconds(key)))

    made = statistics.mean(call.total("calls") + call.total("library_calls") for call in calls)
    longest_first = tuple(sorted(functions(), key=lambda function: -function.seconds))
    whole = _rounded(sum(map(seconds, [None, *keys])))
    profile = Profile({"python_calls": _exact(made)}, longest_first, seconds=whole)
    return compiled.with_compiler_facts(profile, keys, usual[0].entered)


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.3g}")


def _exact(mean: float) -> float:
    return int(mean) if mean == int(mean) else round(mean, 3)
