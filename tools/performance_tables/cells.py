"""How a table is laid out, and how its figures are written."""

import math
from collections.abc import Iterable, Sequence

from reports.text import markdown_table, quantity

from .run import Measured, Missing

# A column shows the quickest of a library's ways.
PEERS = {"CUB": ("cub", "cub_radix"), "CuPy": ("cupy",), "PyTorch": ("torch",)}
SHARE, LEAD = "Share of copy", "Best peer / ours"

Cases = Sequence[tuple[str, Measured]]  # each with its label


def table(header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    listed = list(rows)
    return "\n".join(markdown_table(header, listed, len(header) - labels, len(listed)))


def power(number: int) -> str:
    """A large power of two as one."""
    return (
        f"2^{number.bit_length() - 1}"
        if number >= 1024 and number.bit_count() == 1
        else str(number)
    )


def ratio(value: float) -> str:
    return f"{value:.2f}x"


def share_of(case: Measured) -> float:
    return case.require(case.share, "share of copy bandwidth")


def lead_of(case: Measured) -> float:
    return case.require(case.lead, "peer")


def peer_time(case: Measured, peer: str) -> float:
    return min((case.peers[way] for way in PEERS[peer] if way in case.peers), default=math.nan)


def column(cases: Sequence[Measured], heading: str) -> list[str]:
    if heading == SHARE:
        return [f"{share_of(case):.0%}" for case in cases]
    if heading == LEAD:
        return [ratio(lead_of(case)) for case in cases]
    if heading not in PEERS:
        return [quantity(case.value, "seconds") for case in cases]
    cells = [quantity(peer_time(case, heading), "seconds") for case in cases]
    if not any(cells):  # the best of the others would flatter us
        raise Missing(f"{heading} was not timed beside {cases[0].benchmark}")
    return cells


def race(cases: Cases, *headings: str, more: Sequence[tuple[str, list[str]]] = ()) -> str:
    """A row for each case. `more` has further columns, each with its heading."""
    labels, measured = zip(*cases, strict=True)
    columns = [(heading, column(measured, heading)) for heading in headings] + list(more)
    names, cells = zip(*columns, strict=True)
    return table(["Case", *names], zip(labels, *cells, strict=True))
