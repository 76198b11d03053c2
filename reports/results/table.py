"""The tidy table that `load_results` returns and results.csv holds."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lookback_bench.harness.record import metrics
from lookback_bench.harness.record.series import Clock
from reports.analysis.commits import order_commits
from reports.results.files import ResultsWarning
from reports.results.folder import PEER_COLUMNS, STATUS_NAMES, Results, read_folder
from reports.results.suite import Case

TEXT_COLUMNS = (
    "commit",
    "machine",
    "env",
    "benchmark",
    "params",
    "status",
    "unit",
    "best_peer",
    "card",
    "clock",
)
_OFTEN_MISSING = ("best_peer", "card", "clock")
_CLOCK_NAMES = [clock.name.lower() if clock else "" for clock in Clock]
METRIC_COLUMNS = tuple(metric.name for metric in metrics.METRICS if metric.exported)
_DERIVED_COLUMNS = [
    name
    for metric in metrics.METRICS
    if metric.exported
    for name in ["best_peer"] * metric.of_best_peer + [metric.name]
]


def load_results(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read an asv results folder (format 1 or 2) into a table with one row per value.

    The columns are `commit, date, machine, env, benchmark, params, status, value, unit,
    gb_per_s, items_per_s, fraction_of_copy, tflop_per_s, best_peer, vs_best_peer, card, clock,
    first_seconds`, and the oldest commit comes first. A file that cannot be read
    is left out and named in a warning.
    """
    results = read_folder(Path(path))
    for message in results.warnings:
        warnings.warn(message, ResultsWarning, stacklevel=2)
    rows = rows_in_order(results, [commit.id for commit in order_commits(results)])
    table = tidy_table(results, rows)
    table = table.astype(dict.fromkeys(TEXT_COLUMNS, str))
    return table.assign(**{name: table[name].mask(table[name] == "") for name in _OFTEN_MISSING})


def rows_in_order(results: Results, commit_order: Sequence[str]) -> np.ndarray:
    """Those of `results.points`, oldest commit first."""
    rank = {commit: i for i, commit in enumerate(commit_order)}
    source_rank = np.array([rank.get(source.commit, -1) for source in results.sources], int)
    return np.argsort(source_rank[results.points["source"].to_numpy()], kind="stable")


def tidy_table(results: Results, rows: np.ndarray) -> pd.DataFrame:
    """These rows of the table, with its text as categories, which keeps millions of rows small."""
    sources, cases, points = results.sources, results.cases, results.points.iloc[rows]
    source, case = points["source"].to_numpy(), points["case"].to_numpy()
    dates = pd.to_datetime(np.array([s.date // 1000 for s in sources], int), unit="s", utc=True)
    derived = derive(points, cases)
    return pd.DataFrame(
        {
            "commit": _text([s.commit for s in sources], source),
            "date": dates.take(source),
            "machine": _text([s.machine for s in sources], source),
            "env": _text([s.env for s in sources], source),
            "benchmark": _text([c.benchmark for c in cases], case),
            "params": _text([c.params for c in cases], case),
            "status": _text(STATUS_NAMES, points["status"].to_numpy()),
            "value": points["value"].to_numpy(),
            "unit": _text([c.unit for c in cases], case),
            **{name: derived[name] for name in _DERIVED_COLUMNS},
            "card": _text([s.card for s in sources], source),
            "clock": _text(_CLOCK_NAMES, points["clock"].to_numpy()),
            "first_seconds": points["first_seconds"].to_numpy(),
        },
        copy=False,
    )


def derive(points: pd.DataFrame, cases: Sequence[Case]) -> dict[str, Any]:
    """Every metric of every point, NaN where it is unknown, and the name of its `best_peer`."""
    timed = np.array([case.unit == "seconds" for case in cases], bool)[points["case"].to_numpy()]
    value = points["value"].to_numpy()
    facts = {name: points[name].to_numpy() for name in (*metrics.AMOUNTS, "copy", "ceiling")}
    facts["seconds"] = np.where(timed & (value > 0), value, np.nan)
    peers = [name for name in points.columns if name.startswith(PEER_COLUMNS)]
    best, which = np.full(len(value), np.nan), np.zeros(len(value), np.int16)
    for number, name in enumerate(peers, 1):
        seconds = points[name].to_numpy()
        quicker = ~(np.isnan(seconds) | (seconds >= best))
        best[quicker], which[quicker] = seconds[quicker], number
    facts["best_peer"] = best
    names = _text(["", *(name.removeprefix(PEER_COLUMNS) for name in peers)], which)
    return {metric.name: metric.formula(facts) for metric in metrics.METRICS} | {"best_peer": names}


def _text(labels: Sequence[str], index: ArrayLike) -> "pd.Categorical[str]":
    return pd.Categorical(list(labels)).take(np.asarray(index))
