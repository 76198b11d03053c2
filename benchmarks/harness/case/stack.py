"""Keep a call's time from depending on how deep in Python's stack it is made.

CPython keeps frames in chunks of 16 KiB, and frees one as soon as it is empty. A function that is
called just past the end of a chunk maps memory each time, and can take ten times as long.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Chunks double until a frame fits, so one of just over 512 KiB leaves nearly as much again.
_FRAME_WORDS = 1 << 16


def with_room(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    def roomy(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return function(*args, **kwargs)

    roomy.__code__ = roomy.__code__.replace(co_stacksize=_FRAME_WORDS)
    return functools.wraps(function)(roomy)
