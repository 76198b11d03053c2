"""What a test is given in place of pytest-benchmark's fixture, CodSpeed's and our own."""

import contextlib
import functools
import inspect
import numbers
import statistics
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, Protocol

import pytest

from lookback_bench.harness.case.single_call import Measurement
from lookback_bench.harness.record.counters import split_numbers

from ..fixture import series_of_call

_BENCHMARKS = "benchmark", "codspeed_benchmark"


class Timer(Protocol):
    #: Shared with the test, which may add to it until it ends.
    extra_info: dict[str, Any]

    def __call__(
        self, name: str, call: Callable[[], object], *, once: bool = False, **options: Any
    ) -> Measurement:
        """`name` tells apart the calls of one test. The options are those of `measure`."""


def numbers_in(extra_info: Mapping[Any, Any]) -> dict[str, float]:
    return {
        str(name): float(value)
        for name, value in extra_info.items()
        if isinstance(value, numbers.Real) and not isinstance(value, bool)
    }


class Fixtures:
    """A plugin."""

    timer: Timer

    @pytest.fixture
    def benchmark(self, request: pytest.FixtureRequest) -> "BenchmarkFixture":
        return BenchmarkFixture(request, self.timer)

    @pytest.fixture
    def codspeed_benchmark(self, request: pytest.FixtureRequest) -> "BenchmarkFixture":
        return BenchmarkFixture(request, self.timer)

    @pytest.fixture
    def benchmark_weave(self, benchmark: "BenchmarkFixture") -> Callable[..., None]:
        return benchmark.weave

    @pytest.fixture
    def lookback(self) -> Callable[..., Measurement]:
        def lookback(call: Callable[[], object], *, name: str = "", **options: Any) -> Measurement:
            return self.timer(".".join(series_of_call(name, options)), call, **options)

        return lookback


def asks_for(item: pytest.Item, name: str) -> bool:
    """For our fixture. A project's own of that name may wrap it, or have nothing to do with it."""
    known = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    for fixture in reversed(known.get(name, ())):
        if fixture.func.__module__ == __name__:
            return True
        if name not in fixture.argnames:
            break
    return False


def takes_benchmark(item: pytest.Item) -> bool:
    return any(asks_for(item, name) for name in _BENCHMARKS)


def is_timed_whole(item: pytest.Item) -> bool:
    """As CodSpeed does with a test that has its marker and no fixture."""
    is_marked = any(item.get_closest_marker(name) for name in _BENCHMARKS)
    times_itself = {*_BENCHMARKS} & {*getattr(item, "fixturenames", ())}
    is_plain = isinstance(item, pytest.Function) and not asks_for(item, "lookback")
    return is_marked and is_plain and not times_itself


@contextlib.contextmanager
def timing_whole(item: Any, timer: Timer) -> Iterator[None]:
    if not is_timed_whole(item):
        yield
        return
    usual = item.runtest

    def runtest() -> None:
        test = item.obj
        if inspect.iscoroutinefunction(test):  # a plugin has the loop that it runs in
            timer("", usual)
            return

        @functools.wraps(test)
        def timed(*args: Any, **kwargs: Any) -> None:
            timer("", functools.partial(test, *args, **kwargs))

        # Inside pytest's hooks, which take longer than many a test.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(item, "obj", timed)
            usual()

    item.runtest = runtest
    try:
        yield
    finally:
        del item.runtest


class BenchmarkFixture:
    """pytest-benchmark's interface. How often the call is repeated is the harness's choice."""

    enabled, disabled = True, False

    def __init__(self, request: pytest.FixtureRequest, timer: Timer) -> None:
        self._request, self._timer, node = request, timer, request.node
        spec, mark = getattr(node, "callspec", None), node.get_closest_marker("benchmark")
        self.name, self.fullname = node.name, node.nodeid
        self.param, self.params = getattr(spec, "id", None), getattr(spec, "params", None)
        self.group = mark.kwargs.get("group") if mark else None
        self.stats: _Stats | None = None

    @property
    def extra_info(self) -> dict[str, Any]:
        return self._timer.extra_info

    @extra_info.setter
    def extra_info(self, values: dict[str, Any]) -> None:
        self._timer.extra_info = values

    def __call__(self, function_to_benchmark: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        call = functools.partial(function_to_benchmark, *args, **kwargs)
        self._time(call)
        return call()

    def pedantic(
        self,
        target: Callable[..., Any],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
        setup: Callable[[], Any] | None = None,
        teardown: Callable[..., Any] | None = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        each = _Round(target, args, kwargs or {}, setup, teardown)
        try:
            # Nothing says that such a call can be repeated: it may fill a cache, or use its input.
            if (setup, rounds, warmup_rounds, iterations) == (None, 1, 0, 1):
                results: list[Any] = []
                self._time(lambda: results.append(each.call()), restore=each.renew, once=True)
                return results[0]
            if setup or teardown:
                self._time(lambda: each.call(), restore=each.renew)
            else:
                self._time(each.call)
            each.renew()
            return each.call()
        finally:
            each.end()

    def weave(self, target: Any, **options: Any) -> None:
        import aspectlib

        def aspect(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *args, **kwargs: self(function, *args, **kwargs)

        self._request.addfinalizer(aspectlib.weave(target, aspect, **options).rollback)

    patch = weave

    def _time(self, call: Callable[[], object], once: bool = False, **options: Any) -> None:
        amounts, _ = split_numbers(numbers_in(self.extra_info))
        found = self._timer("", call, once=once, **options, **amounts)
        self.stats = _Stats(found.samples or [found.seconds])


class _Round:
    """`setup` comes before each call, and `teardown` before the next `setup`."""

    def __init__(self, target: Any, args: Any, kwargs: Any, setup: Any, teardown: Any) -> None:
        self._target, self._setup, self._teardown = target, setup, teardown
        self._given, self._is_open = (args, kwargs), False
        self.call = functools.partial(target, *args, **kwargs)

    def renew(self) -> None:
        self.end()
        args, kwargs = self._arguments = (self._setup and self._setup()) or self._given
        self.call, self._is_open = functools.partial(self._target, *args, **kwargs), True

    def end(self) -> None:
        was_open, self._is_open = self._is_open, False
        if was_open and self._teardown:
            self._teardown(*self._arguments[0], **self._arguments[1])


class _Stats(dict[str, Any]):
    """A test may read `stats["mean"]` or `stats.stats.mean`."""

    def __init__(self, data: list[float]) -> None:
        mean, several = statistics.mean(data), data if data[1:] else data * 2
        q1, median, q3 = statistics.quantiles(several, method="inclusive")
        super().__init__(min=min(data), max=max(data), mean=mean, stddev=statistics.stdev(several))
        self.update(median=median, q1=q1, q3=q3, iqr=q3 - q1, ops=1 / mean, total=sum(data))
        self.update(data=data, rounds=len(data), iterations=1)
        self.stats, self.iterations = SimpleNamespace(**self), 1
