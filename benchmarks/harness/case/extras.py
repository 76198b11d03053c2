"""A class's methods besides `run` that give a number: its peers, and its own `track_` methods."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

from ..messages import describe
from ..record.case import Value
from ..timing.sampling import PEER, Rule, Samples
from .benchmark import Peer
from .module_steps import why_skipped
from .steps import Steps, require_right

CLOSE_RIVAL = 2  # times our own time; a peer that is within this is sampled as carefully


def track(steps: Steps, name: str) -> Value:
    if why_skipped(type(steps.case), steps.params, name):
        return Value()
    try:
        number = steps.step(name)
        if not hasattr(number, "__float__"):
            raise TypeError(f"{name} must return a number, not {number!r}")
        return Value(float(number))
    except NotImplementedError:
        return Value()
    except Exception as error:
        return Value.failure(describe(error))


def measure_peer(
    steps: Steps, method: Callable[..., Any], ours: Samples | float, rule: Rule, stale: bool
) -> Samples | float:
    """Raises NotImplementedError if it does not apply."""
    case, restore = steps.case, steps.restore
    call, first, _ = steps.first_call(partial(method, *steps.params))
    if isinstance(first, Peer):
        call, restore = first.run, first.restore
        if restore:
            restore()
        require_right(first.check(call()))
    # One that returns its answer may have left the restored input where `check` looks for it.
    elif not stale and (first is None or restore is None):
        steps.check()
    found = case._measure(call, restore, PEER)
    if isinstance(found, Samples) and isinstance(ours, Samples) and len(found.values) < PEER.enough:
        close = statistics.median(found.values) < CLOSE_RIVAL * statistics.median(ours.values)
        return case._measure(call, restore, rule) if close else found
    return found
