"""summary.md: the top of the dashboard, short enough for a CI job's summary."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from reports.analysis.coverage import TOO_SHORT
from reports.analysis.entries import Entries, Entry
from reports.analysis.findings import Findings
from reports.analysis.history import History
from reports.analysis.kernels import explain_change
from reports.text import count, markdown, markdown_table, percent, quantity, short

_MOST_ENTRIES = 15
_MOST_ROWS = 8


def standing(findings: Findings, entries: Entries) -> str:
    """The state of the project in a sentence or two, with what could not be judged."""
    tracks, retired = findings.coverage, findings.retired
    judged = sum(series not in retired for track in tracks for series in track.judged)
    reasons = Counter(why for t in tracks for one, why in t.unjudged.items() if one not in retired)
    gone = sum(entry.retired for entry in entries.open)
    if number := len(entries.open) - gone:
        state = f"{count(number, 'regression')} {'is' if number == 1 else 'are'} open."
    elif entries.unconfirmed:
        state = "No regression is confirmed, but the newest commit may be slower."
    elif judged:
        state = "No regression is open."
    elif TOO_SHORT in reasons:
        state = "There is too little history to judge whether anything got slower."
    else:
        state = "Nothing can be said of the newest commit."
    if gone:
        state += f" {count(gone, 'regression')} stood in cases that are no longer measured."
    if not reasons:
        return state
    why = ", ".join(f"{reason}: {number:,}" for reason, number in reasons.most_common())
    total = count(judged + reasons.total(), "case")
    return f"{state} {judged:,} of {total} could be judged at the newest commit ({why})."


def summary_markdown(history: History, findings: Findings, entries: Entries) -> str:
    newest = max(history.newest.values())
    lines = [
        "# Benchmark report",
        "",
        markdown(standing(findings, entries)),
        "",
        f"{count(len(history.commits), 'commit')}, {count(len(history.series), 'case')}. "
        f"Newest: {_commit(history, newest)}",
    ]
    lines += _section(
        history, "Open regressions, worst first", [e for e in entries.open if not e.retired]
    )
    if findings.failures:
        rows = [
            (history.cases[f.series.case].name, history.tracks[f.series.track].name)
            + (short(history.commits[f.commit].id),)
            for f in findings.failures
        ]
        lines += ["", "## Failing", "", *_table(("Case", "Machine", "Since"), rows)]
    lines += _section(history, "Slower at the newest commit, unconfirmed", entries.unconfirmed)
    lines += _settled(history, "No longer measured", [e for e in entries.open if e.retired])
    lines += _settled(history, "Accepted", entries.accepted)
    lines += _settled(history, "Fixed", entries.fixed)
    lines += _section(history, "Faster", entries.faster)
    if history.results.warnings:
        rows_left_out = [(warning,) for warning in history.results.warnings]
        lines += ["", "## Not read", "", *_table(("Warning",), rows_left_out)]
    return "\n".join(lines) + "\n"


def _section(history: History, title: str, entries: Sequence[Entry]) -> list[str]:
    lines = ["", f"## {title}"] if entries else []
    for entry in entries[:_MOST_ENTRIES]:
        lead = entry.lead
        note = " (unconfirmed)" if lead.shape == "unconfirmed" else ""
        header = "Case", "Machine", "Before", "After", "Change"
        lines += ["", f"**{entry.headline}**{note}: {_where(history, entry)}", ""]
        lines += _table(header, list(_rows(history, entry)), numeric=3)
        for sentence in entry.notes(history):
            lines += ["", markdown(sentence)]
        if why := explain_change(history, lead):
            name = markdown(history.cases[lead.series.case].name)
            lines += ["", f"Kernels of {name}:", ""]
            lines += [f"- {markdown(': '.join(row))}" for row in why.rows("→")]
    return lines + _left_out(entries)


def _settled(history: History, title: str, entries: Sequence[Entry]) -> list[str]:
    """A line for each regression that needs nobody's attention."""
    lines = ["", f"## {title}", ""] if entries else []
    for entry in entries[:_MOST_ENTRIES]:
        if entry.fixed_by is not None:
            ending = f"Fixed by {_commit(history, entry.fixed_by)}"
        elif entry.status == "accepted":
            ending = f"Reason: {markdown('; '.join(entry.reasons))}"
        else:
            ending = "It was open when last measured."
        name = markdown(history.cases[entry.lead.series.case].name)
        lines.append(
            f"- **{entry.headline}**, most of all {name}: {_where(history, entry)}. {ending}"
        )
    return lines + _left_out(entries)


def _left_out(entries: Sequence[Entry]) -> list[str]:
    more = len(entries) - _MOST_ENTRIES
    return ["", f"The dashboard has {more:,} more."] if more > 0 else []


def _where(history: History, entry: Entry) -> str:
    since, until = _commit(history, entry.since), _commit(history, entry.until)
    if entry.spread_out:
        return f"{entry.spread_out} from {since} to {until}"
    if len(entry.suspects) > 1:
        first = _commit(history, entry.suspects[0])
        until = f"one of {len(entry.suspects):,} commits, from {first} to {until}"
    name = markdown(short(history.commits[entry.since].id))
    return f"{until} (or an unmeasured commit since {name})" if entry.unmeasured else until


def _rows(history: History, entry: Entry) -> Iterator[tuple[str, ...]]:
    for change in entry.changes:
        if change.status == entry.status:
            case, track = history.cases[change.series.case], history.tracks[change.series.track]
            levels = (quantity(value, case.unit) for value in (change.before, change.after))
            yield case.name, track.name, *levels, percent(change.size)


def _table(header: Sequence[str], rows: Sequence[Iterable[str]], numeric: int = 0) -> list[str]:
    return markdown_table(header, rows, numeric, _MOST_ROWS)


def _commit(history: History, index: int) -> str:
    commit = history.commits[index]
    name = markdown(short(commit.id))
    link = f"[{name}]({quote(commit.url, safe=':/?=&%#+;')})" if commit.url else name
    return f"{link} {markdown(commit.subject)}".rstrip()
