"""A pytest session in which the tests are only collected, and are then run one by one on demand."""

import os
import tempfile
import traceback
import warnings
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pytest
from _pytest.runner import runtestprotocol

from lookback_bench.harness.messages import describe

from .fixtures import Fixtures, Timer, timing_whole

# Without the hook that rewrites asserts, which would import modules past the proof of their origin.
_ARGUMENTS = "--assert=plain", "--capture=no", "--continue-on-collection-errors", "--maxfail=0"
#: What a project's `addopts` may have turned on or off, though its benchmarks are now to be timed.
_OPTIONS: dict[str, Any] = {"benchmark_only": True, "numprocesses": 0, "dist": "no"}
_OPTIONS |= dict.fromkeys(["benchmark_skip", "benchmark_disable", "codspeed", "distload"], False)
_OPTIONS |= dict.fromkeys(["doctestmodules", "usepdb", "memray", "profile"], False)
_OPTIONS |= {"lookback_store": False, "cov_source": []}
_REPLACED = "pytest_benchmark", "pytest_codspeed", "pytest_timeout", "pytest_lookback.plugin"


class Ending(NamedTuple):
    """Of a test that did not pass."""

    failed: bool
    reason: str


class Session:
    def __init__(self, then: Callable[["Session"], object]) -> None:
        self._then, self._fixtures = then, Fixtures()
        self.project = Path.cwd()  # a conftest.py may move on
        self.failure: Ending | None = None
        #: Even those that the project's options deselect, as with -m "not benchmark".
        self.items: list[pytest.Item] = []
        self.uncollected: dict[Path, Ending] = {}

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, None]:
        early_config.known_args_namespace.cov_source = []  # coverage would start now
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, None]:
        self._note_stop((yield).exception)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        vars(config.option).update(_OPTIONS)
        self._note_stop((yield).exception)

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._note_stop(excinfo.value)

    pytest_keyboard_interrupt = pytest_internalerror  # which pytest.exit causes too

    def _note_stop(self, error: BaseException | None) -> None:
        if isinstance(error, pytest.UsageError):
            self.failure = Ending(True, f"pytest: {str(error).rpartition('error: ')[2]}")
        elif error:
            self.failure = Ending(True, describe(error.__cause__ or error))

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        for mark in ("benchmark", "codspeed_benchmark"):
            config.addinivalue_line("markers", f"{mark}: timed by Lookback")

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Only now, since the project's options and hooks may be theirs."""
        plugins = session.config.pluginmanager
        for plugin in plugins.get_plugins():
            if getattr(plugin, "__name__", "").startswith(_REPLACED):
                plugins.unregister(plugin)
        plugins.register(self._fixtures)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.items.append(item)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not report.passed:
            self.uncollected[collector.path] = _ending(report, getattr(report, "call", None))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        # A warning that the harness gives or causes must not fail the case.
        filters: Any = warnings.filters
        filters[:] = [each for each in filters if each[0] != "error"]
        status = 1
        try:
            self._then(self)
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)  # or plugins would write their reports of a run with no tests

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed:  # a subtest's too
            self.failure = self.failure or _ending(report, call)

    def run(self, item: pytest.Item, timer: Timer) -> Ending | None:
        """As if it were alone: every fixture, whatever its scope, is set up and torn down."""
        self.failure, self._fixtures.timer = None, timer
        with timing_whole(item, timer):
            reports = runtestprotocol(item, log=False, nextitem=None)
        return self.failure or next((_ending(r, None) for r in reports if r.skipped), None)


def collect(files: Sequence[str], then: Callable[[Session], object]) -> str:
    """Calls `then` and ends the process. If it returns, it gives the reason why pytest stopped."""
    os.environ.pop("PYTEST_XDIST_WORKER", None)  # an outer pytest's, which turns benchmarks off
    session, cache = Session(then), tempfile.mkdtemp(prefix="pytest-cache-")
    status = pytest.main([*_ARGUMENTS, "-o", f"cache_dir={cache}", *files], [session])
    endings = filter(None, [*session.uncollected.values(), session.failure])
    return next((e.reason for e in endings), f"pytest ended with status {int(status)} at its start")


def _ending(report: Any, call: Any) -> Ending:
    if hasattr(report, "wasxfail"):
        return Ending(False, f"it fails as expected. {report.wasxfail}".strip())
    if report.skipped:
        return Ending(False, report.longrepr[-1].removeprefix("Skipped: "))
    error = call and call.excinfo and call.excinfo.value
    if isinstance(error, pytest.Collector.CollectError):
        error = error.__cause__
    if text := getattr(report.longrepr, "errorstring", ""):  # of a fixture that is not there
        return Ending(True, text.partition("\n")[0])
    return Ending(True, describe(error) if error else str(report.longrepr))
