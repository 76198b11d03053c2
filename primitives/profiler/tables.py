"""Plain text tables, which stay whole in a log of any width."""

import sys
from collections.abc import Iterable, Sequence


def print_table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[object]], indent: str = ""
) -> None:
    """Figures align right. The last column, which holds names of any length, aligns left."""
    # Not at the top, where every `import primitives` would wait for it.
    from rich.console import Console
    from rich.table import Column, Table

    figures = (Column(header, justify="right") for header in headers[:-1])
    table = Table(*figures, headers[-1], box=None, pad_edge=False)
    # Each column is one cell of many lines, since Rich takes a millisecond for a row.
    if columns := list(zip(*rows, strict=True)):
        table.add_row(*("\n".join(str(c).replace("\n", " ") for c in each) for each in columns))
    console = Console(width=sys.maxsize, markup=False, emoji=False)
    lines = ("".join(part.text for part in line) for line in console.render_lines(table, pad=False))
    print("\n".join(indent + line.rstrip() for line in (title, *lines)))
