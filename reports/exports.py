"""results.csv and changes.json, the report's files for programs."""

import csv
import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from reports.analysis.findings import Findings
from reports.analysis.history import History
from reports.results.table import METRIC_COLUMNS, TEXT_COLUMNS, rows_in_order, tidy_table
from reports.text import csv_cell

_CHUNK_ROWS = 10_000


def write_csv(history: History, path: Path) -> None:
    """Each distinct text is quoted once, which is several times quicker than `to_csv`."""
    results = history.results
    rows = rows_in_order(results, [commit.id for commit in history.commits])
    empty = tidy_table(results, rows[:0])
    cells = {name: list(map(_quoted, empty[name].cat.categories)) for name in TEXT_COLUMNS}
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(empty.columns) + "\n")
        # The whole table at once would set the report's peak of memory.
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk = tidy_table(results, rows[start : start + _CHUNK_ROWS])
            chunk["date"] = chunk["date"].astype("category")
            cells["date"] = list(pd.DatetimeIndex(chunk["date"].cat.categories).strftime("%FT%TZ"))
            columns = [
                np.array(cells[name], object)[chunk[name].cat.codes.to_numpy()].tolist()
                if name in cells
                else _numbers(chunk[name].tolist(), ".7g" if name in METRIC_COLUMNS else "")
                for name in chunk.columns
            ]
            file.writelines(",".join(row) + "\n" for row in zip(*columns, strict=True))


def write_changes(history: History, findings: Findings, path: Path) -> None:
    entries, names = [], [commit.id for commit in history.commits]
    for change in sorted(findings.confirmed, key=lambda change: change.commit):
        case, track = history.cases[change.series.case], history.tracks[change.series.track]
        entries.append(
            {
                "benchmark": case.benchmark,
                "params": case.params,
                "machine": track.machine,
                "env": track.env,
                "commit": names[change.commit],
                "before": change.before,
                "after": change.after,
                "kind": change.kind,
                "status": change.status,
                "fixed_by": None if change.fixed_by is None else names[change.fixed_by],
                "reason": change.reason or None,
                "suspects": {"after": names[change.cause[0]], "until": names[change.cause[1]]},
                "dependencies": [asdict(upgrade) for upgrade in change.upgrades],
                "new_card": change.new_card,
                "direction_guessed": history.policies[change.series.case].guessed,
                "shape": change.shape,
                "now": change.now,
                "before_dip": change.dip,
            }
        )
    path.write_text(json.dumps(entries, indent=1) + "\n", encoding="utf-8")


def _quoted(text: str) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow([csv_cell(text)])
    return buffer.getvalue() if text else ""


def _numbers(values: list[float], style: str) -> list[str]:
    return ["" if value != value else format(value, style) for value in values]
