"""What one call does when: on the GPU, and in Python. Each is the shortest of a few calls."""

import itertools
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from ..record.inspection import Span
from .activity import Activity, fitted
from .host import Action, Host
from .places import Frame, is_part_of_another, own_path, places_of
from .profiling import Profiler
from .python_calls import events_of

RECORDINGS = 3
QUICK_RECORDINGS, _QUICK_SECONDS = 30, 1e-3  # a quick call takes as many to warm up
_NOTABLE = 0.02  # of a call; from this a function deep in a library is shown too
_ON_HOST = {"wait": "wait for the GPU", "allocation": "allocation from the driver"}


def gpu_spans(
    backend: Host,
    call: Action,
    restore: Action | None,
    profiler: Profiler,
    stacks: Sequence[tuple[Activity, Iterable[Frame]]],
) -> list[Span]:
    """Outside the profiler's session, which slows launches. So does finding their `stacks`, which
    are therefore those of an earlier call."""
    assert profiler.record_origins
    lines = defaultdict(list)
    for activity, stack in sorted(stacks, key=lambda each: each[0].launch):
        lines[activity.name].append(_line(stack))
    attempts = []
    with profiler.record_origins(launches=False):
        for _ in range(RECORDINGS):
            # The first launch after a recording has to fetch a new buffer.
            for step in filter(None, (restore, call, restore)):
                backend.wait(step())
            with profiler.record_origins(launches=False) as (recording, origins):
                began = time.time_ns()
                result = call()
                length = time.time_ns() - began
                requests = origins.requests  # without our own wait
                backend.wait(result)
            activities = [each for each in recording.activities if each.kind != "graph"]
            end = max([began + length, *(activity.end_ns for activity in activities)])
            attempts.append((end - began, began, length, requests, activities))
    _, began, length, requests, activities = min(attempts, key=lambda each: each[0])

    def span(name: str, lane: str, item: Any, line: str) -> Span:
        return Span(name, lane, (item.start_ns - began) / 1e9, item.duration_ns / 1e9, line)

    spans = [Span("the call", "host", 0, length / 1e9)]
    spans += [span(_ON_HOST[each.purpose], "host", each, _line(each.stack)) for each in requests]
    streams = list(dict.fromkeys(activity.stream for activity in activities))
    for item in sorted(activities, key=lambda activity: activity.launch):
        lane = f"stream {streams.index(item.stream) + 1}" if len(streams) > 1 else "GPU"
        line = lines[item.name].pop(0) if lines[item.name] else ""
        spans.append(span(fitted(item.name), lane, item, line))
    return spans


def _line(stack: Iterable[Frame]) -> str:
    return next(map(str, places_of(stack)), "")


def python_spans(backend: Host, call: Action, restore: Action | None) -> list[Span]:
    """The project's functions and the Python that they call, without what following them costs."""
    plain, whole = backend.one_call(call, restore)
    number = QUICK_RECORDINGS if whole < _QUICK_SECONDS else RECORDINGS
    plain = min(plain, *(backend.one_call(call, restore)[0] for _ in range(number - 1)))
    calls = events_of(backend, call, restore, number)
    events = min(calls, key=lambda events: events[-1][2] - events[0][2] if events else 0)
    if not events:
        return []
    times = [now for _, _, now in events]
    each = max(times[-1] - times[0] - plain, 0) / len(events)
    steps = [max(now - then - each, 0) for then, now in itertools.pairwise([times[0], *times])]
    scale = min(plain / (sum(steps) or plain), 1)  # some events cost less than `each`
    spans, elapsed = list[Span](), 0.0
    # For each open frame: its start, whether it is the project's, and whether it is shown.
    frames: list[tuple[float, bool, bool]] = []
    for (code, event, _), step in zip(events, steps, strict=True):
        elapsed += scale * step
        if event == "call":
            is_own = own_path(code.co_filename) is not None
            is_shown = is_own or bool(frames and frames[-1][1])
            frames.append((elapsed, is_own, is_shown and not is_part_of_another(code.co_qualname)))
        elif event == "return" and frames:
            start, is_own, is_shown = frames.pop()
            is_public = not code.co_name.startswith("_") and "<" not in code.co_qualname
            if is_shown or (is_public and not is_own and elapsed - start > _NOTABLE * plain):
                line = f"{own_path(code.co_filename)}:{code.co_firstlineno}" if is_own else ""
                spans.append(Span(f"{code.co_qualname}()", "Python", start, elapsed - start, line))
    return spans[::-1]  # so that a caller comes before a function that is just as long
