"""Where the project stands today: the verdict that heads the dashboard and summary.md."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from reports.analysis.coverage import TOO_SHORT, Failure
from reports.analysis.entries import Entries, Entry, State
from reports.analysis.findings import Findings
from reports.analysis.history import History
from reports.text import count, short

_WEEK = 7 * 86_400_000


@dataclass(frozen=True)
class Standing:
    """Of the machines in service, or of one. A case counts once, however many machines run it."""

    tone: Literal["bad", "unsure", "good"]
    #: The newest commit's own state comes first. Each sentence names the list that bears it out.
    verdict: list[tuple[str, str]]
    first_list: str  # the one that most needs a look
    newest: int
    cases: int
    judged: int
    unjudged: dict[str, int]  # by reason, the commonest first
    open: int
    recent: int  # open regressions that began in the week up to the newest commit
    machines: int
    behind: int  # machines that are judged at an earlier commit


def standing_of(
    history: History, findings: Findings, entries: Entries, track: int | None = None
) -> Standing:
    tracks = [
        c for c in findings.coverage if (not c.retired if track is None else c.track == track)
    ]
    numbers = {coverage.track for coverage in tracks}
    newest = history.tip if track is None else history.newest[track]
    retired = all(coverage.retired for coverage in tracks)
    dropped = set() if retired else findings.retired

    def listed(state: State) -> list[Entry]:
        return [entry for entry in entries[state] if numbers.intersection(entry.tracks)]

    judged = history.cases_of(s for c in tracks for s in c.judged if s not in dropped)
    reasons = {
        case: why
        for coverage in tracks
        for series, why in coverage.unjudged.items()
        for case in history.cases_of([series]) - judged
        if series not in dropped
    }
    cases, still_open = len(judged) + len(reasons), listed("open")
    failures = [failure for failure in findings.failures if failure.series.track in numbers]
    failing = len(history.cases_of(failure.series for failure in failures))
    slowed = history.cases_of(
        change.series
        for entry in still_open
        for change in entry.changes
        if change.series.track in numbers and entry.until == newest and not entry.spread_out
    )

    verdict = []
    if retired:
        verdict.append(("retired", "This machine has retired"))
    if failures:
        verdict.append(("failing", _failing(history, failures, cases, newest)))
    if slowed:
        verdict.append(("open", f"The newest commit is worse in {count(len(slowed), 'case')}"))
    if listed("unconfirmed"):
        jumps = "It has unconfirmed jumps too" if slowed else "The newest commit may be slower"
        verdict.append(("unconfirmed", jumps))
    if still_open:
        verb = "is" if len(still_open) == 1 else "are"
        verdict.append(("open", f"{count(len(still_open), 'regression')} {verb} open"))
    # Green is for a verdict on most of the suite.
    clear = not verdict and 2 * len(judged) > cases
    if not (still_open or retired or listed("unconfirmed")):
        verdict.append(("open", _nothing_open(len(judged), clear, TOO_SHORT in reasons.values())))

    machines = {history.tracks[c.track].machine for c in tracks}
    level = {history.tracks[c.track].machine for c in tracks if c.commit == newest}
    week_ago = history.commits[newest].date - _WEEK
    return Standing(
        tone="good" if clear else "bad" if (failures or still_open) and not retired else "unsure",
        verdict=verdict,
        first_list="open" if still_open and 2 * failing <= cases else verdict[0][0],
        newest=newest,
        cases=cases,
        judged=len(judged),
        unjudged=dict(Counter(reasons.values()).most_common()),
        open=len(still_open),
        recent=sum(history.commits[entry.began].date > week_ago for entry in still_open),
        machines=len(machines),
        behind=len(machines - level),
    )


def _failing(history: History, failures: list[Failure], cases: int, newest: int) -> str:
    """Of the commits at which failures began, it names the newest commit or else the commonest."""
    failing = len(history.cases_of(failure.series for failure in failures))
    words = f"{failing:,} of {count(cases, 'case')} {'fails' if failing == 1 else 'fail'}"
    began = Counter(failure.commit for failure in failures if failure.ever_passed)
    if not began:
        return f"{words} and never passed{' on the same machine' * (len(history.tracks) > 1)}"
    commit = newest if newest in began else began.most_common(1)[0][0]
    since = len(
        history.cases_of(f.series for f in failures if f.ever_passed and f.commit == commit)
    )
    part = f", {since:,} of them" if since < failing else ""
    return f"{words}{part} since {short(history.commits[commit].id)}"


def _nothing_open(judged: int, clear: bool, too_short: bool) -> str:
    if judged:
        return "No regression is open" + (
            "" if clear else f" in the {count(judged, 'case')} judged"
        )
    return "There is too little history to judge" if too_short else "No case could be judged"
