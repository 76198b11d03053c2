"""Notice the libraries that a suite is slow to import, so that its workers can inherit them."""

import builtins
import contextlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

SLOW = 0.25  # seconds

#: Each as "module" or "module:name,name". A lazy package loads only what is asked of it.
found: list[str] = []


@contextlib.contextmanager
def watching(early: Callable[[str], object] | None = None) -> Iterator[None]:
    """`early` is told of each from another thread, while it is still going on."""
    usual, depth = builtins.__import__, 0

    def timed(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        nonlocal depth
        if depth or level or not is_library(name):
            return usual(name, globals, locals, fromlist, level)
        entry = ":".join(filter(None, [name, ",".join(fromlist or ())]))
        timer = threading.Timer(SLOW, early, [entry]) if early else None
        depth, began = 1, perf_counter()
        if timer:
            timer.start()
        try:
            module = usual(name, globals, locals, fromlist, level)
        finally:
            depth = 0
            if timer:
                timer.cancel()
        if perf_counter() - began > SLOW:
            found.append(entry)
        return module

    builtins.__import__ = timed
    try:
        yield
    finally:
        if builtins.__import__ is timed:  # or a library has wrapped it in turn
            builtins.__import__ = usual
        depth = 1


def is_library(name: str) -> bool:
    """Whether it was installed, and so is not the code of the commit."""
    top = name.partition(".")[0]
    if top in sys.stdlib_module_names or top.startswith("lookback"):
        return False
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return False
    return bool(spec and spec.origin and is_installed(spec.origin))


def is_installed(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def repeat(entry: str) -> None:
    name, _, names = entry.partition(":")
    __import__(name, fromlist=[*filter(None, names.split(","))])
