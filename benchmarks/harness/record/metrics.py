"""The figures that are shown beside a time. Tables, plots and the CSV name none of their own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

#: The units of what a case may say of one call. `self.NAME` is stored as `track_case_NAME`.
AMOUNTS = {"bytes": "bytes", "items": "items", "flops": "operations"}

#: Numbers, or arrays of them, with NaN for the unknown: each amount, `seconds`, the run's `copy`
#: bandwidth in bytes a second, the `ceiling` of the case's precision in FLOP/s, and the
#: `best_peer`'s seconds.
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
    misleads_with_flops: bool = False  # as arithmetic, not memory, may then be the limit


def _bandwidth(facts: Facts) -> Any:
    return facts["bytes"] / facts["seconds"]


def _share_of_roof(facts: Facts) -> Any:
    """The larger share of the two ceilings, by arithmetic that numbers and arrays both have."""
    memory = _bandwidth(facts) / facts["copy"]
    arithmetic = facts["flops"] / facts["seconds"] / facts["ceiling"]
    return (memory + arithmetic + abs(memory - arithmetic)) / 2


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
        misleads_with_flops=True,
    ),
    Metric(
        "tflop_per_s",
        "TFLOP/s",
        "TFLOP/s",
        "arithmetic",
        "TFLOP/s",
        "Floating-point operations, over the time of one call.",
        lambda facts: facts["flops"] / facts["seconds"] / 1e12,
    ),
    Metric(
        "fraction_of_roof",
        "Of roof",
        "of roof",
        "share of the roofline",
        "share",
        "The TFLOP/s as a share of what memory and arithmetic allowed in the same run.",
        _share_of_roof,
        exported=False,
    ),
    Metric(
        "vs_best_peer",
        "Vs best peer",
        "vs best",
        "speed over best peer's",
        "ratio",
        "The best peer's time over ours. Below 1, the peer is faster.",
        lambda facts: facts["best_peer"] / facts["seconds"],
        of_best_peer=True,
    ),
)
