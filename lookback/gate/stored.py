"""Judge two commits by the results already stored."""

import itertools
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookback.gate.verdicts import (
    DOUBTS,
    Comparison,
    less_accepted,
    reasons_of,
    word_for_statuses,
)
from lookback_bench.harness.errors import UserError
from lookback_bench.harness.record.series import WALL_TIME
from reports.analysis.acceptance import AcceptedCommits
from reports.analysis.ancestry import resolve_name
from reports.analysis.edits import edited_benchmarks
from reports.analysis.history import History, Series
from reports.analysis.pairs import PairJudge
from reports.analysis.verdicts import Verdict, is_grave
from reports.results.folder import OK, SKIPPED, STATUS_NAMES
from reports.text import relative_change, short, some


def compare_stored(
    history: History, base_name: str, head_name: str, bench: list[str], machines: Sequence[str] = ()
) -> Comparison:
    base, head = find_commit(history, base_name), find_commit(history, head_name)
    tracks, absent = _tracks(history, base, head, bench_patterns(list(machines), "--machine"))
    chosen = _selected(history, bench)
    rows = {
        series: (history.row_at(series, base), history.row_at(series, head))
        for series in chosen
        if series.track in tracks
    }
    verdicts, comparable, accepted = [], {}, AcceptedCommits(history)
    for series, (old, new) in rows.items():
        if verdict := _without_comparing(history, series, old, new):
            if verdict.word == "skipped" and (found := accepted.between(base, head, series.case)):
                verdict = replace(verdict, word="accepted", note=reasons_of(found))
            verdicts.append(verdict)
        elif old is not None and new is not None and history.column("status")[new] == OK:
            comparable[series] = old, new
    judge = PairJudge(history, chosen, tracks)
    verdicts += [
        _after_acceptance(history, accepted, judge, series, comparable[series], verdict)
        for series, verdict in judge.verdicts(comparable).items()
    ]

    names = history.commits[base].id, history.commits[head].id
    lost = {s.track for s in chosen if s.track in absent and history.row_at(s, base) is not None}
    gaps = [
        f"{short(names[1])} has no results on {history.tracks[track].name}, as {short(names[0])} "
        "has. Measure it there, or choose the others with --machine."
        for track in sorted(lost)
    ]
    gaps += _cut_files(history, base, head)
    edited = edited_benchmarks(history, base, head, {history.cases[s.case] for s in chosen})
    verdicts = _cleared_by_wall_time(verdicts)
    comparison = Comparison(*names, verdicts, settings=history.settings, edited=edited, gaps=gaps)
    if (
        not gaps
        and comparison.exit_status == 2
        and not any(None not in both for both in rows.values())
    ):
        raise UserError(f"{base_name} and {head_name} have no case in common, so nothing compares.")
    if (
        not gaps
        and not comparison.judged
        and comparison.exit_status == 2
        and any("driver" in v.note for v in verdicts)
    ):
        reason = next(v.note for v in verdicts if "driver" in v.note)
        raise UserError(f"Nothing compares across a {reason}. Measure both commits with --run.")
    return comparison


def find_commit(
    history: History, name: str, advice: str = " Add --run to measure both commits now."
) -> int:
    """By any name that a git repository at hand knows, or by hash, prefix or label."""
    stem, dirty, _ = name.lower().partition("-dirty")
    resolved = resolve_name(Path(), name)
    if name in history.position:
        matches = [name]
    elif resolved:
        matches = [resolved] * (resolved in history.position)
    else:
        matches = [
            commit.id
            for commit in history.commits
            if stem and commit.id.lower().startswith(stem)
            if (commit.id.endswith("-dirty") if dirty else not commit.throwaway)
        ]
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


def _tracks(
    history: History, base: int, head: int, patterns: list[re.Pattern[str]]
) -> tuple[set[int], set[int]]:
    """Those that both commits have results on, and those that only the base has."""
    old, new = (set(history.column("track")[history.column("commit") == c]) for c in (base, head))
    if patterns:
        names = {number: track.name for number, track in enumerate(history.tracks)}
        named = {n for n in old | new if any(pattern.search(names[n]) for pattern in patterns)}
        if not named:
            raise UserError(f"--machine matches none of {some([names[n] for n in old | new], 9)}.")
        old, new = old & named, new & named
    if old & new:
        return old & new, old - new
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


def _cut_files(history: History, base: int, head: int) -> list[str]:
    """asv starts the name of a result file with its commit."""
    hashes = {
        s.stored_hash[:8]
        for s in history.results.sources
        if history.position.get(s.commit) in (base, head)
    }
    return [
        f"{warning}. Measure that commit again, or remove the file."
        for warning in history.results.warnings
        if any(f"{os.sep}{start}" in warning for start in hashes)
    ]


def _cleared_by_wall_time(verdicts: list[Verdict]) -> list[Verdict]:
    """A time that changed its clock says nothing, where the wall time could be compared."""
    walls = {
        (v.track, v.case.whole) for v in verdicts if v.case.series == WALL_TIME and v.difference
    }
    return [
        replace(v, uncleared=False)
        if v.word == "incomparable" and (v.track, v.case.whole) in walls
        else v
        for v in verdicts
    ]


def bench_patterns(bench: list[str], option: str = "--bench") -> list[re.Pattern[str]]:
    try:
        return list(map(re.compile, bench))
    except re.error as error:
        raise UserError(f"{option} {error.pattern!r} is no regular expression: {error}") from None


def _selected(history: History, bench: list[str]) -> list[Series]:
    patterns = bench_patterns(bench or [""])
    chosen = [s for s in history.series if any(map(history.cases[s.case].names_its_case, patterns))]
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
    case, track = history.cases[series.case], history.tracks[series.track]
    word, note, uncleared = word_for_statuses(*statuses), "", False
    if old is not None and new is not None and statuses[0] == OK:
        if note := _breakage(history, series, old, new):
            word = "failing"
        elif statuses[1] == OK and history.column("epoch")[old] != history.column("epoch")[new]:
            word, note = "incomparable", history.break_reason(old, new)
            uncleared = _is_grave_across(history, series, old, new)
        elif statuses[1] == OK and not np.isfinite(values).all():
            word, note = "incomparable", "infinite value"
    if word == "new":
        note = (
            f"{'not run' if statuses[0] is None else STATUS_NAMES[statuses[0]]} at the base commit"
        )
    if word is None:
        return None
    return Verdict(case, track, word, values[0], values[1], note=note, uncleared=uncleared)


def _breakage(history: History, series: Series, old: int, new: int) -> str:
    """Why a series that had a value has no right one now, short of failing outright."""
    column, case = history.column, history.cases[series.case]
    if column("version")[old] != column("version")[new] or not np.isfinite(column("value")[old]):
        return ""
    if np.isinf(column("value")[new]):
        return "it is now infinite"
    if column("status")[new] == SKIPPED:
        # asv stores a NaN as it does a skip, and as it does a case that was left out of the run.
        is_plain = case.series is None and not case.reprs and "track_" in case.benchmark
        is_own = case.series is not None and not case.series.better and _ran(history, series, new)
        return "it is now NaN" * (is_plain or is_own)
    for flag, doubt in DOUBTS.items() if not case.beside else ():
        # A call that works in place may have had it before, and lost it by chance.
        flagged = column(flag.names[0])
        if flagged[new] and not flagged[old] and not flagged[series.rows.start : old].any():
            return doubt
    return ""


def _ran(history: History, series: Series, row: int) -> bool:
    """Whether the main series of its case has a value beside this row."""
    whole, column = history.cases[series.case].whole, history.column
    beside = np.flatnonzero((column("source") == column("source")[row]) & (column("status") == OK))
    return any(history.cases[case].whole == whole for case in column("case")[beside])


def _is_grave_across(history: History, series: Series, old: int, new: int) -> bool:
    """Across a new driver, clock or host, less what the host's pace explains."""
    values, paces = history.column("value"), [history.source(row).host_pace for row in (old, new)]
    if history.column("version")[old] != history.column("version")[new]:
        return False
    slower_host = max(paces[1] / paces[0], 1) if paces[0] and paces[1] else 1
    change = relative_change(slower_host * values[old], values[new])
    return is_grave(change, history.policies[series.case])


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
