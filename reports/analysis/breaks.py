"""Which values of one series may be compared. Its history breaks where that changes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lookback_bench.harness.record.case import is_host_bound
from lookback_bench.harness.record.series import WALL_TIME, Clock
from reports.results.folder import OK, Source
from reports.results.suite import Case

#: Hosts whose paces lie closer than this could not be told apart by a wall time's threshold.
_SAME_PACE = WALL_TIME.least_threshold
#: The most seconds of launching that a file without wall times hid.
_EARLY_SPIN = 2e-3

_BY_CLOCK = {Clock.GPU: "by the GPU's clock", Clock.WALL: "by the wall clock"}


def clocks_of(
    points: pd.DataFrame, sources: Sequence[Source], cases: Sequence[Case]
) -> NDArray[np.int8]:
    """`points` is sorted by track, case and commit.

    A file without wall times gave a call that waits a mix of both clocks. Those files stay one
    history among themselves, which carries on if it ended by a clock that is still in use.
    """
    clock = points["clock"].where(points["status"] == OK)
    series = [points["track"], points["case"]]
    early = np.array([not source.host for source in sources], bool)[points["source"]]
    if (spans := early & points["span"].to_numpy(bool)).any():
        clock = clock.mask(spans & clock.notna() & _slow_to_queue(points, cases), int(Clock.MIXED))
    last_early = clock.where(early).groupby(series).transform("last")
    clock = clock.mask(early, last_early)
    # A failure or a skip has no clock, and breaks nothing.
    clock = clock.groupby(series).ffill().groupby(series).bfill()
    return clock.fillna(0).to_numpy(np.int8)


def _slow_to_queue(points: pd.DataFrame, cases: Sequence[Case]) -> NDArray[np.bool_]:
    """The cases whose first wall time shows that an early span held launches, with no flag."""
    case = points["case"].to_numpy()
    whole = pd.factorize(pd.Series([each.whole for each in cases]))[0][case]
    is_wall = np.array([each.series == WALL_TIME for each in cases], bool)[case]
    wall = points["value"].where(is_wall).groupby([points["track"], whole]).transform("first")
    own = points["value"].groupby([points["track"], case]).transform("min")
    return np.asarray((wall > _EARLY_SPIN) & is_host_bound(wall, own))


def hosts_of(
    points: pd.DataFrame, sources: Sequence[Source], cases: Sequence[Case]
) -> NDArray[np.int32]:
    """A number for each kind of host, for values that depend on theirs. Otherwise zero.

    A runner is known by its CPU, its system and its card. Those with the same CPU and system are
    of one kind if they keep the same pace. A file that names no host joins its machine's first.
    """
    paces: dict[tuple[str, str, str], list[float]] = {}
    for source in sorted(sources, key=lambda source: source.started):
        if source.host_pace:
            paces.setdefault(_runner(source), []).append(source.host_pace)
    kinds: dict[tuple[str, str], list[float]] = {}
    numbers, first = {}, dict[str, int]()
    labels: dict[tuple[str, int], int] = {}
    for runner, seen in paces.items():
        machine, host, _ = runner
        pace, known = float(np.median(seen)), kinds.setdefault((machine, host), [])
        if not any(abs(pace / other - 1) <= _SAME_PACE for other in known):
            known.append(pace)
        nearest = int(np.argmin(np.abs(pace / np.array(known) - 1)))
        numbers[runner] = labels.setdefault((host, nearest), len(labels))
        first.setdefault(machine, numbers[runner])
    kind = [numbers.get(_runner(source), first.get(source.machine, 0)) for source in sources]
    on_gpu = np.array([source.backend == "cuda" for source in sources], bool)[points["source"]]
    is_wall_time = np.array([case.series == WALL_TIME for case in cases], bool)[points["case"]]
    # Without a GPU, the machine is already named after its CPU.
    depends = is_wall_time | (on_gpu & (points["clock"].to_numpy() == Clock.WALL))
    return np.array(kind, np.int32)[points["source"]] * depends


def _runner(source: Source) -> tuple[str, str, str]:
    return source.machine, source.host, source.card


def clock_change(old: int, new: int) -> str:
    was = _BY_CLOCK.get(Clock(old), "by a mix of two clocks")
    return f"now timed {_BY_CLOCK.get(Clock(new), 'by a mix of two clocks')}, and before {was}"
