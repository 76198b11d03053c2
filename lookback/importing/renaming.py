"""Carry on the histories of cases that were stored under other parameters than they have now."""

import re
from collections.abc import Iterator, Mapping, Sequence

from lookback_bench.harness.asv import rows
from lookback_bench.harness.asv.rows import Definition
from lookback_bench.harness.record.series import TIME

from ..store.definitions import cases_of
from .timings import Timing

_OTHER_AXES = re.compile(r"\.by_[^.]*$")


def renamed_cases(
    index: Mapping[str, Definition], sweeps: Mapping[str, list[Timing]], settings: Sequence[str]
) -> Iterator[tuple[str, dict[str, list[object]]]]:
    """For each stored row that has such cases, what they are called now, by their parameters.

    `settings` were once taken for parameters.
    """
    present: dict[object, list[object]] = {}
    former: dict[object, list[object]] = {}
    for name, timings in sweeps.items():
        for timing in timings:
            now: list[object] = [rows.family_of(name), list(timing.axes.values())]
            present[timing.benchmark, frozenset(timing.axes.items())] = now
            former |= {(timing.benchmark, frozenset(axes.items())): now for axes in timing.former}
    benchmarks = {timing.benchmark for timings in sweeps.values() for timing in timings}
    for name, entry in index.items():
        benchmark = _OTHER_AXES.sub("", rows.family_of(name))
        if benchmark not in benchmarks or rows.tag_of(name) != TIME.tag or "params" not in entry:
            continue
        known, found = entry.get(rows.RENAMED, {}), {}
        for params in cases_of(entry):
            axes = frozenset(zip(entry.get("param_names", ()), params, strict=False))
            bare = frozenset(pair for pair in axes if pair[0] not in settings)
            new = former.get((benchmark, axes)) or present.get((benchmark, bare))
            if new and (benchmark, axes) not in present:
                found[rows.params_key(params)] = new
        # The first meaning stands: a position may since have gone to another value.
        if found.keys() - known.keys():
            yield name, found | known
