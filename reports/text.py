"""Numbers as people read them, and outside text made safe for each kind of output."""

import hashlib
import math
import re
import sys
from collections.abc import Container, Iterable, Sequence
from datetime import UTC, datetime

from lookback_bench.harness.text import TIME_SCALES, plain

_MARKDOWN = re.compile(r"([\\`*\[\]|~!#$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9]))")
_AUTOLINK = re.compile(r"(@|://|(?<=www)\.|\\#(?=\d))")
_NUMBER = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")

_BYTE_SCALES = ((2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B"))
_COUNT_SCALES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, ""))
SCALES = {"seconds": TIME_SCALES, "bytes": _BYTE_SCALES, "count": _COUNT_SCALES}


def aligned(rows: Sequence[Sequence[str]], right: Container[int]) -> list[str]:
    """One line a row, never wrapped or cut. The columns numbered in `right` are aligned right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    for number in range(len(rows[0])):
        table.add_column(justify="right" if number in right else "left")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    lines = Console(width=sys.maxsize).render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def markdown(text: str) -> str:
    """Text that renders as itself in a GitHub table cell, and links or mentions nothing."""
    escaped = _MARKDOWN.sub(r"\\\1", plain(text))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _AUTOLINK.sub(r"\1<!---->", escaped)


def markdown_table(
    header: Sequence[str], rows: Sequence[Iterable[str]], numeric: int, most: int
) -> list[str]:
    """At most `most` rows, with the last `numeric` columns aligned right."""
    rule = ["---"] * (len(header) - numeric) + ["--:"] * numeric
    cells = [header, rule, *(map(markdown, row) for row in rows[:most])]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return [*lines, "", f"And {len(rows) - most:,} more."] if len(rows) > most else lines


def csv_cell(text: str) -> str:
    """Text that a spreadsheet does not take for a formula."""
    risky = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return "'" + text if risky else text


def slug(text: str, *more: str) -> str:
    """A short portable file name. The digest keeps apart names that look alike."""
    digest = hashlib.sha256(repr((text, *more)).encode()).hexdigest()[:12]
    stem = re.sub(r"[^a-z0-9]+", "-", text.lower())[-48:].strip("-")
    return f"{stem or 'x'}-{digest}"


def short(commit: str) -> str:
    """Abbreviate a hash, keeping a suffix such as `-dirty`. Other labels stay whole."""
    return re.sub(r"^([0-9a-f]{8})[0-9a-f]+", r"\1", commit)


def case_name(benchmark: str, params: str) -> str:
    return f"{benchmark}({params})" if params else benchmark


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def scale_for(value: float, unit: str) -> tuple[float, str]:
    """The divisor and the unit's name that suit a value of this size."""
    scales = SCALES.get(unit)
    if scales is None:
        return 1.0, "" if unit == "unit" else unit  # "unit" is asv's word for none
    size = abs(value) / 0.9995  # what rounds up to 1,000 belongs to the next unit
    for scale in scales:
        if size >= scale[0]:
            return scale
    return scales[-1]


def number(value: float) -> str:
    """Three significant digits, or the whole number from a thousand up."""
    if 999.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:#.3g}".rstrip(".") if value else "0"


def quantity(value: float, unit: str) -> str:
    if math.isnan(value):
        return ""
    divisor, name = scale_for(value, unit)
    return f"{number(value / divisor)} {name}".rstrip()


def figure(value: float, unit: str) -> str:
    """For a column whose heading gives the unit, unless that varies with the value."""
    return quantity(value, unit) if unit in SCALES else number(value)


def percent(fraction: float) -> str:
    """A signed change."""
    if math.isnan(fraction):
        return ""
    if math.isinf(fraction):
        return "+∞" if fraction > 0 else "-∞"
    return f"{fraction:+,.0%}" if abs(fraction) >= 1 else f"{fraction:+z.1%}"


def relative_change(before: float, after: float) -> float:
    if before == 0 and not math.isnan(after):
        return math.copysign(math.inf, after) if after else 0.0
    return (after - before) / abs(before) if before else math.nan


def day(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).date().isoformat()
