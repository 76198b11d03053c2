"""Which collected tests are benchmarks, and how one process names a test to another."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

import pytest

from ..fixture import axes_of
from .fixtures import asks_for, is_timed_whole, takes_benchmark


def benchmarks_among(items: Iterable[pytest.Item]) -> Iterator[tuple[str, pytest.Item]]:
    """Each with a key that finds it in its file. pytest's own id may be a mere position."""
    seen: Counter[str] = Counter()
    for item in items:
        if takes_benchmark(item) or asks_for(item, "lookback") or is_timed_whole(item):
            key = json.dumps([function_of(item), *axes_of(item).values()])
            seen[f"{item.path}{key}"] += 1
            yield key + "'" * (seen[f"{item.path}{key}"] - 1), item


def function_of(item: pytest.Item) -> str:
    """With its classes."""
    return item.nodeid.partition("::")[2].partition("[")[0]
