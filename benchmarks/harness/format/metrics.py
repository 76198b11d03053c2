"""The figures that are shown beside a time. Tables, plots and the CSV name none of their own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

#: The units of what a case may say of one call. `self.NAME` is stored as `track_case_NAME`.
AMOUNTS = {"bytes": "bytes", "items": "items"}

#: Numbers, or arrays of them, with NaN for the unknown: each amount, `seconds`, the run's `copy`
#: bandwidth in bytes a second, and the `best_peer`'s seconds.
Facts = Mapping[str, Any]


@dataclass(frozen=True)
class Metric:
    name: str  # of its column in a DataFrame
    heading: str  # in the dashboard's tables
    brief: str  # in the table that a run prints
    title: str  # on a plot
    unit: str  # "share", "ratio", a unit that `reports.text` scales, or a label such as "GB/s"
    help: str  # one sentence
    formula: Callable[[Facts], Any]
    exported: bool = True  # to results.csv and `load_results`, in the order below
    of_best_peer: bool = False  # and so shown beside that peer


def _bandwidth(facts: Facts) -> Any:
    return facts["bytes"] / facts["seconds"]


METRICS = (
    Metric(
        "gb_per_s",
        "GB/s",
        "GB/s",
        "throughput",
        "GB/s",
        "Bytes read and written, over the time of one call.",
        lambda facts: _bandwidth(facts) / 1e9,
    ),
    Metric(
        "items_per_s",
        "Items/s",
        "items/s",
        "items per second",
        "count",
        "The items that one call handles, over its time.",
        lambda facts: facts["items"] / facts["seconds"],
    ),
    Metric(
        "fraction_of_copy",
        "Of copy",
        "of copy",
        "share of copy bandwidth",
        "share",
        "The GB/s as a share of what a plain copy reached in the same run.",
        lambda facts: _bandwidth(facts) / facts["copy"],
    ),
    Metric(
        "vs_best_peer",
        "Vs best peer",
        "vs best",
        "speed over best peer's",
        "ratio",
        "The best peer's time over ours. Below 1, the peer is faster.",
        lambda facts: facts["best_peer"] / facts["seconds"],
        exported=False,
        of_best_peer=True,
    ),
)
