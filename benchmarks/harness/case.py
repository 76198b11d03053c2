"""Measure one case: set up, check the answer, time it, check again, then time its peers."""

import inspect
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented

from . import series
from .benchmark import Benchmark, PeerMissingError
from .ceilings import precision_of
from .format import stored as rows
from .format.metrics import AMOUNTS
from .format.stored import FLAGS_ROW, Flag
from .gpu import Gpu
from .host import Action, Host
from .kernels import Breakdown
from .messages import describe, noting_warnings
from .profiling import find_profiler
from .sampling import FULL, QUICK, Rule, Samples
from .steps import Steps, set_up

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
    errors: dict[str, str] = field(default_factory=dict)  # of the class's `track_` methods, by row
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
    flags = (Flag.QUICK if quick else Flag(0)) | (Flag.PEERS if peers else Flag(0))
    result, rule = CaseResult({FLAGS_ROW: int(flags)}), QUICK if quick else FULL
    try:
        with noting_warnings(cls.__name__, result.notes), set_up(cls, params, backend) as steps:
            ours = measure_own(steps, rule, result)
            for name, method in steps.case._peers().items() if peers else ():
                yield result
                _add_peer(steps, name, method, ours, rule, result)
    except SkipNotImplemented as skip:
        result.notes.append(f"Skipped: {str(skip) or 'not implemented'}")
    except (Exception, SystemExit) as error:
        result.values[cls._metric[0]], result.error = None, describe(error)
    yield result


def measure_own(steps: Steps, rule: Rule, result: CaseResult) -> Samples | float:
    """Adds to `result` all that a case's own call gives."""
    case, backend = steps.case, steps.case._backend
    values: dict[str, Any] = {}
    call = steps.first_call()[0]
    steps.check()
    # Now, since what they see must not depend on the number of samples.
    for name in case._tracks:
        try:
            values[name] = series.track(steps, name)
        except Exception as error:
            values[name], result.errors[name] = None, describe(error)
    found = case._measure(call, steps.restore, rule)
    flags = Flag(result.values[FLAGS_ROW])
    if isinstance(found, Samples):
        flags |= found.flags | backend.disturbances() | _check_again(steps, result.notes)
        values |= {rows.CLOCK_ROW: round(found.clock)} if found.clock else {}
    if case._has_peak and (peak := backend.peak_memory(call, steps.restore)) is not None:
        values[rows.PEAK_ROW] = peak
    result.values |= {
        case._metric[0]: stored(found),
        FLAGS_ROW: int(flags),
        **values,
        **_amounts(case),
    }
    name = type(case).__name__
    result.notes += [f"{name} {text}" for flag, text in _FLAG_NOTES.items() if flag in flags]
    # No error, since a class may have its own use for the name.
    if isinstance(cache := getattr(case, "cache", None), str) and cache not in ("cold", "warm"):
        result.notes.append(f"{name}.cache is neither 'cold' nor 'warm', so its cache is cold")
    return found


def trace_case(
    cls: type[Benchmark], params: tuple[Any, ...], backend: Gpu, longest: float = math.inf
) -> Trace:
    """A timed case's kernels, from a second instance."""
    try:
        if find_profiler() is None:
            return Trace(notes=[NO_CUPTI])
        with set_up(cls, params, backend) as steps:
            return record_kernels(steps, backend, longest)
    except (Exception, SystemExit) as error:
        return _no_kernels(cls, error)


def record_kernels(steps: Steps, backend: Gpu, longest: float) -> Trace:
    """They are held against the `longest` sample. Any other trouble is only a note."""
    try:
        if (profiler := find_profiler()) is None:
            return Trace(notes=[NO_CUPTI])
        call: Action = steps.first_call()[0]
        kernels, contradiction = backend.trace(call, steps.restore, profiler, longest)
    except Exception as error:
        return _no_kernels(type(steps.case), error)
    return Trace(kernels, [] if kernels["complete"] else [NO_CUPTI], contradiction)


def _no_kernels(cls: type, error: BaseException) -> Trace:
    return Trace(notes=[f"No kernels were recorded in {cls.__name__}: {describe(error)}"])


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


def _add_peer(
    steps: Steps,
    name: str,
    method: Callable[..., Any],
    ours: Samples | float,
    rule: Rule,
    result: CaseResult,
) -> None:
    stale = bool(result.values[FLAGS_ROW] & Flag.STALE)
    try:
        result.values[f"track_{name}"] = stored(
            series.measure_peer(steps, method, ours, rule, stale)
        )
    except NotImplementedError:
        pass
    except PeerMissingError as missing:
        result.notes.append(str(missing))
    except Exception as error:
        result.values[f"track_{name}"] = None
        result.notes.append(f"{name} failed in {type(steps.case).__name__}: {describe(error)}")


def _amounts(case: Benchmark) -> dict[str, int]:
    amounts = {}
    for name in AMOUNTS:
        amount = getattr(case, name, None)
        if amount is None or inspect.ismethod(amount):  # a class may have its own use for a name
            continue
        if not hasattr(amount, "__float__") or not 0 <= float(amount) < math.inf:
            raise ValueError(f"self.{name} must be a number, 0 or more, not {amount!r}")
        amounts[rows.CASE_ROWS + name] = int(amount)
    if amounts.get(rows.FLOPS_ROW) and (precision := precision_of(case)):
        amounts[rows.PRECISION_ROW] = rows.PRECISIONS.index(precision)
    return amounts


def stored(result: Samples | float) -> Any:
    """The form in which asv takes samples, cut to the digits that mean something."""
    if not isinstance(result, Samples):
        return result
    return {"samples": [float(f"{value:.5g}") for value in result.values], "number": result.number}
