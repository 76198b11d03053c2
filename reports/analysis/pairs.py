"""Judge two stored values of a case by their margins.

`dashboard/scripts/verdicts.js` does the same for any two commits, and a test holds them together.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from reports.analysis.cards import CARD_MARGIN
from reports.analysis.explanation import explain_rows
from reports.analysis.history import History, Series
from reports.analysis.margins import Margins
from reports.analysis.scale import Scale
from reports.analysis.verdicts import (
    SUGGESTIVE_SHARE,
    Difference,
    Verdict,
    doubting_stale,
    is_grave,
)

WANDER_COMMITS = 10  # about how long noise takes to wander its full way
RULED_OUT = math.log(1.4)  # a case is the same only if its values speak against such a change
# Assumed noise goes both ways, so it cannot make this many cases all this much worse.
UNANIMOUS_CASES, UNANIMOUS_SIZE = 4, math.log(1.15)

_AS_FAR = 0.8  # strays of this share of a change are like it

Pair = tuple[int, int]  # rows of one series with comparable values


class PairJudge:
    """For one check of the `chosen` series. Only those on these `tracks` can be judged."""

    def __init__(self, history: History, chosen: Sequence[Series], tracks: set[int]) -> None:
        self._history, self._margins = history, Margins(history, chosen)
        for track, group in itertools.groupby(chosen, lambda series: series.track):
            if track in tracks:
                self._margins.learn([(one, list(history.stretches(one))) for one in group])

    def difference(self, old: int, new: int) -> Difference:
        history, margins, rows = self._history, self._margins, [old, new]
        values = history.column("value")[rows]
        typical = float(margins.typical[new])
        scale = Scale(typical or (None if values.min() > 0 else float(abs(values).max()) or 1.0))
        measured = history.measured[history.column("track")[new]]
        apart = np.ptp(measured.searchsorted(history.column("commit")[rows]))
        wander = margins.wander[rows] * math.sqrt(min(apart / WANDER_COMMITS, 1))
        cards = [CARD_MARGIN * history.cards_differ(old, new)] * 2
        before, after = scale.forward(values).tolist()
        return Difference(scale, before, after, math.hypot(*margins.noise[rows], *wander, *cards))

    def verdicts(self, pairs: Mapping[Series, Pair]) -> dict[Series, Verdict]:
        history = self._history
        differences = {series: self.difference(*pair) for series, pair in pairs.items()}
        harms = defaultdict(list)
        for series, difference in differences.items():
            kind = series.track, history.kind_of(series.case)
            harms[kind].append(difference.size * history.policies[series.case].worse)
        unanimous = {
            kind: len(sizes) >= UNANIMOUS_CASES and min(sizes) > UNANIMOUS_SIZE
            for kind, sizes in harms.items()
        }
        return {
            s: self._verdict(s, pairs[s], found, unanimous[s.track, history.kind_of(s.case)])
            for s, found in differences.items()
        }

    def _verdict(
        self, series: Series, pair: Pair, difference: Difference, unanimous: bool
    ) -> Verdict:
        history, margins, rows = self._history, self._margins, list(pair)
        policy, stray, note = history.policies[series.case], float(margins.stray[rows].max()), ""
        if unanimous and not margins.learnt[rows].any():
            difference, stray = (
                replace(difference, margin=min(difference.margin, UNANIMOUS_SIZE)),
                0,
            )
        word = difference.word(policy, (RULED_OUT - abs(difference.size)) / SUGGESTIVE_SHARE)
        worse, better = rows[::-1] if difference.size * policy.worse > 0 else rows
        if word != "same" and abs(difference.size) <= stray:
            difference = replace(difference, margin=max(difference.margin, stray))
            word, note = "noisy", self._why_it_may_stray(rows)
        if (
            word != "same"
            and history.column("disturbed")[worse] > history.column("disturbed")[better]
        ):
            word, note = "noisy", "the GPU was throttled or shared"

        notes = [note] if note else []
        if word != "same":
            notes += ["measured on different cards"] * history.cards_differ(*pair)
            notes += [f"with {upgrade}" for upgrade in history.upgrades(*pair)]
        case, track = history.cases[series.case], history.tracks[series.track]
        verdict = difference.verdict(case, track, word, "; ".join(notes))
        usual = margins.often[rows].max() >= _AS_FAR * abs(difference.size)
        if word in ("slower", "faster"):
            verdict = replace(verdict, why=explain_rows(history, *pair))
        return replace(
            doubting_stale(verdict) if history.turns_stale(*pair) else verdict,
            uncleared=bool(word == "noisy" and is_grave(verdict.change, policy) and not usual),
        )

    def _why_it_may_stray(self, rows: list[int]) -> str:
        column, row = self._history.column, max(rows, key=self._margins.stray.__getitem__)
        if column("runs")[row] > 1:
            return "reruns of one commit disagree"
        if self._margins.blind[row]:
            return "no samples, and too little history to tell the noise"
        return "lone values in the history have strayed as far"
