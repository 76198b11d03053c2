"""What a test calls, and the watcher that says how each such test ended."""

import contextlib
import dataclasses
import json
import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import pytest

from lookback_bench.harness import pytest_names

from . import CASES

_WATCHER = "lookback-watcher"


def _harness(module: str) -> Any:
    """Imported only when a test needs it, since it brings NumPy."""
    return import_module(f"lookback_bench{module}")


def series_of_call(name: str, options: dict[str, Any]) -> list[str]:
    """The words that follow the test's name."""
    __tracebackhide__ = True
    if name and not str(name).isidentifier():
        raise ValueError(f"name must be a word such as 'fused', not {name!r}")
    return [*filter(None, [name, "warm" if options.get("cache") == "warm" else ""])]


class Fixture:
    def __init__(self, item: pytest.Item, watcher: "Watcher") -> None:
        self._cases, self._watcher = watcher.cases_of(item), watcher

    def __call__(self, call: Callable[[], Any], *, name: str = "", **options: Any) -> Any:
        """Takes the options of `measure`. `name` tells apart several calls in one test."""
        __tracebackhide__ = True
        series = series_of_call(name, options)
        if any(case["series"] == series for case in self._cases):
            raise ValueError("this test has timed a call already; give each its own name=...")
        case: dict[str, Any] = {"series": series}
        self._cases.append(case)
        with self._watcher.turn():
            measurement = _harness("").measure(call, **options)
            yardsticks, notes = _yardsticks(flops=bool(options.get("flops")))
        record = measurement.record
        facts = record.facts.with_yardsticks(yardsticks) if yardsticks else record.facts
        case["record"] = dataclasses.asdict(dataclasses.replace(record, facts=facts))
        case["notes"] = [*measurement.notes, *notes]
        return measurement


def _yardsticks(*, flops: bool) -> tuple[Any, list[str]]:
    """The copy, the ceilings and the host's pace, and notes. No test should fail for them."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            found = _harness(".harness.case.single_call").yardsticks(flops)
        except Exception as error:  # their arrays may not fit beside the test's
            return None, [f"The copy bandwidth could not be measured: {error}"]
    return found, [str(warning.message) for warning in caught]


def watcher_of(config: pytest.Config) -> "Watcher":
    watcher = config.pluginmanager.get_plugin(_WATCHER)
    if not isinstance(watcher, Watcher):
        config.pluginmanager.register(watcher := Watcher(config), _WATCHER)
    return watcher


class Watcher:
    """A plugin that exists only in runs where some test asks for the fixture."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._cases: dict[str, list[dict[str, Any]]] = {}  # of the test that is running
        self._outcome = "passed"
        self._modules_sent: set[str] = set()
        self._positions: dict[pytest.Item, int] = {}
        # xdist gives each worker a folder inside one that they share.
        own = hasattr(config, "workerinput") and config.getoption("basetemp", None)
        self._turns = None
        if own and sys.platform != "win32":
            from .turns import Turns

            self._turns = Turns(Path(own).parent)

    def cases_of(self, item: pytest.Item) -> list[dict[str, Any]]:
        return self._cases.setdefault(item.nodeid, [])

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for this run's other workers, and then for any other Lookback on the device."""
        from lookback.system import locks

        with self._turns.measuring() if self._turns else contextlib.nullcontext():
            found = _harness(".harness.probe").probe()
            if found.problem:
                pytest.fail(found.problem, pytrace=False)
            device = locks.device_name(found.backend, found.gpus)
            with locks.hold(locks.device_lock(device), self._say_waiting):
                yield

    def _say_waiting(self) -> None:
        capture = self._config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            print("\nlookback: waiting for another measurement on this device", file=sys.stderr)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, None]:
        with self._turns.testing() if self._turns else contextlib.nullcontext():
            yield

    # Outermost, to see the outcome that xfail leaves.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.when == "setup":
            self._outcome = "passed"
        if not report.passed and self._outcome != "failed":
            self._outcome = report.outcome
        if report.when != "teardown":
            return
        cases = self._cases.pop(item.nodeid, [])
        if not cases and self._outcome != "passed" and _asks_for_fixture(item):
            cases = [{"series": []}]
        if cases:
            setattr(report, CASES, json.dumps(self._describe(item, cases)))

    def _describe(self, item: pytest.Item, cases: list[dict[str, Any]]) -> dict[str, Any]:
        if not self._positions:
            self._positions = {each: number for number, each in enumerate(item.session.items)}
        test = {
            "path": str(item.path),
            "id": item.nodeid,
            "position": self._positions.get(item, 0),
            "axes": axes_of(item),
            "outcome": self._outcome,
            "cases": cases,
        }
        if not any("record" in case for case in cases):
            return test
        probe = dataclasses.asdict(_harness(".harness.probe").probe())
        return test | {"probe": probe, **self._new_code()}

    def _new_code(self) -> dict[str, Any]:
        """What was imported since the last report, from which its versions and origin are told."""
        if not self._config.getoption("lookback_store"):
            return {}
        names = sys.modules.keys() - self._modules_sent
        if not names:
            return {}
        self._modules_sent |= names
        # Not getattr, at which a lazy module would load itself.
        plain = {n: vars(m) for n in names if type(m := sys.modules.get(n)) is type(sys)}
        files = {name: found.get("__file__") for name, found in plain.items()}
        return {
            "modules": {name: file for name, file in files.items() if isinstance(file, str)},
            "files": sorted(_harness(".harness.record.versions").loaded_files()),
        }


def axes_of(item: pytest.Item) -> dict[str, str]:
    spec = getattr(item, "callspec", None)
    return pytest_names.axes_of(spec.params, spec.id) if spec else {}


def _asks_for_fixture(item: pytest.Item) -> bool:
    """A project may have a fixture or a parameter of its own by the same name."""
    fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    nearest = fixtures.get("lookback", ())[-1:]
    return any(found.func.__module__ == f"{__package__}.plugin" for found in nearest)
