"""Judge two commits by the results already stored."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lookback.gate.verdicts import (
    FALSE_ALARM_RATE,
    Comparison,
    Difference,
    Verdict,
    word_for_statuses,
)
from reports.analysis.ancestry import resolve_name
from reports.analysis.history import History, Series
from reports.analysis.kernels import explain_rows
from reports.analysis.noise import SHORT_SECONDS, critical_t
from reports.errors import UserError
from reports.results.folder import OK
from reports.text import short

_WINDOW = 100  # points on either side of the two; the noise of long ago says little
_OWN_OUTLIER_MARGIN = 1.5
_SHARED_OUTLIER_MARGIN = 1.15


@dataclass(frozen=True)
class _Pair:
    """A case with comparable values at both commits."""

    series: Series
    rows: tuple[int, int]
    difference: Difference
    doubt: str  # why no verdict can be firm, if so
    borne_out: bool  # by neighbouring commits or by reruns, so that neither value is an outlier
    outliers: dict[int, float]  # how far the history's lone values strayed, by commit


def compare_stored(
    history: History, base_name: str, head_name: str, bench: list[str]
) -> Comparison:
    base, head = find_commit(history, base_name), find_commit(history, head_name)
    tracks = _shared_tracks(history, base, head)
    rows = {
        series: (_row(history, series, base), _row(history, series, head))
        for series in _selected(history, bench)
        if series.track in tracks
    }
    verdicts, comparable = [], {}
    for series, (old, new) in rows.items():
        if verdict := _without_comparing(history, series, old, new):
            verdicts.append(verdict)
        elif old is not None and new is not None and history.column("status")[new] == OK:
            comparable[series] = old, new
    chance = FALSE_ALARM_RATE / max(len(comparable), 1)
    pairs = [_pair(history, series, *both, chance) for series, both in comparable.items()]
    verdicts += _judge(history, pairs)

    comparison = Comparison(history.commits[base].id, history.commits[head].id, verdicts)
    if comparison.passed and not any(None not in both for both in rows.values()):
        raise UserError(f"{base_name} and {head_name} have no case in common, so nothing compares.")
    if comparison.passed and not pairs and any("driver" in v.note for v in verdicts):
        reason = next(v.note for v in verdicts if "driver" in v.note)
        raise UserError(f"Nothing compares across a {reason}. Measure both commits with --run.")
    return comparison


def find_commit(history: History, name: str) -> int:
    """By hash, prefix or label, or by any name that a git repository at hand knows."""
    stem, dirty, _ = name.lower().partition("-dirty")
    matches = [
        commit.id
        for commit in history.commits
        if stem and commit.id.lower().startswith(stem)
        if (commit.id.endswith("-dirty") if dirty else not commit.throwaway)
    ]
    if name in history.position:
        matches = [name]
    resolved = None if matches else resolve_name(Path(), name)
    matches = [resolved] if resolved in history.position else matches
    if len(matches) == 1:
        return history.position[matches[0]]
    if matches:
        raise UserError(f"{name!r} is ambiguous. It starts {', '.join(matches[:5])}.")
    newest = ", ".join(short(commit.id) for commit in history.commits[:-6:-1])
    named = f"{name} ({short(resolved)})" if resolved else repr(name)
    raise UserError(
        f"{history.results.path} has no values for {named}. "
        f"Its newest commits are {newest}. Add --run to measure both commits now."
    )


def _shared_tracks(history: History, base: int, head: int) -> set[int]:
    old, new = (set(history.column("track")[history.column("commit") == c]) for c in (base, head))
    if old & new:
        return old & new
    machines = [{history.tracks[track].machine for track in side} for side in (old, new)]
    what = "in different environments" if machines[0] & machines[1] else "on different hardware"
    places = (
        f"{short(history.commits[commit].id)} on "
        + ", ".join(history.tracks[track].name for track in sorted(side))
        for commit, side in ((base, old), (head, new))
    )
    raise UserError(
        f"The commits were measured {what}: {'; '.join(places)}. Add --run to measure both here."
    )


def _selected(history: History, bench: list[str]) -> list[Series]:
    try:
        patterns = [re.compile(pattern) for pattern in bench or [""]]
    except re.error as error:
        raise UserError(f"--bench {error.pattern!r} is no regular expression: {error}") from None
    chosen = [s for s in history.series if any(map(history.cases[s.case].matches, patterns))]
    if not chosen:
        example = history.cases[history.series[0].case].asv_name
        raise UserError(f"No case matches --bench {' '.join(bench)}. Names look like {example}.")
    return chosen


def _row(history: History, series: Series, commit: int) -> int | None:
    found = np.flatnonzero(history.column("commit")[series.rows] == commit)
    return series.rows.start + int(found[0]) if len(found) else None


def _without_comparing(
    history: History, series: Series, old: int | None, new: int | None
) -> Verdict | None:
    statuses = [None if row is None else int(history.column("status")[row]) for row in (old, new)]
    values = [
        math.nan if row is None else float(history.column("value")[row]) for row in (old, new)
    ]
    word, note = word_for_statuses(*statuses), ""
    if old is not None and new is not None and statuses == [OK, OK]:
        if history.column("epoch")[old] != history.column("epoch")[new]:
            word, note = "incomparable", history.break_reason(old, new)
        elif not np.isfinite(values).all():
            word, note = "incomparable", "infinite value"
    case, track = history.cases[series.case], history.tracks[series.track]
    return Verdict(case, track, word, values[0], values[1], note=note) if word else None


def _pair(history: History, series: Series, old: int, new: int, chance: float) -> _Pair:
    rows, column = history.rows_of(series), history.column
    near = (abs(rows - old) <= _WINDOW) | (abs(rows - new) <= _WINDOW)
    alike = column("usable")[rows] & (column("epoch")[rows] == column("epoch")[new]) & near
    stretch = history.fit(rows[alike | (rows == old) | (rows == new)])
    fit, y = stretch.fit, stretch.y
    i, j = np.searchsorted(stretch.rows, [old, new])

    errors = column("relative_error")[[old, new]]
    from_samples = critical_t(30, chance) * math.hypot(*np.nan_to_num(errors))
    margin = max(math.sqrt(2) * fit.noise.reach(chance), from_samples)
    difference = Difference(stretch.scale, float(y[i]), float(y[j]), margin)

    worse, better = (
        (new, old) if difference.size * history.policies[series.case].worse > 0 else (old, new)
    )
    low, high = sorted((old, new), key=lambda row: column("value")[row])
    gap = column("lowest")[high] - column("highest")[low]
    reruns_agree = gap > (column("value")[high] - column("value")[low]) / 2
    doubt = ""
    if np.isnan(errors).all() and len(y) < 3:
        doubt = "no samples, and too little history to tell the noise"
    elif column("disturbed")[worse] and not column("disturbed")[better]:
        doubt = "the GPU was throttled or shared"
    elif not reruns_agree and max(column("runs")[[old, new]]) > 1:
        doubt = "reruns of one commit disagree"

    # A base that stands alone between two neighbours is an outlier like any other.
    lone = [k for k in np.flatnonzero(~fit.inlier) if k != j and (k != i or 0 < k < len(y) - 1)]
    commits = column("commit")[stretch.rows]
    outliers = {int(commits[k]): abs(float(y[k] - fit.level[k])) for k in lone}
    steady = fit.inlier[[i, j]] | ((column("runs")[[old, new]] > 1) & reruns_agree)
    return _Pair(series, (old, new), difference, doubt, bool(steady.all()), outliers)


def _judge(history: History, pairs: list[_Pair]) -> list[Verdict]:
    kinds: dict[object, list[_Pair]] = defaultdict(list)
    for pair in pairs:
        unit = history.cases[pair.series.case].unit
        brief = (
            unit == "seconds" and pair.difference.scale.back(pair.difference.before) < SHORT_SECONDS
        )
        kinds[pair.series.track, unit, brief].append(pair)

    verdicts = []
    for group in kinds.values():
        shared = _shared_outlier_size(group)
        for pair in group:
            series, difference, note = pair.series, pair.difference, pair.doubt
            policy = history.policies[series.case]
            word = difference.word(policy)
            reach = max(shared, _OWN_OUTLIER_MARGIN * max(pair.outliers.values(), default=0))
            if (
                word in ("slower", "faster")
                and not pair.borne_out
                and abs(difference.size) <= reach
            ):
                difference = replace(difference, margin=reach)
                note = note or "lone values in the history have strayed as far"
            if note and word != "same":
                word = "noisy"
            case, track = history.cases[series.case], history.tracks[series.track]
            verdict = difference.verdict(case, track, word, note if word == "noisy" else "")
            why = explain_rows(history, *pair.rows) if word in ("slower", "faster") else None
            verdicts.append(replace(verdict, why=why))
    return verdicts


def _shared_outlier_size(group: list[_Pair]) -> float:
    """Where outliers keep striking many cases, any case may have its first one now."""
    by_commit: dict[int, float] = defaultdict(float)
    struck = 0
    for pair in group:
        wild = {c: size for c, size in pair.outliers.items() if size > pair.difference.margin}
        struck += bool(wild)
        for commit, size in wild.items():
            by_commit[commit] = max(by_commit[commit], size)
    if len(by_commit) < 3 or struck < max(3, len(group) / 10):
        return 0.0
    return _SHARED_OUTLIER_MARGIN * sorted(by_commit.values())[-2]
