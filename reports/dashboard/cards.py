"""Entries and their changes, as the pages' scripts read them."""

import re
import shlex
from collections import Counter
from typing import Any

from reports.analysis.change import Change, magnitude
from reports.analysis.entries import Entries, Entry
from reports.analysis.kernels import explain_change
from reports.dashboard.packing import number
from reports.dashboard.pages import Pages
from reports.text import short

Card = dict[str, Any]

_LARGEST_MAGNITUDE = 1e3  # of a change from or to zero; JSON has no infinity


def describe_entries(pages: Pages, entries: Entries) -> list[Card]:
    groups = entries.open, entries.unconfirmed, entries.accepted, entries.fixed, entries.faster
    seen: Counter[str] = Counter()
    cards = []
    for entry in (entry for group in groups for entry in group):
        # The id is part of addresses, so it should outlive the arrival of other entries.
        name = short(pages.history.commits[entry.until].id)
        seen[name] += 1
        cards.append({"id": f"{name}.{seen[name]}", **_describe_entry(pages, entry)})
    return cards


def describe_change(pages: Pages, change: Change) -> dict[str, Any]:
    return {
        "series": pages.series_numbers[change.series],
        "state": _state(pages, change),
        "shape": change.shape,
        "since": change.since,
        "commit": change.commit,
        "until": change.until,
        "before": number(change.before),
        "after": number(change.after),
        "magnitude": number(min(magnitude(change), _LARGEST_MAGNITUDE)),
        "fixedBy": change.fixed_by,
        "reason": change.reason,
    }


def _state(pages: Pages, change: Change) -> str:
    """The overview's list in which it belongs."""
    if change.kind == "improvement":
        return "faster"
    if change.status == "open" and change.series in pages.findings.retired:
        return "retired"
    return "unconfirmed" if change.shape == "unconfirmed" else change.status


def _describe_entry(pages: Pages, entry: Entry) -> Card:
    history = pages.history
    changes = []
    for change in entry.changes:
        why = explain_change(history, change)
        changes.append({**describe_change(pages, change), "why": why and why.rows("→")})
    return {
        "since": entry.since,
        "until": entry.until,
        "suspects": entry.suspects,
        "unmeasured": entry.unmeasured,
        "spreadOut": entry.spread_out,
        "notes": entry.notes(history),
        "bisect": _bisect_command(pages, entry),
        "changes": changes,
    }


def _bisect_command(pages: Pages, entry: Entry) -> str:
    history, lead = pages.history, entry.lead
    is_narrowed = len(entry.suspects) == 1 and not entry.unmeasured
    if is_narrowed or lead.kind != "regression" or lead.shape != "step":
        return ""
    ends = (short(history.commits[index].id) for index in (entry.since, entry.until))
    benchmark = history.cases[lead.series.case].benchmark
    return shlex.join(["lookback", "bisect", *ends, "--bench", re.escape(benchmark)])
