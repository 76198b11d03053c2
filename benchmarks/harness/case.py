"""Measure one case: set up, check the answer, time it, then time its peers."""

import contextlib
import math
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from .benchmark import Benchmark, Peer, PeerMissingError
from .format.metrics import AMOUNTS
from .format.stored import CASE_ROWS, FLAGS_ROW, Flag
from .gpu import Gpu
from .host import Action, Host
from .kernels import Breakdown
from .profiling import find_profiler
from .sampling import FULL, PEER, QUICK, Samples

NO_CUPTI = "CUPTI is missing, so only Lookback's own kernels are recorded; see `lookback doctor`"


@dataclass
class Outcome:
    #: By row, as a `track_` method returns it. None is a failure, and a missing row a skip.
    values: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    notes: list[str] = field(default_factory=list)


def measure_case(
    cls: type[Benchmark], params: tuple[Any, ...], backend: Host, *, quick: bool, peers: bool
) -> Iterator[Outcome]:
    """Yield the outcome whenever it grows, so that a peer's crash cannot take our time with it."""
    method = cls._metric[0]
    flags = (Flag.QUICK if quick else Flag(0)) | (Flag.PEERS if peers else Flag(0))
    outcome = Outcome({FLAGS_ROW: int(flags)})
    try:
        with _set_up(cls, params, backend) as case:
            result = _measure_own(case, params, quick)
            if isinstance(result, Samples):
                flags |= result.flags | backend.disturbances()
            outcome.values = {method: stored(result), FLAGS_ROW: int(flags), **_amounts(case)}
            for name, make in case._peers().items() if peers else ():
                yield outcome
                _measure_peer(case, name, make, outcome)
    except _SkipError as skip:
        outcome.notes += skip.args
    except (Exception, SystemExit) as error:
        outcome.values[method], outcome.error = None, describe(error)
    yield outcome


def trace_case(
    cls: type[Benchmark], params: tuple[Any, ...], backend: Gpu
) -> tuple[Breakdown, list[str]]:
    """A timed case's kernels, and notes. Trouble here leaves them empty, and fails nothing."""
    try:
        profiler = find_profiler()
        if profiler is None:
            return {}, [NO_CUPTI]
        with _set_up(cls, params, backend) as case:
            breakdown = backend.trace(*_first_call(case, params), profiler)
    except (Exception, SystemExit) as error:
        return {}, [f"No kernels were recorded in {cls.__name__}: {describe(error)}"]
    return breakdown, [] if breakdown["complete"] else [NO_CUPTI]


class _SkipError(Exception):
    """Only `setup` may skip: a NotImplementedError from the timed call is a failure."""


@contextlib.contextmanager
def _set_up(cls: type[Benchmark], params: tuple[Any, ...], backend: Host) -> Iterator[Benchmark]:
    case = cls._on(backend)
    try:
        if hasattr(case, "setup"):
            case.setup(*params)
    except NotImplementedError as error:
        raise _SkipError(f"Skipped: {str(error) or 'not implemented'}") from None
    except Exception as error:
        # PyTorch's is no MemoryError.
        if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
            raise _SkipError("Skipped: the inputs do not fit in memory") from None
        raise
    try:
        yield case
    finally:
        if hasattr(case, "teardown"):
            case.teardown(*params)


def _first_call(case: Benchmark, params: tuple[Any, ...]) -> tuple[Action, Action | None]:
    """Gives the call and what restores its input."""
    call = partial(case.run, *params)
    restore = partial(case.restore, *params) if hasattr(case, "restore") else None
    if restore:
        restore()
    call()
    case._backend.synchronize()
    return call, restore


def _measure_own(case: Benchmark, params: tuple[Any, ...], quick: bool) -> Samples | float:
    call, restore = _first_call(case, params)
    if hasattr(case, "check"):
        _require_right(case.check(*params))
    return case._measure(call, restore, QUICK if quick else FULL)


def _measure_peer(case: Benchmark, name: str, make: Callable[[], Peer], outcome: Outcome) -> None:
    try:
        peer = make()
        if peer.restore:
            peer.restore()
        _require_right(peer.check(peer.run()))
        outcome.values[f"track_{name}"] = stored(case._measure(peer.run, peer.restore, PEER))
    except NotImplementedError:
        pass
    except PeerMissingError as missing:
        outcome.notes.append(str(missing))
    except Exception as error:
        outcome.values[f"track_{name}"] = None
        outcome.notes.append(f"{name} failed in {type(case).__name__}: {describe(error)}")


def _require_right(verdict: Any) -> None:
    if verdict is not None and not verdict:
        raise AssertionError("wrong answer")


def _amounts(case: Benchmark) -> dict[str, int]:
    amounts = {}
    for name in AMOUNTS:
        amount = getattr(case, name, None)
        if amount is None:
            continue
        if not hasattr(amount, "__float__") or not 0 <= float(amount) < math.inf:
            raise ValueError(f"self.{name} must be a number, 0 or more, not {amount!r}")
        amounts[CASE_ROWS + name] = int(amount)
    return amounts


def stored(result: Samples | float) -> Any:
    """The form in which asv takes samples, cut to the digits that mean something."""
    if not isinstance(result, Samples):
        return result
    return {"samples": [float(f"{value:.5g}") for value in result.values], "number": result.number}


def describe(error: BaseException) -> str:
    """The error and the innermost line outside the harness, which is where to look."""
    text = "".join(traceback.format_exception_only(error)).strip()
    harness = Path(__file__).parent
    frames = traceback.extract_tb(error.__traceback__)
    outside = [frame for frame in frames if Path(frame.filename).parent != harness]
    if not outside:
        return text
    return f"{text} ({Path(outside[-1].filename).name}, line {outside[-1].lineno})"
