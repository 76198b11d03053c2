"""Measure one case: set up, check the answer, time it, check again, then time its peers."""

import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented

from ..messages import describe, noting_warnings
from ..record.case import SKIPPED, Record, Value
from ..record.flags import Flag
from ..record.metrics import AMOUNTS
from ..record.offer import Offer
from ..record.series import PEAK_MEMORY, RETAINED_MEMORY, WALL_TIME
from ..timing.ceilings import precision_of
from ..timing.gpu import Gpu
from ..timing.host import Host
from ..timing.sampling import FULL, QUICK, Rule, Samples
from . import extras
from .benchmark import Benchmark, PeerMissingError
from .stack import with_room
from .steps import Steps, set_up

_FLAG_NOTES = {
    Flag.WALL: "starts no work on the GPU, so its time is by the wall clock",
    Flag.WALL | Flag.SYNCHRONISES: (
        "waits for the GPU, or launches more than can be queued, so its time is its wall time"
    ),
    Flag.RESTED: "lowers the SM clock, so the GPU rested between samples",
    Flag.IMPOSSIBLE: (
        "is quicker than this hardware can move its bytes or do its flops. Either the timed calls "
        "do not do the work, as when an answer is remembered, or they need less than is stated"
    ),
}


def measure_case(
    cls: type[Benchmark],
    params: tuple[Any, ...],
    backend: Host,
    *,
    quick: bool,
    peers: bool,
    time_only: bool = False,
) -> Iterator[Record]:
    """Yield the record whenever it grows, so that a peer's crash cannot take our time with it."""
    record, rule = Record({cls._main.tag: Value()}), QUICK if quick else FULL
    record.facts.flags = (Flag.QUICK if quick else Flag(0)) | (Flag.PEERS if peers else Flag(0))
    try:
        with noting_warnings(cls.__name__, record.notes), set_up(cls, params, backend) as steps:
            ours = measure_own(steps, rule, record, time_only)
            for name, method in steps.case._peers().items() if peers else ():
                yield record
                _add_peer(steps, name, method, ours, rule, record)
    except SkipNotImplemented as skip:
        record.notes.append(SKIPPED + (str(skip) or "not implemented"))
    except (Exception, SystemExit) as error:
        record.series = {record.tag: Value.failure(describe(error))}
    yield record


@with_room
def measure_own(
    steps: Steps, rule: Rule, record: Record, time_only: bool = False
) -> Samples | float:
    """Adds to `record` all that a case's own call gives."""
    case, backend, facts = steps.case, steps.case._backend, record.facts
    first = steps.first_call()
    steps.check()
    # Now, since what they see must not depend on the number of samples.
    tracked = {tag: extras.track(steps, method) for tag, method in case._tracks.items()}
    wanted = () if time_only else case._beside
    backend.pause(Offer())  # up to here, another commit may have been setting up too
    gpu = backend if isinstance(backend, Gpu) and PEAK_MEMORY in wanted else None
    held = gpu.held_memory() if gpu else None
    found = case._measure(first.again, steps.restore, rule)
    facts.amounts = amounts_of(case)
    facts.precision = precision_of(case) if facts.amounts.get("flops") else ""
    beside = {}
    if isinstance(found, Samples):
        facts.flags |= found.flags | backend.disturbances()
        facts.sm_clock = round(found.clock) or None
        facts.empty_launch = found.empty_launch
        if backend.cannot_do(facts.amounts, found):
            facts.flags |= Flag.IMPOSSIBLE
        if WALL_TIME in case._beside:
            facts.first_seconds = float(f"{first.seconds:.5g}")
        if WALL_TIME in wanted:
            wall = found.loop or backend.loop(first.again, steps.restore, rule)
            facts.flags |= wall.flags & Flag.CAPPED
            beside = {WALL_TIME.tag: wall.value}
            if gpu and held:
                calls = wall.number * len(wall.values)
                peak = gpu.peak_memory(first.again, steps.restore)
                retained = gpu.retained_memory(first.again, steps.restore, held, calls)
                beside |= {PEAK_MEMORY.tag: Value(peak), RETAINED_MEMORY.tag: Value(retained)}
        facts.flags |= _check_again(steps, record.notes)
    main = found.value if isinstance(found, Samples) else Value(found)
    record.series = {record.tag: main} | beside | tracked
    record.notes += _explain(case, facts.flags)
    return found


def _explain(case: Benchmark, flags: Flag) -> Iterator[str]:
    name = type(case).__name__
    for kind in (Flag.WALL | Flag.SYNCHRONISES, Flag.RESTED, Flag.IMPOSSIBLE):
        if text := _FLAG_NOTES.get(flags & kind):
            yield f"{name} {text}"
    # No error, since a class may have its own use for the name.
    if isinstance(cache := getattr(case, "cache", None), str) and cache not in ("cold", "warm"):
        yield f"{name}.cache is neither 'cold' nor 'warm', so its cache is cold"


def _check_again(steps: Steps, notes: list[str]) -> Flag:
    """No failure, since a call that works in place may rightly move on from its first answer."""
    steps.case._backend.synchronize()
    try:
        steps.check()
    except Exception as error:
        notes.append(
            f"{type(steps.case).__name__} passed its check after the first call, but not after "
            f"the last, so the timed calls may not have done the work: {describe(error)}"
        )
        return Flag.STALE
    return Flag(0)


@with_room
def _add_peer(
    steps: Steps,
    name: str,
    method: Callable[..., Any],
    ours: Samples | float,
    rule: Rule,
    record: Record,
) -> None:
    kind, _, label = name.partition("_")
    into = record.facts.peers if kind == "peer" else record.facts.references
    try:
        found = extras.measure_peer(steps, method, ours, rule, Flag.STALE in record.facts.flags)
        into[label] = found.value if isinstance(found, Samples) else Value(found)
    except NotImplementedError:
        pass
    except PeerMissingError as missing:
        record.notes.append(str(missing))
    except Exception as error:
        into[label] = Value.failure(describe(error))
        record.notes.append(f"{name} failed in {type(steps.case).__name__}: {describe(error)}")


def amounts_of(case: Benchmark) -> dict[str, float]:
    amounts: dict[str, float] = {}
    for name in AMOUNTS:
        amount = getattr(case, name, None)
        if amount is None or inspect.ismethod(amount):  # a class may have its own use for a name
            continue
        if not hasattr(amount, "__float__") or not 0 <= float(amount) < math.inf:
            raise ValueError(f"self.{name} must be a number, 0 or more, not {amount!r}")
        amounts[name] = int(amount)
    return amounts
