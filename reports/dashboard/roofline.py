"""The roofline of one track at one commit, as `scripts/roofline.js` reads it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lookback_bench.harness.record.case import PRECISIONS
from reports.analysis.history import Rows
from reports.dashboard.packing import number
from reports.dashboard.pages import Pages
from reports.results.folder import Source

_NEAR_ROOF = 0.25  # a case with a lesser share of its roof is held back by something else


def describe_roofline(pages: Pages, rows: Rows, sources: Sequence[Source]) -> dict[str, Any] | None:
    """None unless some case gave its operations and bytes. `sources` has the newest last."""
    column = pages.history.column
    if not (column("flops")[rows] > 0).any():
        return None
    measures = pages.measures.take(rows)
    rates = 1e12 * measures["tflop_per_s"].to_numpy(float)
    shares = measures["fraction_of_roof"].to_numpy()
    timed = np.isfinite(rates) & (rates > 0)
    placed = timed & (column("bytes")[rows] > 0)
    precisions = dict(enumerate(PRECISIONS))
    cases = [
        {
            "offset": at,
            "x": number(column("flops")[rows[at]] / column("bytes")[rows[at]]),
            "rate": number(rates[at]),
            "share": number(shares[at]),
            "limit": _limit(pages, rows[at], shares[at]),
            "precision": precisions.get(column("precision")[rows[at]]),
        }
        for at in np.flatnonzero(placed).tolist()
    ]
    ceilings = {name: number(rate) for source in sources for name, rate in source.ceilings.items()}
    unplaced = int(np.count_nonzero(timed & ~placed))
    return {"cases": cases, "ceilings": ceilings, "unplaced": unplaced} if cases else None


def _limit(pages: Pages, row: int, share: float) -> str:
    """What limits the case, or nothing if a ceiling is unknown."""
    flops, moved, ceiling, copy = (
        pages.history.column(name)[row] for name in ("flops", "bytes", "ceiling", "copy")
    )
    if pages.history.host_bound[row]:
        return "the host"
    if np.isnan(share):
        return ""
    roof = "memory" if moved / copy > flops / ceiling else "arithmetic"
    return roof if share >= _NEAR_ROOF else f"neither: far below the roof of {roof}"
