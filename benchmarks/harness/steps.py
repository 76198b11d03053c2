"""The methods of one case, each given its parameters and run to its end."""

import contextlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from asv_runner.benchmarks.mark import SkipNotImplemented

from . import marks
from .benchmark import Benchmark
from .host import Action, Host
from .lazy import Finisher, is_unfinished
from .rows import is_warm


class Steps:
    def __init__(self, case: Benchmark, params: tuple[Any, ...], finisher: Finisher) -> None:
        self.case, self.params, self._finish = case, params, finisher.finish

    def step(self, name: str) -> Any:
        method = getattr(self.case, name, None)
        return self._finish(method(*self.params)) if method else None

    def module_step(self, name: str) -> None:
        self._finish(marks.module_step(type(self.case), name, self.params))

    @property
    def restore(self) -> Action | None:
        return partial(self.step, "restore") if hasattr(self.case, "restore") else None

    def first_call(self, call: Action | None = None) -> tuple[Action, Any]:
        """Of `run`, or of another. Gives what to time, and the first result."""
        plain = call or partial(self.case.run, *self.params)
        self.step("restore")
        first = plain()
        timed = (lambda: self._finish(plain())) if is_unfinished(first) else plain
        first = self._finish(first)
        self.case._backend.synchronize()
        return timed, first

    def check(self) -> None:
        require_right(self.step("check"))


def require_right(verdict: Any) -> None:
    if verdict is not None and not verdict:
        raise AssertionError("wrong answer")


@contextlib.contextmanager
def set_up(cls: type[Benchmark], params: tuple[Any, ...], backend: Host) -> Iterator[Steps]:
    """Raises SkipNotImplemented for a case that is skipped."""
    if reason := marks.why_skipped(cls, params, "run", "setup"):
        raise SkipNotImplemented(reason)
    with contextlib.ExitStack() as stack:
        finisher = stack.enter_context(contextlib.closing(Finisher()))
        steps = Steps(cls._on(backend), params, finisher)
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
        stack.callback(setattr, backend, "warm", False)
        backend.warm = is_warm(steps.case)
        yield steps
