"""Set aside, in a check that measures, the slowdowns that lookback.toml accepts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lookback.gate.rerun import Measurer, compare_by_running
from lookback.gate.verdicts import less_accepted, reasons_of
from lookback_bench.harness.errors import UserError
from reports.analysis.acceptance import accepted_commit, squashed_with_others
from reports.analysis.ancestry import ancestors, read_log
from reports.analysis.verdicts import Verdict
from reports.results.suite import Case
from reports.settings import Acceptance
from reports.text import short

_DIRTY = "-dirty"
_WORSE = ("slower", "skipped")


def honour_acceptances(
    measurer: Measurer,
    verdicts: list[Verdict],
    acceptances: Sequence[Acceptance],
    repo: Path,
    base: str,
    head: str,
) -> list[Verdict]:
    """Measure what each accepted commit between the two costs, and judge what is left."""
    slower = {verdict.case: verdict for verdict in verdicts if verdict.word in _WORSE}
    old, new = (name.removesuffix(_DIRTY) for name in (base, head))
    parents, _ = read_log(repo, [old, new])
    earlier = ancestors(parents, old)
    by_commit: dict[str, list[Acceptance]] = defaultdict(list)
    for one in (one for one in acceptances if any(map(one.covers, slower))):
        commit = place = accepted_commit(one, parents, new)
        if not commit and (squashed := squashed_with_others(one, new)):
            commit, place = squashed
            parents |= read_log(repo, [commit])[0]
        if commit and place not in earlier and parents.get(commit):
            by_commit[commit].append(one)

    found: dict[Case, list[Acceptance]] = defaultdict(list)
    jumps: dict[Case, list[Verdict]] = defaultdict(list)
    for commit, some in by_commit.items():
        cases = [case for case in slower if any(one.covers(case) for one in some)]
        ends = parents[commit][0], commit
        try:
            own = verdicts if ends == (base, head) else compare_by_running(measurer, *ends, cases)
        except UserError as error:
            note = f"{short(commit)} is accepted, but could not be measured: {error}"
            slower |= {case: replace(slower[case], note=note) for case in cases}
            continue
        for verdict in (verdict for verdict in own if verdict.case in cases):
            found[verdict.case] += [one for one in some if one.covers(verdict.case)]
            jumps[verdict.case].append(verdict)
    for case, some in found.items():
        if slower[case].word == "skipped":
            if any(jump.word == "skipped" for jump in jumps[case]):
                slower[case] = replace(slower[case], word="accepted", note=reasons_of(some))
            continue
        sizes = [jump.difference for jump in jumps[case] if jump.difference]
        slower[case] = less_accepted(slower[case], measurer.policy(case), some, sizes)
    return [slower.get(verdict.case, verdict) for verdict in verdicts]
