"""Signs that the machine moved a value, and not the code."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from reports.analysis.detect import Move
from reports.analysis.history import History, Series, Stretch
from reports.analysis.levels import OUTLIER_SIGMAS
from reports.analysis.scale import Mask

Fitted = tuple[Series, Stretch]

_LEAST_CASES = 4  # fewer may stray together by chance
_NEAR = 35  # points on either side of a move whose reruns speak of it
_TOGETHER = 3  # commits; climbs this near each other are one
_FURTHER = 2  # a climb may go on for this many times what the runs of one commit showed
_LEAST_RISE = 0.2  # of a move, from one run to the next
_LEAST_RERUNS, _CLIMBING_SHARE = 8, 0.9  # so many rising reruns are no chance, however slight


def without_stray_runs(
    history: History, track: Sequence[Fitted], moves: Sequence[list[Move]]
) -> list[list[Move]]:
    """Each stretch's moves, less those into or out of runs in which most cases strayed together.

    Mostly such a value is seen to be an outlier, but not at an end or beside another.
    """
    commit = history.column("commit")
    tallies: dict[object, np.ndarray] = defaultdict(
        lambda: np.zeros((3, len(history.commits)), int)
    )
    returned = np.zeros(len(history.commits), bool)
    for series, stretch in track:
        fit = stretch.fit
        side = np.where(fit.inlier, 0, np.sign(fit.y - fit.level)).astype(int)
        tallies[history.kind_of(series.case)][side[:-1], commit[stretch.rows[:-1]]] += 1
        returned[commit[stretch.rows[1:-1]]] = True
    astray = {
        kind: tally[1:].max(axis=0) >= np.maximum(tally.sum(axis=0) // 2 + 1, _LEAST_CASES)
        for kind, tally in tallies.items()
    }
    # A first run may differ through the code, unless the machine has shown that its runs stray.
    for runs in astray.values():
        runs &= (runs & returned).any()

    return [
        _between_sound_levels(
            stretch, own, astray[history.kind_of(series.case)][commit[stretch.rows]]
        )
        for (series, stretch), own in zip(track, moves, strict=True)
    ]


def _between_sound_levels(stretch: Stretch, moves: list[Move], doubtful: Mask) -> list[Move]:
    """A level is unsound if most of its values are doubtful, and it does not lead to another."""
    unsound: set[Move] = set()
    for into, out in itertools.pairwise([None, *moves, None]) if doubtful.any() else ():
        if not (move := into or out):
            continue
        level, size = move.after if into else move.before, abs(move.after - move.before)
        span = slice(into.end if into else 0, out.start + 1 if out else None)
        own = doubtful[span][np.abs(stretch.fit.y[span] - level) < size / 2]
        leads_on = into and out and abs(out.after - into.before) > size / 2
        if 2 * own.sum() > len(own) and not leads_on:
            unsound |= {one for one in (into, out) if one}
    return [move for move in moves if move not in unsound]


def without_climbs(
    history: History, track: Sequence[Fitted], moves: Sequence[list[Move]]
) -> list[list[Move]]:
    """Each stretch's moves, less those that running a commit again would have made as well.

    What leaks is the machine's, so several cases that climb speak for all that measure the same.
    """

    def measure(series: Series) -> str:
        return history.cases[series.case].benchmark.rpartition(".")[2]

    def place(series: Series, stretch: Stretch, at: int) -> int:
        commit = history.column("commit")[stretch.rows[at]]
        return int(history.measured[series.track].searchsorted(commit))

    climbs: dict[str, list[tuple[Series, int, Move]]] = defaultdict(list)
    for (series, stretch), own in zip(track, moves, strict=True):
        for move in own:
            for at in _climbs(history, stretch, move):
                climbs[measure(series)].append((series, place(series, stretch, at), move))

    def stands(series: Series, stretch: Stretch, move: Move) -> bool:
        alike = {
            (one, climb if one == series else None)
            for one, at, climb in climbs[measure(series)]
            if abs(at - place(series, stretch, move.at)) <= _TOGETHER
            and 0 < move.after - move.before <= _FURTHER * (climb.after - climb.before)
        }
        return (series, move) not in alike and len(alike) < 2

    return [[m for m in own if stands(*one, m)] for one, own in zip(track, moves, strict=True)]


def _climbs(history: History, stretch: Stretch, move: Move) -> list[int]:
    """If running one commit again raises the value as this move does: its point, and those."""
    near = np.arange(max(move.start - _NEAR, 0), min(move.end + _NEAR, len(stretch.rows)))
    near = near[history.column("runs")[stretch.rows[near]] > 1]
    fit, size = stretch.fit, move.after - move.before
    if not len(near) or size <= 0:
        return []
    runs, climb, value, *extremes = (
        history.column(name)[stretch.rows[near]]
        for name in ("runs", "climb", "value", "lowest", "highest")
    )
    climb = climb / (stretch.scale.typical or value)
    with np.errstate(all="ignore"):  # a rerun may be zero where the median is not
        lowest, highest = stretch.scale.forward(np.array(extremes))
    # One outlier makes one rise, but not a second just before or after it.
    before = np.where(runs > 2, stretch.y[near] - lowest, 0)
    after = stretch.y[np.minimum(near + 1, len(fit.y) - 1)] - highest
    noise = OUTLIER_SIGMAS * fit.noise.seen * fit.loudness[near]
    plain = np.minimum(climb, np.maximum(before, after)) > np.maximum(noise, _LEAST_RISE * size)
    steady = len(near) >= _LEAST_RERUNS and np.mean(climb > 0) >= _CLIMBING_SHARE
    passed = history.column("runs")[stretch.rows[move.start : move.end + _TOGETHER]].sum()
    reach = max((highest - lowest)[plain].max(initial=0), steady * np.median(climb) * passed)
    return [move.at, *near[plain].tolist()] if size <= _FURTHER * reach else []
