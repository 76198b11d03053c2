"""Gather the cases of a run, and have them shown and stored at its end.

That is done in another process, where none of the project's modules can stand in for Lookback's.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from . import CASES

_HOME = Path(__file__).resolve().parents[1]


class _HelperError(Exception):
    pass


class Summary:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._tests: dict[str, Any] = {}  # a test that is run again replaces its cases
        self._text, self._error = "", ""
        self._revision = None
        if config.getoption("lookback_store"):
            try:
                self._revision = self._ask("revision")
            except _HelperError as error:
                raise pytest.UsageError(f"--lookback-store: {error}") from None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if found := getattr(report, CASES, None):
            self._tests[report.nodeid] = json.loads(found)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._tests:
            if self._revision:
                self._text = "Nothing was stored, because no test used the lookback fixture."
            return
        tests = sorted(self._tests.values(), key=lambda test: test["position"])
        try:
            self._text, self._error = self._ask("finish", tests=tests, revision=self._revision)
        except _HelperError as error:
            self._error = str(error)
        if self._error and self._revision and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._text or self._error:
            terminalreporter.section("lookback")
        if self._text:
            terminalreporter.line(self._text)
        if self._error:
            terminalreporter.line(f"lookback: error: {self._error}", red=True)

    def _ask(self, task: str, **arguments: Any) -> Any:
        path = os.pathsep.join(filter(None, [str(_HOME), os.environ.get("PYTHONPATH")]))
        done = subprocess.run(
            [sys.executable, "-P", "-m", "lookback.importing.fixture_results", task],
            input=json.dumps({"root": str(self._config.rootpath), **arguments}),
            cwd=self._config.invocation_params.dir,
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            errors="replace",
        )
        if done.returncode:
            raise _HelperError(done.stderr.strip())
        return json.loads(done.stdout)
