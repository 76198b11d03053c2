"""The methods of one case, each given its parameters and run to its end."""

import contextlib
from collections.abc import Iterator
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

from asv_runner.benchmarks.mark import SkipNotImplemented

from .. import slow_imports
from ..asv.classes import is_warm
from ..timing.host import Action, Host
from . import module_steps
from .benchmark import Benchmark
from .unfinished import Finisher, is_unfinished


class FirstCall(NamedTuple):
    again: Action  # what to time
    result: Any
    seconds: float  # to the end of its work


class Steps:
    def __init__(self, case: Benchmark, params: tuple[Any, ...], finisher: Finisher) -> None:
        self.case, self.params, self._finish = case, params, finisher.finish

    def step(self, name: str) -> Any:
        method = getattr(self.case, name, None)
        return self._finish(method(*self.params)) if method else None

    def module_step(self, name: str) -> None:
        self._finish(module_steps.module_step(type(self.case), name, self.params))

    @property
    def restore(self) -> Action | None:
        return partial(self.step, "restore") if hasattr(self.case, "restore") else None

    def first_call(self, call: Action | None = None) -> FirstCall:
        """Of `run`, or of another."""
        plain, wait = call or partial(self.case.run, *self.params), self.case._backend.wait
        wait(self.step("restore"))
        start = perf_counter()
        result = plain()
        again = (lambda: self._finish(plain())) if is_unfinished(result) else plain
        wait(result := self._finish(result))
        return FirstCall(again, result, perf_counter() - start)

    def check(self) -> None:
        require_right(self.step("check"))


def require_right(verdict: Any) -> None:
    if verdict is not None and not verdict:
        raise AssertionError("wrong answer")


@contextlib.contextmanager
def set_up(cls: type[Benchmark], params: tuple[Any, ...], backend: Host) -> Iterator[Steps]:
    """Raises SkipNotImplemented for a case that is skipped."""
    if reason := module_steps.why_skipped(cls, params, "run", "setup"):
        raise SkipNotImplemented(reason)
    with contextlib.ExitStack() as stack:
        finisher = stack.enter_context(contextlib.closing(Finisher()))
        steps = Steps(cls._on(backend), params, finisher)
        try:
            steps.module_step("setup")
            stack.callback(steps.module_step, "teardown")
            with slow_imports.watching():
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
        stack.callback(setattr, backend, "warm", False)
        backend.warm = is_warm(steps.case)
        yield steps
