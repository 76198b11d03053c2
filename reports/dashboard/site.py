"""The index, which leads with what got slower, and the order in which all pages are made."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from reports.analysis.changes import Findings
from reports.analysis.entries import Entries, Entry
from reports.analysis.history import History
from reports.dashboard.benchmark_pages import write_benchmark_pages
from reports.dashboard.change_tables import change_table
from reports.dashboard.commit_pages import write_commit_pages
from reports.dashboard.gallery import Plot
from reports.dashboard.kernel_tables import why_table
from reports.dashboard.pages import Pages, Table
from reports.text import short

_MOST_CARDS = 20
_MOST_PLOTTED = 10
_MOST_CARD_ROWS = 200
_MOST_EXPLAINED = 20  # cases on a card; the commit's page has the rest


@dataclass(frozen=True)
class _Card:
    entry: Entry
    benchmarks: list[str]
    table: Table
    why: Table
    plot: Plot | None
    has_gap: bool  # commits were left out
    bisect: str  # the command that then narrows a regression down


@dataclass(frozen=True)
class _Group:
    cards: list[_Card]
    older: Table
    total: int


def write_dashboard(history: History, findings: Findings, entries: Entries, out: Path) -> Path:
    pages = Pages(history, findings, out)
    # Whoever asks first gets the plots, so this is the order of importance.
    groups = {
        "slower": _group(pages, entries.open, plotted=True),
        "unconfirmed": _group(pages, entries.unconfirmed, plotted=True),
        "recovered": _group(pages, entries.fixed, plotted=False),
        "faster": _group(pages, entries.faster, plotted=False),
    }
    benchmarks = write_benchmark_pages(pages)
    commits = write_commit_pages(pages)
    index = pages.write(
        "index.html",
        None,
        history=history,
        failures=_failures(pages),
        breaks=sorted({(mark.commit, mark.reason) for mark in findings.breaks}, reverse=True),
        commit_table=commits,
        benchmark_table=benchmarks,
        **groups,
    )
    pages.finish()
    return index


def _group(pages: Pages, entries: list[Entry], plotted: bool) -> _Group:
    cards = [
        _card(pages, entry, plotted and n < _MOST_PLOTTED)
        for n, entry in enumerate(entries[:_MOST_CARDS])
    ]
    older = Table(["Commit", "Subject", "Largest in", "Change"], 4)
    for entry in entries[_MOST_CARDS:]:
        lead = entry.lead
        subject = entry.spread_out or pages.history.commits[lead.commit].subject
        benchmark = pages.benchmark_links[pages.history.cases[lead.series.case].benchmark]
        older.rows.append(
            ("", [pages.commit_links[lead.commit], subject, benchmark, entry.headline])
        )
    return _Group(cards, older.without_empty_columns(), len(entries))


def _card(pages: Pages, entry: Entry, plotted: bool) -> _Card:
    history, lead = pages.history, entry.lead
    names = list(dict.fromkeys(history.cases[c.series.case].benchmark for c in entry.changes))
    has_gap, bisect = entry.unmeasured and not entry.spread_out, ""
    if has_gap and lead.kind == "regression" and lead.shape == "step":
        ends = (short(history.commits[index].id) for index in (lead.since, lead.commit))
        bisect = shlex.join(["lookback", "bisect", *ends, "--bench", re.escape(names[0])])
    table = change_table(pages, entry.changes[:_MOST_CARD_ROWS], "Benchmark")
    why = why_table(pages, entry.changes[:_MOST_EXPLAINED])
    plot = pages.gallery.history_of(lead.series) if plotted else None
    return _Card(entry, names, table, why, plot, has_gap, bisect)


def _failures(pages: Pages) -> Table:
    history = pages.history
    table = Table(["Benchmark", "Parameters", "Machine", "Failing since"], 4)
    for failure in sorted(pages.findings.failures, key=lambda failure: -failure.commit):
        case = history.cases[failure.series.case]
        track = history.tracks[failure.series.track].name if len(history.tracks) > 1 else ""
        links = pages.benchmark_links[case.benchmark], pages.commit_links[failure.commit]
        table.rows.append(("", [links[0], case.params, track, links[1]]))
    return table.without_empty_columns()
