"""LOOKBACK_BUILD=verify-fp: a warning for each result that holds an infinity or a NaN."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from ..dtypes import is_float
from ..jit.flavour import FLAVOUR
from ..memory import is_cuda_array
from ..runtime.views import View, view_of
from .plan import plan_non_finite

_Function = TypeVar("_Function", bound=Callable[..., Any])


def verified(function: _Function, written: Callable[..., int] | None = None) -> _Function:
    """`written` takes the same arguments, and says how many values of the result the call wrote."""
    if not FLAVOUR.verify_fp:
        return function

    @wraps(function)
    def checked(*arguments: Any, **named: Any) -> Any:
        result = function(*arguments, **named)
        view = view_of(np.array([result]) if isinstance(result, np.generic) else result, "result")
        count = written(*arguments, **named) if written else view.layout.size
        given = next(filter(is_cuda_array, (*arguments, *named.values())), None)
        source = view if given is None else view_of(given, "input")
        if finding := non_finite_in(view, count, source):
            warnings.warn(f"{function.__name__}: {finding}", RuntimeWarning, stacklevel=2)
        return result

    return cast(_Function, checked)


def non_finite_in(result: View, count: int, source: View) -> str | None:
    """Looks at the first `count` values, after the work on the stream that `source` is on."""
    layout, device = result.layout, result.layout.device
    if not (count and is_float(layout.dtype)):
        return None
    if device is None:
        with np.errstate(invalid="ignore"):
            odd = ~np.isfinite(result.array.flat[:count])
        found, first = np.count_nonzero(odd), odd.argmax()
    else:
        streams = {device.current_stream(), result.stream, source.stream}
        if any(stream is not None and device.is_capturing(stream) for stream in streams):
            return "verify-fp cannot check a call that is captured in a graph"
        plan, findings = plan_non_finite(device, layout, count)
        counts, firsts = plan.run_for_host(findings, "result", result, source).T
        found, first = counts.sum(), firsts.min()
    if not found:
        return None
    where = [int(index) for index in np.unravel_index(first, layout.shape)]
    return f"{found} of {count} results are infinite or NaN, the first at {where}"
