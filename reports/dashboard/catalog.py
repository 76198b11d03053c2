"""What every page knows, as `scripts/catalog.js` reads it. Other data refers to it by number."""

import math
import os
import sys
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from lookback_bench.harness.record.kernels import FACTS
from reports import text
from reports.analysis import pairs
from reports.analysis.cards import CARD_MARGIN
from reports.analysis.commits import Commit
from reports.analysis.entries import HOST_BOUND
from reports.analysis.history import History, Series
from reports.analysis.verdicts import ROUNDING, SUGGESTIVE_SHARE, WIDEST_INTERVAL
from reports.dashboard.measures import SHOWN_METRICS, TIE, overall_change
from reports.dashboard.packing import number
from reports.dashboard.pages import Pages
from reports.dashboard.sweeps import sweep_order, value_labels
from reports.results.folder import PEER_COLUMNS, STATUS_NAMES
from reports.results.suite import Case
from reports.settings import direction_note

Items = list[dict[str, Any]]

_RESOURCE_HELP = {
    "launches": "How often one call launches it.",
    "registers": "Registers for each thread.",
    "shared_bytes": "Shared memory for each block.",
    "local_bytes": "Local memory for each thread: spilled registers and the stack.",
    "blocks": "Blocks in its grid.",
    "threads": "Threads in each block.",
    "instructions": "Instructions in its machine code.",
}


def describe_catalog(pages: Pages) -> dict[str, Any]:
    return {
        "commits": _commits(pages),
        "tracks": _tracks(pages),
        "benchmarks": [{"name": n, "page": page} for n, page in pages.benchmark_pages.items()],
        "cases": _cases(pages),
        "series": _series(pages),
        "metrics": [
            {
                "key": metric.name,
                "heading": metric.heading,
                "label": metric.title,
                "help": metric.help,
                "unit": unit,
                # Otherwise the heading gives it.
                "unitInColumn": unit if unit in text.SCALES or unit != metric.unit else "",
                "againstPeer": metric.of_best_peer,
            }
            for metric, unit, _ in SHOWN_METRICS
        ],
        "resources": [
            {"heading": label.capitalize(), "help": _RESOURCE_HELP[field]}
            for field, (label, *_) in FACTS.items()
        ],
        "scales": text.SCALES,
        "rule": {
            "cardMargin": CARD_MARGIN,
            "wanderCommits": pairs.WANDER_COMMITS,
            "rounding": ROUNDING,
            "widest": math.expm1(WIDEST_INTERVAL),
            "ruledOut": pairs.RULED_OUT,
            "suggestiveShare": SUGGESTIVE_SHARE,
            "unanimousCases": pairs.UNANIMOUS_CASES,
            "unanimousSize": pairs.UNANIMOUS_SIZE,
        },
        "tie": TIE,
        "hostBound": HOST_BOUND,
    }


def _track_labels(history: History) -> list[str]:
    """A machine's GPU says more than its name, which is added only to tell two apart."""
    gpus, labels = _gpus(history), []
    for track in history.tracks:
        label = track.machine
        if gpu := gpus.get(track.machine):
            label = gpu.removeprefix("NVIDIA ") if len(gpus) > 1 else gpu
            label += _distinction(track.machine, [m for m in gpus if gpus[m] == gpu])
        envs = [other.env for other in history.tracks if other.machine == track.machine]
        labels.append(label + _distinction(track.env, envs))
    return labels


def _distinction(name: str, among: list[str]) -> str:
    """What to add to a label: the name, less the first words that all of them share."""
    if len(among) < 2:
        return ""
    shared = os.path.commonprefix(among)
    return f" · {name[shared.rfind('-') + 1 :]}"


def _gpus(history: History) -> dict[str, str]:
    sources = sorted(history.results.sources, key=lambda source: source.started)
    # Some tools put the maker before a name that already has it.
    return {s.machine: " ".join(dict.fromkeys(s.gpu.split())) for s in sources if s.gpu}


def _commits(pages: Pages) -> Items:
    commits = pages.history.commits
    shorts = Counter(text.short(commit.id) for commit in commits)
    return [
        {
            "id": commit.id,
            "short": text.short(commit.id),
            "key": text.short(commit.id) if shorts[text.short(commit.id)] == 1 else commit.id,
            "day": text.day(commit.date),
            "subject": commit.subject,
            "url": commit.url,
            "page": page,
            "aside": aside_note(commit),
        }
        for commit, page in zip(commits, pages.commit_pages, strict=True)
    ]


def aside_note(commit: Commit) -> str:
    """Why a commit is outside the history, if it is."""
    if commit.in_history:
        return ""
    what = (
        "is no commit of the repository"
        if commit.throwaway
        else "commit is on another branch, or was removed"
    )
    return f"This {what}, so it stays out of change detection."


def _tracks(pages: Pages) -> Items:
    history = pages.history
    gpus, labels, tracks = _gpus(history), _track_labels(history), []
    for index, track in enumerate(history.tracks):
        own = history.column("track") == index
        cards = np.unique(history.column("card")[own])
        tracks.append(
            {
                "name": track.name,
                "label": labels[index],
                "machine": track.machine,
                "env": track.env,
                "gpu": gpus.get(track.machine, ""),
                "retired": pages.findings.coverage[index].retired,
                "newest": history.newest[index],
                "commits": history.measured[index].tolist(),
                "cards": int(np.count_nonzero(cards >= 0)),
            }
        )
    return tracks


def _cases(pages: Pages) -> Items:
    history = pages.history
    members: dict[str, list[int]] = defaultdict(list)
    for index, case in enumerate(history.cases):
        members[case.benchmark].append(index)
    benchmarks = {name: index for index, name in enumerate(pages.benchmark_pages)}
    described, order = {}, sweep_order(history.cases)
    for name, indices in members.items():
        cases = [history.cases[index] for index in indices]
        for index, case, values in zip(indices, cases, value_labels(cases), strict=True):
            policy = history.policies[index]
            labels = map("=".join, zip(case.names, values, strict=True)) if case.names else values
            described[index] = {
                "benchmark": benchmarks[case.main],
                "row": name,
                "whole": history.wholes[index],
                "tag": history.kind_of(index)[1],
                "title": case.series.title if case.series else "",
                # In an address, an empty key would mean that no case was chosen.
                "key": case.params or ("()" if len(cases) > 1 else ""),
                "label": ", ".join(labels),
                "order": order[index],
                "names": case.names,
                "values": values,
                "unit": case.unit,
                "nan": _when_a_skip_is_nan(case),
                "worse": policy.worse,
                "threshold": min(policy.threshold, sys.float_info.max),
                "direction": direction_note(case, policy),
            }
    return [described[index] for index in range(len(history.cases))]


def _when_a_skip_is_nan(case: Case) -> str:
    """asv stores a tracked NaN as it does a skip, and a case that was left out of the run."""
    if case.series:
        return "" if case.series.better else "if it ran"
    return "always" if "track_" in case.benchmark and not case.reprs else ""


def _series(pages: Pages) -> Items:
    history, findings = pages.history, pages.findings
    still_open: dict[Series, list[int]] = defaultdict(list)
    for entry in pages.entries["open"]:
        for change in entry.changes:
            still_open[change.series].append(pages.entry_numbers[entry])
    unjudged = {s: why for coverage in findings.coverage for s, why in coverage.unjudged.items()}
    # Cases that a machine in service no longer runs.
    dropped = {s for s in findings.retired if not findings.coverage[s.track].retired}
    has_peer = (pages.measures["best_peer"] != "").to_numpy()
    loses = pages.measures["loses"].to_numpy()
    kernels, described = _kernel_names(history), []
    peers = [name for name in history.points.columns if name.startswith(PEER_COLUMNS)]
    for series in history.series:
        last = series.rows.stop - 1
        usable = history.rows_of(series)[history.column("usable")[series.rows]]
        noise = math.sqrt(2) * findings.margins.noise[usable[-1]] if len(usable) else None
        timed = (name for name in peers if np.isfinite(history.column(name)[series.rows]).any())
        described.append(
            {
                "track": series.track,
                "case": series.case,
                "results": len(usable),
                "noise": number(noise),
                "overall": number(overall_change(history, series)),
                "open": still_open.get(series, []),
                "status": STATUS_NAMES[history.column("status")[last]],
                "peers": " ".join(name.removeprefix(PEER_COLUMNS) for name in timed),
                "kernels": kernels.get(series, ""),
                "dropped": series in dropped,
                "unjudged": unjudged.get(series, ""),
                "loses": bool(loses[last]) if has_peer[last] else None,
            }
        )
    return described


def _kernel_names(history: History) -> dict[Series, str]:
    """Those of each series' newest result. They are read file by file."""
    names = {}
    for series in sorted(history.series, key=lambda s: history.column("source")[s.rows.stop - 1]):
        if breakdown := history.kernels(series.rows.stop - 1):
            names[series] = " ".join(kernel.name for kernel in breakdown.kernels)
    return names
