"""Measure one case: set up, check the answer, time it, check again, then time its peers."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented

from . import marks
from .benchmark import Benchmark, Peer, PeerMissingError
from .format.metrics import AMOUNTS
from .format.stored import CASE_ROWS, CLOCK_ROW, FLAGS_ROW, Flag
from .gpu import Gpu
from .host import Action, Host
from .kernels import Breakdown
from .lazy import Finisher, is_unfinished
from .messages import describe, noting_warnings
from .profiling import find_profiler
from .sampling import FULL, PEER, QUICK, Samples

NO_CUPTI = "CUPTI is missing, so only Lookback's own kernels are recorded; see `lookback doctor`"
_FLAG_NOTES = {
    Flag.SYNCHRONISES: "waits for the GPU or is slow to launch, so its time includes the host's",
    Flag.WALL: "is timed by the host's clock, not on the GPU",
    Flag.RESTED: "lowers the SM clock, so the GPU rested between samples",
}


@dataclass
class CaseResult:
    #: By row, as a `track_` method returns it. None is a failure, and a missing row a skip.
    values: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass
class Trace:
    kernels: Breakdown = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    contradiction: str = ""  # why the case's time cannot be right


def measure_case(
    cls: type[Benchmark], params: tuple[Any, ...], backend: Host, *, quick: bool, peers: bool
) -> Iterator[CaseResult]:
    """Yield the result whenever it grows, so that a peer's crash cannot take our time with it."""
    method, name = cls._metric[0], cls.__name__
    flags = (Flag.QUICK if quick else Flag(0)) | (Flag.PEERS if peers else Flag(0))
    result = CaseResult({FLAGS_ROW: int(flags)})
    try:
        with noting_warnings(name, result.notes), _set_up(cls, params, backend) as steps:
            case = steps.case
            call, restore = steps.first_call()
            steps.check()
            found = case._measure(call, restore, QUICK if quick else FULL)
            if isinstance(found, Samples):
                flags |= found.flags | backend.disturbances() | _check_again(steps, result.notes)
                result.values |= {CLOCK_ROW: round(found.clock)} if found.clock else {}
            result.values |= {method: stored(found), FLAGS_ROW: int(flags), **_amounts(case)}
            result.notes += [
                f"{name} {text}" for flag, text in _FLAG_NOTES.items() if flag in flags
            ]
            for row, make in case._peers().items() if peers else ():
                yield result
                _measure_peer(case, row, make, result)
    except SkipNotImplemented as skip:
        result.notes.append(f"Skipped: {str(skip) or 'not implemented'}")
    except (Exception, SystemExit) as error:
        result.values[method], result.error = None, describe(error)
    yield result


def trace_case(
    cls: type[Benchmark], params: tuple[Any, ...], backend: Gpu, longest: float = math.inf
) -> Trace:
    """A timed case's kernels, held against its `longest` sample. Other trouble is only a note."""
    try:
        profiler = find_profiler()
        if profiler is None:
            return Trace(notes=[NO_CUPTI])
        with _set_up(cls, params, backend) as steps:
            kernels, contradiction = backend.trace(*steps.first_call(), profiler, longest)
    except (Exception, SystemExit) as error:
        return Trace(notes=[f"No kernels were recorded in {cls.__name__}: {describe(error)}"])
    return Trace(kernels, [] if kernels["complete"] else [NO_CUPTI], contradiction)


class _Steps:
    """The methods of one case, each run to its end."""

    def __init__(self, case: Benchmark, params: tuple[Any, ...], finisher: Finisher) -> None:
        self.case, self._params, self._finish = case, params, finisher.finish

    def step(self, name: str) -> Any:
        method = getattr(self.case, name, None)
        return self._finish(method(*self._params)) if method else None

    def module_step(self, name: str) -> None:
        self._finish(marks.module_step(type(self.case), name, self._params))

    def first_call(self) -> tuple[Action, Action | None]:
        """Gives the call and what restores its input."""
        restore = partial(self.step, "restore") if hasattr(self.case, "restore") else None
        if restore:
            restore()
        call = partial(self.case.run, *self._params)
        first = call()
        lazy = is_unfinished(first)
        self._finish(first)
        self.case._backend.synchronize()
        return partial(self.step, "run") if lazy else call, restore

    def check(self) -> None:
        _require_right(self.step("check"))


@contextlib.contextmanager
def _set_up(cls: type[Benchmark], params: tuple[Any, ...], backend: Host) -> Iterator[_Steps]:
    if reason := marks.why_skipped(cls, params):
        raise SkipNotImplemented(reason)
    with contextlib.ExitStack() as stack:
        finisher = stack.enter_context(contextlib.closing(Finisher()))
        steps = _Steps(cls._on(backend), params, finisher)
        try:
            steps.module_step("setup")
            stack.callback(steps.module_step, "teardown")
            steps.step("setup")
        # Only here does it skip: from the timed call it is a failure.
        except NotImplementedError as error:
            raise SkipNotImplemented(str(error)) from None
        except Exception as error:
            # PyTorch's is no MemoryError.
            if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
                raise SkipNotImplemented("the inputs do not fit in memory") from None
            raise
        stack.callback(steps.step, "teardown")
        yield steps


def _check_again(steps: _Steps, notes: list[str]) -> Flag:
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


def _measure_peer(case: Benchmark, name: str, make: Callable[[], Peer], result: CaseResult) -> None:
    try:
        peer = make()
        if peer.restore:
            peer.restore()
        _require_right(peer.check(peer.run()))
        result.values[f"track_{name}"] = stored(case._measure(peer.run, peer.restore, PEER))
    except NotImplementedError:
        pass
    except PeerMissingError as missing:
        result.notes.append(str(missing))
    except Exception as error:
        result.values[f"track_{name}"] = None
        result.notes.append(f"{name} failed in {type(case).__name__}: {describe(error)}")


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
