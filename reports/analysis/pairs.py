"""Judge two stored values of a case, by the noise that its history and its neighbours show."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from reports.analysis.cards import CARD_NOISE
from reports.analysis.detect import wander_of
from reports.analysis.history import History, Series, Stretch
from reports.analysis.kernels import explain_rows
from reports.analysis.noise import ASSUMED_DOF, LEARNT_DOF, SHORT_SECONDS, critical_t
from reports.analysis.verdicts import Difference, Verdict, doubting_stale

_WINDOW = 100  # points on either side of the two; the noise of long ago says little
_UNUSUAL_SAMPLES = 3  # times their usual width: such a run may have been disturbed
_WANDER_POINTS = 10  # about how long noise takes to wander its full way
_OWN_OUTLIER_MARGIN = 1.5  # a few strays understate how far the next may go
_SHARED_OUTLIER_MARGIN = 1.15  # less, since many cases' strays are behind it
_LEAST_STRUCK, _STRUCK_SHARE = 3, 0.1  # commits and cases with strays, before all cases expect them
_BEYOND_NOISE = math.log(4)  # no machine's noise is this large, if the samples are apart too
# Assumed noise goes both ways, so it cannot make this many cases all this much worse.
_UNANIMOUS_CASES, _UNANIMOUS_SIZE = 4, math.log(1.15)


@dataclass(frozen=True)
class Pair:
    """A case with comparable values at both commits."""

    series: Series
    rows: tuple[int, int]
    difference: Difference
    doubt: str  # why no verdict can be firm, if so
    learnt: bool  # the noise is known from the history
    blind: bool  # nothing at all tells the noise
    borne_out: bool  # by neighbouring commits or by reruns, so that neither value is an outlier
    outliers: dict[int, float]  # how far the history's lone values strayed, by commit


def pair_of(history: History, series: Series, old: int, new: int, chance: float) -> Pair:
    rows, column = history.rows_of(series), history.column
    near = (abs(rows - old) <= _WINDOW) | (abs(rows - new) <= _WINDOW)
    alike = column("usable")[rows] & (column("epoch")[rows] == column("epoch")[new]) & near
    stretch = history.fit(rows[alike | (rows == old) | (rows == new)])
    fit, y = stretch.fit, stretch.y
    i, j = np.searchsorted(stretch.rows, [old, new]).tolist()
    margin = _margin(history, stretch, i, j, chance)
    difference = Difference(stretch.scale, float(y[i]), float(y[j]), margin)

    worse, better = (
        (new, old) if difference.size * history.policies[series.case].worse > 0 else (old, new)
    )
    low, high = sorted((old, new), key=lambda row: column("value")[row])
    gap = column("lowest")[high] - column("highest")[low]
    reruns_agree = gap > (column("value")[high] - column("value")[low]) / 2
    doubt = ""
    if column("disturbed")[worse] and not column("disturbed")[better]:
        doubt = "the GPU was throttled or shared"
    elif not reruns_agree and max(column("runs")[[old, new]]) > 1:
        doubt = "reruns of one commit disagree"

    # A base that stands alone between two neighbours is an outlier like any other. A value at
    # either end has not been seen to return, and may be a change of the code.
    lone = [k for k in np.flatnonzero(~fit.inlier) if k != j and 0 < k < len(y) - 1]
    commits = column("commit")[stretch.rows]
    steady = fit.inlier[[i, j]] | ((column("runs")[[old, new]] > 1) & reruns_agree)
    return Pair(
        series=series,
        rows=(old, new),
        difference=difference,
        doubt=doubt,
        learnt=fit.noise.dof >= LEARNT_DOF,
        blind=bool(np.isnan(column("relative_error")[[old, new]]).all()) and len(y) < 3,
        borne_out=bool(steady.all()),
        outliers={int(commits[k]): abs(float(fit.y[k] - fit.level[k])) for k in lone},
    )


def _margin(history: History, stretch: Stretch, i: int, j: int, chance: float) -> float:
    """How far the difference between two points may be off."""
    fit = stretch.fit
    errors = np.nan_to_num(history.column("relative_error")[stretch.rows])
    own = errors[[i, j]]
    if fit.noise.dof >= LEARNT_DOF:
        own = own * (own > _UNUSUAL_SAMPLES * np.median(errors))
    from_samples = critical_t(ASSUMED_DOF, chance) * math.hypot(*own)
    from_history = fit.noise.reach(chance) * math.hypot(*fit.loudness[[i, j]])
    wander = wander_of(fit) * math.sqrt(min(abs(j - i) / _WANDER_POINTS, 1))
    cards = CARD_NOISE * history.cards_differ(*stretch.rows[[i, j]])
    slow_noise = critical_t(math.inf, chance) * math.sqrt(2) * math.hypot(wander, cards)
    return math.hypot(max(from_history, from_samples), slow_noise)


def judge_pairs(history: History, pairs: list[Pair]) -> Iterator[tuple[Pair, Verdict]]:
    kinds: dict[object, list[Pair]] = defaultdict(list)
    for pair in pairs:
        unit = history.cases[pair.series.case].unit
        before = history.column("value")[pair.rows[0]]
        kinds[pair.series.track, unit, unit == "seconds" and before < SHORT_SECONDS].append(pair)
    for group in kinds.values():
        shared = _shared_outlier_size(group)
        harms = [pair.difference.size * history.policies[pair.series.case].worse for pair in group]
        unanimous = len(group) >= _UNANIMOUS_CASES and min(harms) > _UNANIMOUS_SIZE
        for pair in group:
            judged = pair
            if unanimous and not pair.learnt:
                margin = min(pair.difference.margin, _UNANIMOUS_SIZE)
                judged = replace(
                    pair, difference=replace(pair.difference, margin=margin), blind=False
                )
            verdict = _verdict(history, judged, shared)
            yield pair, doubting_stale(verdict) if history.turns_stale(*pair.rows) else verdict


def _verdict(history: History, pair: Pair, shared_outliers: float) -> Verdict:
    series, difference, note = pair.series, pair.difference, pair.doubt
    policy = history.policies[series.case]
    word = difference.word(policy)
    strays = max(shared_outliers, _OWN_OUTLIER_MARGIN * max(pair.outliers.values(), default=0))
    if gap := _gap_beyond_noise(history, pair, strays):
        margin = min(difference.margin, max(abs(difference.size) - gap, 0))
        difference = replace(difference, margin=margin)
        word = difference.word(policy)
    elif word in ("slower", "faster") and not pair.borne_out and abs(difference.size) <= strays:
        difference = replace(difference, margin=strays)
        note = note or "lone values in the history have strayed as far"
    elif pair.blind:
        note = note or "no samples, and too little history to tell the noise"
    word = "noisy" if note and word != "same" else word

    notes = [note] if note and word == "noisy" else []
    if word != "same":
        notes += ["measured on different cards"] * history.cards_differ(*pair.rows)
        notes += [f"with {upgrade}" for upgrade in history.upgrades(*pair.rows)]
    case, track = history.cases[series.case], history.tracks[series.track]
    why = explain_rows(history, *pair.rows) if word in ("slower", "faster") else None
    return replace(difference.verdict(case, track, word, "; ".join(notes)), why=why)


def _gap_beyond_noise(history: History, pair: Pair, strays: float) -> float:
    """For a change that dwarfs any noise, the gap between the samples' quartiles. Else zero."""
    if pair.difference.scale.typical is not None or abs(pair.difference.size) < _BEYOND_NOISE:
        return 0.0
    low, high = pair.rows if pair.difference.size > 0 else pair.rows[::-1]
    below, above = float(history.column("q75")[low]), float(history.column("q25")[high])
    if math.isnan(above - below):  # with no samples, only the history can speak against it
        return (
            _BEYOND_NOISE
            / 2
            * (abs(pair.difference.size) > max(strays, pair.learnt * pair.difference.margin))
        )
    return math.log(above / below) if above > below > 0 else 0.0


def _shared_outlier_size(group: list[Pair]) -> float:
    """Where outliers keep striking many cases, any case may have its first one now."""
    by_commit: dict[int, float] = defaultdict(float)
    struck = 0
    for pair in group:
        wild = {c: size for c, size in pair.outliers.items() if size > pair.difference.margin}
        struck += bool(wild)
        for commit, size in wild.items():
            by_commit[commit] = max(by_commit[commit], size)
    if len(by_commit) < _LEAST_STRUCK or struck < max(_LEAST_STRUCK, _STRUCK_SHARE * len(group)):
        return 0.0
    return _SHARED_OUTLIER_MARGIN * sorted(by_commit.values())[-2]
