"""Judge two commits by the results already stored."""

import itertools
import math
import re
from pathlib import Path

import numpy as np

from lookback.gate.verdicts import Comparison, less_accepted, word_for_statuses
from lookback_bench.harness.errors import UserError
from reports.analysis.acceptance import AcceptedCommits
from reports.analysis.ancestry import resolve_name
from reports.analysis.history import History, Series
from reports.analysis.pairs import PairJudge
from reports.analysis.verdicts import Verdict
from reports.results.folder import OK, STATUS_NAMES
from reports.text import short


def compare_stored(
    history: History, base_name: str, head_name: str, bench: list[str]
) -> Comparison:
    base, head = find_commit(history, base_name), find_commit(history, head_name)
    tracks = _shared_tracks(history, base, head)
    chosen = _selected(history, bench)
    rows = {
        series: (history.row_at(series, base), history.row_at(series, head))
        for series in chosen
        if series.track in tracks
    }
    verdicts, comparable = [], {}
    for series, (old, new) in rows.items():
        if verdict := _without_comparing(history, series, old, new):
            verdicts.append(verdict)
        elif old is not None and new is not None and history.column("status")[new] == OK:
            comparable[series] = old, new
    judge, accepted = PairJudge(history, chosen, tracks), AcceptedCommits(history)
    verdicts += [
        _after_acceptance(history, accepted, judge, series, comparable[series], verdict)
        for series, verdict in judge.verdicts(comparable).items()
    ]

    names = history.commits[base].id, history.commits[head].id
    comparison = Comparison(*names, verdicts, settings=history.settings)
    if comparison.exit_status == 2 and not any(None not in both for both in rows.values()):
        raise UserError(f"{base_name} and {head_name} have no case in common, so nothing compares.")
    if comparison.exit_status == 2 and any("driver" in v.note for v in verdicts):
        reason = next(v.note for v in verdicts if "driver" in v.note)
        raise UserError(f"Nothing compares across a {reason}. Measure both commits with --run.")
    return comparison


def find_commit(
    history: History, name: str, advice: str = " Add --run to measure both commits now."
) -> int:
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
        f"Its newest commits are {newest}.{advice}"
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


def bench_patterns(bench: list[str]) -> list[re.Pattern[str]]:
    try:
        return list(map(re.compile, bench))
    except re.error as error:
        raise UserError(f"--bench {error.pattern!r} is no regular expression: {error}") from None


def _selected(history: History, bench: list[str]) -> list[Series]:
    patterns = bench_patterns(bench or [""])
    chosen = [s for s in history.series if any(map(history.cases[s.case].matches, patterns))]
    if not chosen:
        example = history.cases[history.series[0].case].asv_name
        raise UserError(f"No case matches --bench {' '.join(bench)}. Names look like {example}.")
    return chosen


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
    if word == "new":
        note = (
            f"{'not run' if statuses[0] is None else STATUS_NAMES[statuses[0]]} at the base commit"
        )
    case, track = history.cases[series.case], history.tracks[series.track]
    return Verdict(case, track, word, values[0], values[1], note=note) if word else None


def _after_acceptance(
    history: History,
    accepted: AcceptedCommits,
    judge: PairJudge,
    series: Series,
    pair: tuple[int, int],
    verdict: Verdict,
) -> Verdict:
    base, head = history.column("commit")[list(pair)].tolist()
    found = accepted.between(base, head, series.case) if verdict.word == "slower" else []
    if not found:
        return verdict
    # This case's values on the way from the base to the head. An accepted commit that has none of
    # its own is stood for by the next that does.
    line = history.line_to(head)
    rows = (history.row_at(series, commit) for commit in line if commit == head or commit > base)
    epoch, values = history.column("epoch"), history.column("value")
    way = [
        r for r in rows if r is not None and epoch[r] == epoch[pair[0]] and np.isfinite(values[r])
    ]
    commits = history.column("commit")
    jumps = [
        judge.difference(old, new)
        for old, new in itertools.pairwise([pair[0], *way])
        if set(accepted.between(commits[old], commits[new], series.case)) & set(found)
    ]
    return less_accepted(verdict, history.policies[series.case], found, jumps)
