"""How far each stored value may be off, by what its own series shows.

All the statistics of a comparison are here, as a few figures for each value. `pairs.py` only
combines those of two values, which is little enough for the dashboard to do again.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from reports.analysis.detect import wander_of
from reports.analysis.history import History, Rows, Series, Stretch
from reports.analysis.levels import OUTLIER_SIGMAS
from reports.analysis.noise import ASSUMED_DOF, LEARNT_DOF, SHORT_SECONDS, Noise, critical_t
from reports.analysis.scale import Floats
from reports.analysis.verdicts import FALSE_ALARM_RATE

_WINDOW = 100  # points on either side; the strays of long ago say little
_UNUSUAL_SAMPLES = 3  # times their usual width: such a run may have been disturbed
_BEYOND_NOISE = math.log(4)  # no machine's noise is this large, unless the samples show it
_QUIET_SHARE = 1 / 3  # of a short series' moves: with so many quiet ones, the loud ones are steps
_RARE_STRAY = math.log(1.4)  # the most that one stray, or those of a few other cases, can excuse
_STRAY_MARGIN = 1.5  # a few strays understate how far the next may go
_OFTEN = 0.04  # of the values, and at least twice
_LEAST_STRUCK, _STRUCK_SHARE = 3, 0.1  # runs and cases with strays, before all cases expect them
_ALIKE_STRAYS = 2  # times what that share reached: a wilder stray is its own case's affair
_WILDEST_MARGIN = 1.25  # small, since many cases' strays are behind it


@dataclass(frozen=True)
class _Strays:
    """The values of one stretch that left its level and were seen to return."""

    at: Rows  # among its points; the furthest of each spell
    spell: Rows  # for each point, its index into `at`, or -1
    size: Floats  # plus is worse


class Margins:
    """Each figure has an entry for each row of the history, on the scale of the row's series.

    `chosen` are the series of one check, which share its chance of a false alarm.
    """

    def __init__(self, history: History, chosen: Iterable[Series]) -> None:
        self._history = history
        shape = 4, len(history.points)
        #: `noise` is the value's part of a pair's margin, and `wander` what a long gap adds to it.
        #: A value that nothing bears out may be off by `stray`. Its case often goes as far as
        #: `often` and returns.
        self.noise, self.wander, self.stray, self.often = np.zeros(shape, np.float32)
        self.typical = np.zeros(len(history.points))  # that of a linear scale, or zero
        self.learnt = np.zeros(len(history.points), bool)  # the noise is known from the history
        self.blind = self.learnt.copy()  # nothing at all tells the noise
        cases = np.zeros(len(history.commits))
        for series in chosen:
            if history.cases[series.case].unit != "bytes":  # counts hardly raise any false alarm
                finite = np.isfinite(history.column("value")[series.rows])
                cases[history.column("commit")[series.rows]] += finite
        self._chances = FALSE_ALARM_RATE / np.maximum(cases, 1)

    def learn(self, track: Sequence[tuple[Series, Sequence[Stretch]]]) -> None:
        """From the fitted series of one track."""
        history, column = self._history, self._history.column
        kinds: dict[object, list[tuple[Stretch, _Strays, Rows]]] = defaultdict(list)
        for series, stretches in track:
            rows = history.rows_of(series)[np.isfinite(column("value")[series.rows])]
            fitted = {column("epoch")[stretch.rows[0]]: stretch for stretch in stretches}
            for epoch in np.unique(column("epoch")[rows]):
                own = rows[column("epoch")[rows] == epoch]
                stretch = fitted.get(epoch) or history.fit(own[:1])
                strays = _strays(stretch, history.policies[series.case].worse)
                lone = self._learn_stretch(own, stretch, strays)
                unit = history.cases[series.case].unit
                brief = unit == "seconds" and column("value")[own[-1]] < SHORT_SECONDS
                kinds[history.kind_of(series.case), brief].append((stretch, strays, lone))
        for kind in kinds.values():
            self._share_strays(kind)

    def _learn_stretch(self, rows: Rows, stretch: Stretch, strays: _Strays) -> Rows:
        """`rows` may also lie outside the history. Returns those that nothing bears out."""
        column, fit = self._history.column, stretch.fit
        at = (stretch.rows.searchsorted(rows, "right") - 1).clip(0)
        inside, learnt = stretch.rows[at] == rows, fit.noise.dof >= LEARNT_DOF
        chances, which = np.unique(self._chances[column("commit")[rows]], return_inverse=True)
        noises = [fit.noise] if learnt else [fit.noise, *_noise_between_steps(stretch)]
        reach, sampled, normal = np.array(
            [
                (min(n.reach(c) for n in noises), *(critical_t(d, c) for d in (ASSUMED_DOF, 1e9)))
                for c in chances.tolist()
            ]
        )[which].T
        error = np.nan_to_num(column("relative_error")[rows])
        if learnt:
            error *= error > _UNUSUAL_SAMPLES * np.median(error)
        noise = np.maximum(reach * fit.loudness[at], sampled * error)
        with np.errstate(all="ignore"):
            width = np.nan_to_num(np.log(column("q75")[rows] / column("q25")[rows]), posinf=1e9)
            extremes = [stretch.scale.forward(column(name)[rows]) for name in ("lowest", "highest")]
            disagreement = np.nan_to_num(extremes[1] - extremes[0], nan=1e9, posinf=1e9)
        if not learnt and stretch.scale.typical is None:
            noise = np.minimum(noise, np.maximum(_BEYOND_NOISE, width) / math.sqrt(2))
        self.noise[rows], self.wander[rows] = noise, normal * wander_of(fit)
        self.typical[rows], self.learnt[rows] = stretch.scale.typical or 0, learnt
        self.often[rows] = learnt * 2 * math.sqrt(2) * fit.noise.seen * fit.loudness[at]

        reruns = column("runs")[rows] > 1
        alone = ~(inside & fit.inlier[at] & (len(fit.y) > 1))
        spells = np.where(inside, strays.spell[at], -1)
        stray, often = _precedents(strays, at[alone], spells[alone], len(fit.y))
        self.stray[rows[alone]] = stray
        self.often[rows[alone]] = np.maximum(self.often[rows[alone]], often)
        self.stray[rows[reruns]] = disagreement[reruns]
        if len(rows) < 3 and np.isnan(column("relative_error")[rows]).all():
            self.blind[rows] = ~reruns
            self.stray[rows[~reruns]] = _BEYOND_NOISE if stretch.scale.typical is None else 1e9
        return rows[alone & ~reruns]

    def _share_strays(self, kind: list[tuple[Stretch, _Strays, Rows]]) -> None:
        """Where strays keep striking many cases, any case may have its first one now.

        It may go as far as the wildest if they are all alike, and else as far as many went.
        """
        commit, case = map(self._history.column, ("commit", "case"))
        rows = np.concatenate([stretch.rows[strays.at] for stretch, strays, _ in kind])
        size = np.abs(np.concatenate([strays.size for _, strays, _ in kind]))
        wild = np.flatnonzero(size > math.sqrt(2) * self.noise[rows])
        wild = wild[np.argsort(-size[wild])]
        runs, cases, size = commit[rows[wild]], case[rows[wild]], size[wild]
        many = max(_LEAST_STRUCK, math.ceil(_STRUCK_SHARE * len(kind)))
        # A run that struck most cases is in the record of each, and says nothing of the rest.
        scattered = np.bincount(runs)[runs] <= len(kind) / 2
        measured = np.unique(np.concatenate([commit[stretch.rows] for stretch, _, _ in kind]))
        places = measured.searchsorted(runs)
        lone = np.concatenate([rows for _, _, rows in kind])
        wanted, which = np.unique(commit[lone], return_inverse=True)
        reach = np.zeros(len(wanted))
        for n, place in enumerate(measured.searchsorted(wanted)):
            near = (np.abs(places - place) <= _WINDOW) & (runs != wanted[n])
            if len(set(runs[near])) >= _LEAST_STRUCK and len(set(cases[near])) >= many:
                near &= scattered
                worst = size[near][np.sort(np.unique(cases[near], return_index=True)[1])]
                wildest, common = np.pad(worst, (0, many))[[0, many - 1]]
                reach[n] = (
                    _WILDEST_MARGIN * wildest
                    if wildest <= _ALIKE_STRAYS * common
                    else max(_STRAY_MARGIN * common, min(_STRAY_MARGIN * wildest, _RARE_STRAY))
                )
        self.stray[lone] = np.maximum(self.stray[lone], reach[which])


def _noise_between_steps(stretch: Stretch) -> list[Noise]:
    """A few values cannot be fitted well if several are steps, yet the rest may be quiet."""
    moves, assumed = np.abs(np.diff(stretch.fit.y)), stretch.fit.noise.assumed
    if len(moves) < 2:  # the one move is the one in question
        return [Noise(0, 0, assumed)]
    if np.mean(moves <= 2 * assumed) < _QUIET_SHARE:
        return []
    quiet = moves[moves <= OUTLIER_SIGMAS * math.sqrt(2) * assumed]
    return [Noise(math.sqrt(np.mean(quiet**2) / 2), 0, assumed)] * (len(quiet) < len(moves))


def _strays(stretch: Stretch, worse: int) -> _Strays:
    fit = stretch.fit
    off = np.where(fit.inlier, 0, fit.y - fit.level) * worse
    # Values at either end have not been seen to return, and may be a change of the code.
    held = np.flatnonzero(fit.inlier)
    off[: held[0]] = off[held[-1] :] = 0
    side = np.sign(off)
    spell = np.where(side != 0, np.cumsum((side != 0) & (np.diff(side, prepend=0) != 0)) - 1, -1)
    points = np.flatnonzero(side)
    points = points[np.lexsort([-np.abs(off[points]), spell[points]])]
    at = points[np.diff(spell[points], prepend=-1) > 0]
    return _Strays(at, spell, off[at])


def _precedents(strays: _Strays, at: Rows, spells: Rows, length: int) -> tuple[Floats, Floats]:
    """For these points: how far their case's strays excuse them, and how far it often goes.

    A slow value is no excuse for itself, since it may be a commit that the next one reverted.
    """
    near = np.abs(strays.at - at[:, None]) <= _WINDOW
    near &= (np.arange(len(strays.at)) != spells[:, None]) | (strays.size < 0)
    rank = max(2, math.ceil(_OFTEN * min(length, 2 * _WINDOW)))
    sizes = -np.sort(-np.pad(near * np.abs(strays.size), ((0, 0), (0, rank))))
    once = np.minimum(_STRAY_MARGIN * sizes[:, 0], _RARE_STRAY)
    return np.maximum(once, _STRAY_MARGIN * sizes[:, 1]), sizes[:, rank - 1]
