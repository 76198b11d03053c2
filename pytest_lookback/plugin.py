"""The entry point. Every pytest run loads it, so it imports little until the fixture is wanted."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from .fixture import Fixture


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("lookback").addoption(
        "--lookback-store",
        action="store_true",
        help="store what the lookback fixture measures under the current commit",
    )


@pytest.fixture
def lookback(request: pytest.FixtureRequest) -> Fixture:
    """Times a call as lookback_bench.measure does, and shows it in a table after the run."""
    from .fixture import Fixture, watcher_of

    return Fixture(request.node, watcher_of(request.config))


def pytest_collection_finish(session: pytest.Session) -> None:
    if any("lookback" in getattr(item, "fixturenames", ()) for item in session.items):
        from .fixture import watcher_of

        watcher_of(session.config)


def pytest_sessionstart(session: pytest.Session) -> None:
    if not hasattr(session.config, "workerinput"):  # xdist's workers report to its controller
        from .summary import Summary

        session.config.pluginmanager.register(Summary(session.config), "lookback-summary")
