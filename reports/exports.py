"""results.csv and changes.json, the report's files for programs."""

import csv
import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from reports.analysis.changes import Findings
from reports.analysis.history import History
from reports.results.table import METRIC_COLUMNS, TEXT_COLUMNS, tidy_table
from reports.text import csv_cell

_CHUNK_ROWS = 10_000


def write_csv(history: History, path: Path) -> None:
    """Each distinct text is quoted once, which is several times quicker than `to_csv`."""
    table = tidy_table(history.results, [commit.id for commit in history.commits])
    table["date"] = table["date"].astype("category")
    cells = {name: list(map(_quoted, table[name].cat.categories)) for name in TEXT_COLUMNS}
    cells["date"] = list(pd.DatetimeIndex(table["date"].cat.categories).strftime("%FT%TZ"))
    labels = {name: np.array(texts, object) for name, texts in cells.items()}
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(table.columns) + "\n")
        for start in range(0, len(table), _CHUNK_ROWS):
            chunk = table.iloc[start : start + _CHUNK_ROWS]
            columns = [
                labels[name][chunk[name].cat.codes.to_numpy()].tolist()
                if name in labels
                else _numbers(chunk[name].tolist(), ".7g" if name in METRIC_COLUMNS else "")
                for name in table.columns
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
            }
        )
    path.write_text(json.dumps(entries, indent=1) + "\n", encoding="utf-8")


def _quoted(text: str) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow([csv_cell(text)])
    return buffer.getvalue() if text else ""


def _numbers(values: list[float], style: str) -> list[str]:
    return ["" if value != value else format(value, style) for value in values]
